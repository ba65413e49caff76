package ordering

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"voucherd/eventstore"
)

// appender lets vouchers share appends. A sync to disk costs the same for one voucher's events as
// for a hundred's.
type appender struct {
	service *Service
	pending chan *appendRequest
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

func (a *appender) run(ctx context.Context) {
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
		for size := 0; next != nil && (size == 0 || size+len(next.entries) <= eventstore.MaxBatch); {
			group, size = append(group, next), size+len(next.entries)
			select {
			case next = <-a.pending:
			default:
				next = nil
			}
		}
		a.write(ctx, group)
	}
}

func (a *appender) write(ctx context.Context, group []*appendRequest) {
	batch := eventstore.Batch{Entries: slices.Clip(group[0].entries), After: make(map[string]eventstore.Position, len(group))}
	for i, r := range group {
		if batch.After[r.voucherID] = r.after; i > 0 {
			batch.Entries = append(batch.Entries, r.entries...)
		}
	}
	positions, err := a.send(ctx, batch)
	if errors.Is(err, eventstore.ErrConflict) && len(group) > 1 {
		// The log does not say whose condition failed.
		var halves sync.WaitGroup
		halves.Go(func() { a.write(ctx, group[:len(group)/2]) })
		a.write(ctx, group[len(group)/2:])
		halves.Wait()
		return
	}
	for _, r := range group {
		if r.err = err; err == nil {
			r.last, positions = positions[len(r.entries)-1], positions[len(r.entries):]
		}
		close(r.done)
	}
}

func (a *appender) send(ctx context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	s := a.service
	if err := s.health.log.problem(); err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	started := time.Now()
	positions, err := s.Log.Append(bounded, batch)
	s.Metrics.AppendTime.Observe(time.Since(started).Seconds())
	if err != nil && !errors.Is(err, eventstore.ErrConflict) && ctx.Err() == nil {
		s.health.appendFailed(err)
	}
	return positions, err
}
