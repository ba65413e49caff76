package reload

import (
	"cmp"
	"context"
	"slices"
	"time"

	"voucherd/internal/outage"
	"voucherd/internal/pause"
	"voucherd/redisscripts"
)

const (
	// idleAfter is how long a voucher must have had no event before a full Redis gives it up.
	idleAfter = 5 * time.Second
	// freedShare says that one pass frees a fifth of the gates' memory.
	freedShare  = 5
	roomTimeout = 30 * time.Second
	// roomPause follows each pass, since Redis frees memory in the background and another scan would cost it time.
	roomPause = 100 * time.Millisecond
)

// MakeRoom drops idle vouchers from the full Redis that holds a voucher's gate, or with an empty id
// the id counter. It reports whether it has dropped any. It takes no lock, which a full Redis refuses.
func (l *Loader) MakeRoom(ctx context.Context, voucherID string) bool {
	pass := l.makingRoom.DoChan("", func() (any, error) {
		// Callers share the pass, and the first may be in a hurry.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), roomTimeout)
		defer cancel()
		dropped, err := l.dropIdle(ctx, voucherID)
		if err != nil {
			l.roomLogger.Error().Err(err).Msg("could not make room in the gate's Redis")
		}
		if dropped > 0 {
			l.config.Logger.Warn().Int("vouchers", dropped).Msg("the gate's Redis is full; dropped idle vouchers, which are reloaded on demand")
		}
		pause.For(ctx, roomPause)
		return dropped > 0, nil
	})
	select {
	case result := <-pass:
		return result.Val == true
	case <-ctx.Done():
		return false
	}
}

func (l *Loader) dropIdle(ctx context.Context, voucherID string) (dropped int, err error) {
	residents, err := l.config.Gate.Residents(ctx, voucherID)
	if err != nil {
		return 0, outage.InGate(err)
	}
	var toFree int64
	for i := range residents {
		toFree += residents[i].Bytes / freedShare
	}
	for _, resident := range idleAmong(residents, time.Now()) {
		gone, err := l.drop(ctx, &resident)
		if err != nil {
			return dropped, err
		}
		if gone {
			dropped++
			toFree -= resident.Bytes
		}
		if toFree <= 0 {
			break
		}
	}
	return dropped, nil
}

// idleAmong returns the gates that may be dropped, in the order in which they are missed least.
//
// It spares the sale that sold last for as long as the reconciler watches it. That one looks idle
// only because Redis is full, and would be reloaded at once.
func idleAmong(residents []redisscripts.Resident, now time.Time) []redisscripts.Resident {
	var reloaded, written, summaries []redisscripts.Resident
	slices.SortFunc(residents, func(a, b redisscripts.Resident) int { return cmp.Compare(b.Mark.At, a.Mark.At) })
	soldLast := true
	for _, resident := range residents {
		quietFor := now.Sub(resident.Mark.At.UTC())
		switch {
		case !resident.HasRecords:
			summaries = append(summaries, resident)
		case !resident.Written:
			reloaded = append(reloaded, resident)
		case quietFor < -ClocksApart: // Its events have a wrong time, so it may be selling.
		case soldLast && quietFor < WatchFor, quietFor < idleAfter:
			soldLast = false
		default:
			written = append(written, resident)
		}
	}
	idle := slices.Concat(summaries, written, reloaded)
	slices.Reverse(idle)
	return idle
}

// drop spares a gate whose last event the log lacks: it may have the only copy of some orders.
func (l *Loader) drop(ctx context.Context, resident *redisscripts.Resident) (bool, error) {
	if resident.HasRecords {
		head, err := l.config.Log.Head(ctx, resident.VoucherID)
		if err != nil {
			return false, outage.InLog(err)
		}
		mark := &resident.Mark
		logHasAll := PlaceOf(mark).EndsAt(&head) || head.Event.Mark() == mark.Mark || head.Event.Version > mark.Version
		if !logHasAll {
			return false, nil
		}
	}
	dropped, err := l.config.Gate.Drop(ctx, resident.VoucherID, resident.Mark)
	return dropped, outage.InGate(err)
}
