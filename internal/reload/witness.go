package reload

import (
	"context"
	"sync"
	"time"

	"voucherd/domain"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

const (
	// witnessTimeout is how long a reload waits for Postgres before it goes on without.
	witnessTimeout = time.Second
	lookUpTimeout  = 2*time.Second + witnessTimeout
	// witnessSlots is below the size of the connection pool. Otherwise many reloads at once would use up
	// witnessTimeout waiting for a connection, and go on without a healthy Postgres.
	witnessSlots = 8
)

// Witness remembers the last event that it has seen of each voucher.
type Witness interface {
	// Mark returns the zero Mark for a voucher that it does not know.
	Mark(ctx context.Context, voucherID string) (domain.Mark, error)
}

// askWitnesses asks the log's server for a halt, and Postgres for its mark, at the same time.
func (l *Loader) askWitnesses(ctx context.Context, voucherID string) (noted Halt, readModel domain.Mark, err error) {
	var asking sync.WaitGroup
	asking.Go(func() { readModel = l.readModelMark(ctx, voucherID) })
	noted, err = l.NotedHalt(ctx, voucherID)
	asking.Wait()
	return noted, readModel, err
}

// readModelMark returns the zero Mark if Postgres does not answer.
func (l *Loader) readModelMark(ctx context.Context, voucherID string) domain.Mark {
	arrived := time.Now()
	select {
	case l.witnessSlots <- struct{}{}:
		defer func() { <-l.witnessSlots }()
	case <-ctx.Done():
		return domain.Mark{}
	}
	if l.witnessSilentAt.Load() > arrived.UnixNano() {
		return domain.Mark{} // Postgres timed out while this call was queued.
	}
	bounded, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	mark, err := l.config.ReadModel.Mark(bounded, voucherID)
	if err == nil {
		l.witnessSilentAt.Store(0)
		return mark
	}
	if bounded.Err() != nil && ctx.Err() == nil {
		l.witnessSilentAt.Store(time.Now().UnixNano())
	}
	l.config.Logger.Debug().Err(err).Str("voucher", voucherID).Msg("going on without the mark in Postgres")
	return domain.Mark{}
}

// MarkUnknown avoids a reload for an id that has no gate. If no other store knows the id either, it leaves a
// marker in the gate and reports true. Otherwise the caller must reload.
func (l *Loader) MarkUnknown(ctx context.Context, voucherID, logIdentity string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	head, err := l.config.Log.Head(ctx, voucherID)
	if err != nil || !head.Position.IsZero() {
		return false, outage.InLog(err)
	}
	if noted, err := l.NotedHalt(ctx, voucherID); err != nil || noted.Reason != "" {
		return false, err
	}
	witnessIsUp := time.Since(time.Unix(0, l.witnessSilentAt.Load())) > 2*witnessTimeout
	if witnessIsUp && l.readModelMark(ctx, voucherID).Version > 0 {
		return false, nil
	}
	marked, err := l.config.Gate.Install(ctx, voucherID, &domain.Sale{}, redisscripts.Mark{Log: logIdentity},
		&redisscripts.Snapshot{State: redisscripts.Missing})
	return marked, outage.InGate(err)
}
