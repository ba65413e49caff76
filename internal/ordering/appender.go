package ordering

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/metrics"
	"voucherd/internal/pause"
)

// maxAppendBytes keeps a group commit well within storeTimeout. MAX_APPEND_BYTES in decide.lua does so for one voucher.
const maxAppendBytes = 1 << 20

// Every append has a fixed cost. So after a group of busyVouchers or more, the appender lets the next group grow
// until busyAppendEvery has passed. It does so only while busyQueue commands are queued, since the instance would
// otherwise sit idle.
const (
	busyVouchers, busyQueue = 4, 300
	busyAppendEvery         = 30 * time.Millisecond
)

func bytesOf(entries []eventstore.Entry) (bytes int) {
	for i := range entries {
		bytes += len(entries[i].Data)
	}
	return bytes
}

// appender makes group commits: vouchers that are ready at the same time share an append. A sync to
// disk costs the same for one voucher's events as for a hundred's.
type appender struct {
	log     eventstore.Log
	health  *health
	metrics *metrics.Set
	pending chan *appendRequest
}

func newAppender(config Config, health *health) *appender {
	return &appender{log: config.Log, health: health, metrics: config.Metrics, pending: make(chan *appendRequest, eventstore.MaxBatch)}
}

type appendRequest struct {
	voucherID string
	after     eventstore.Position
	entries   []eventstore.Entry

	// last is the last entry's position.
	last eventstore.Position
	err  error
	done chan struct{}
}

// submit starts an append. Each voucher's worker has one open at most.
func (a *appender) submit(ctx context.Context, voucherID string, after eventstore.Position, entries []eventstore.Entry) *appendRequest {
	r := &appendRequest{voucherID: voucherID, after: after, entries: entries, done: make(chan struct{})}
	select {
	case a.pending <- r:
	case <-ctx.Done():
	}
	return r
}

func (a *appender) run(ctx context.Context, queuedCommands func() int) {
	var next *appendRequest
	for {
		if next == nil {
			select {
			case next = <-a.pending:
			case <-ctx.Done():
				return
			}
		}
		var group []*appendRequest
		group, next = a.gather(next)
		started := time.Now()
		a.write(ctx, group)
		if hadRoom := next == nil; hadRoom && len(group) >= busyVouchers && queuedCommands() >= busyQueue {
			pause.For(ctx, busyAppendEvery-time.Since(started))
		}
	}
}

// gather adds to a request those that are pending, up to one batch. It also returns the first that
// did not fit, if any.
func (a *appender) gather(first *appendRequest) (group []*appendRequest, next *appendRequest) {
	group = []*appendRequest{first}
	for size, bytes := len(first.entries), bytesOf(first.entries); ; {
		select {
		case next = <-a.pending:
		default:
			return group, nil
		}
		size += len(next.entries)
		bytes += bytesOf(next.entries)
		if size > eventstore.MaxBatch || bytes > maxAppendBytes {
			return group, next
		}
		group = append(group, next)
	}
}

func (a *appender) write(ctx context.Context, group []*appendRequest) {
	batch := eventstore.Batch{Entries: slices.Clip(group[0].entries), After: make(map[string]eventstore.Position, len(group))}
	for i, r := range group {
		batch.After[r.voucherID] = r.after
		if i > 0 {
			batch.Entries = append(batch.Entries, r.entries...)
		}
	}
	positions, err := a.send(ctx, batch)
	if mayBeOneVouchersFault(err) && len(group) > 1 {
		// The log does not say which voucher is at fault, so the group is halved until that one fails alone.
		var halves sync.WaitGroup
		halves.Go(func() { a.write(ctx, group[:len(group)/2]) })
		a.write(ctx, group[len(group)/2:])
		halves.Wait()
		return
	}
	for _, r := range group {
		r.err = err
		if err == nil {
			r.last, positions = positions[len(r.entries)-1], positions[len(r.entries):]
		}
		close(r.done)
	}
}

func (a *appender) send(ctx context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	if err := a.health.log.problem(); err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	started := time.Now()
	positions, err := a.log.Append(bounded, batch)
	a.metrics.AppendTime.Observe(time.Since(started).Seconds())
	if err != nil && !mayBeOneVouchersFault(err) && ctx.Err() == nil {
		a.health.appendFailed(err)
	}
	return positions, err
}

// mayBeOneVouchersFault says that the append wrote nothing, and that the log may still take the other vouchers'
// entries.
func mayBeOneVouchersFault(err error) bool {
	return errors.Is(err, eventstore.ErrConflict) || errors.Is(err, eventstore.ErrRefused)
}
