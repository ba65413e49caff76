package ordering

import (
	"context"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/metrics"
	"voucherd/redisscripts"
)

const (
	// During an append the worker looks at its inbox every aheadEvery, and decides ahead if that has aheadFrom
	// commands or more.
	aheadEvery = 3 * time.Millisecond
	aheadFrom  = 100
	// aheadWithin keeps a log that hangs from filling the outbox.
	aheadWithin = 100 * time.Millisecond
)

// aheadDecider uses the wait for one append to decide the commands of the next. Measured: 3 to 6%
// more orders a second (docs/performance.md).
type aheadDecider struct {
	inbox   *inbox
	backlog *backlog
	caller  *caller
	metrics *metrics.Set
}

// await returns the result of an append. A gate that hangs meanwhile delays it by one timeout.
func (a *aheadDecider) await(ctx context.Context, pending *appendRequest) (eventstore.Position, error) {
	var ticks <-chan time.Time
	if len(pending.entries) >= aheadFrom {
		ticker := time.NewTicker(aheadEvery)
		defer ticker.Stop()
		ticks = ticker.C
	}
	started, room := time.Now(), eventstore.MaxBatch
	for {
		select {
		case <-pending.done:
			return pending.last, pending.err
		case <-ctx.Done():
			return eventstore.Position{}, ctx.Err()
		case <-ticks:
			if a.inbox.length() >= aheadFrom {
				requests := a.inbox.take(room)
				room -= len(requests)
				a.decide(ctx, requests)
			}
			if room < aheadFrom || time.Since(started) > aheadWithin {
				ticks = nil
			}
		}
	}
}

// decide calls the gate without asking for the lease. The decided requests then wait for their chunk, as if
// another instance were appending. After a conflict or an error they go back to ready, and the next ordinary call
// deals with it.
func (a *aheadDecider) decide(ctx context.Context, requests []*request) {
	batch := make([]*request, 0, len(requests))
	for _, r := range requests {
		if r.answersWithVoucher() {
			a.backlog.ready = append(a.backlog.ready, r)
		} else {
			batch = append(batch, r)
		}
	}
	if len(batch) == 0 {
		return
	}
	call, err := a.call(ctx, batch)
	if err != nil || len(call.decided) == 0 || call.Receipt == "" {
		a.backlog.ready = append(a.backlog.ready, batch...)
		return
	}
	waiters := batch[:0]
	for _, r := range batch {
		if r.answer.Outcome == redisscripts.Conflict {
			a.backlog.ready = append(a.backlog.ready, r)
		} else {
			waiters = append(waiters, r)
		}
	}
	a.backlog.waitFor(call, waiters)
	a.metrics.DecidedAhead.Add(float64(len(waiters)))
}

func (a *aheadDecider) call(ctx context.Context, batch []*request) (*callResult, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := a.caller.prepare(ctx, batch); err != nil {
		return nil, err
	}
	return a.caller.call(ctx, batch, 0)
}
