package ordering

import (
	"context"
	"time"

	"voucherd/eventstore"
	"voucherd/redisscripts"
)

const (
	// While an append is on its way, the worker looks this often for so many commands to decide.
	aheadEvery = 3 * time.Millisecond
	aheadFrom  = 100
	// aheadWithin keeps a log that hangs from filling the outbox.
	aheadWithin = 100 * time.Millisecond
)

// awaitAppend uses the wait to decide the commands of the next append. A gate that hangs just then
// delays this append's answers by one timeout.
func (q *queue) awaitAppend(ctx context.Context, r *appendRequest) (eventstore.Position, error) {
	q.answers.releaseAll()
	var ticks <-chan time.Time
	if len(r.entries) >= aheadFrom && time.Until(q.watchedUntil) > time.Minute {
		ticker := time.NewTicker(aheadEvery)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for started, room := time.Now(), eventstore.MaxBatch; ; {
		select {
		case <-r.done:
			return r.last, r.err
		case <-ctx.Done():
			return eventstore.Position{}, ctx.Err()
		case <-ticks:
			if q.inboxLength() >= aheadFrom {
				batch := q.takeFromInbox(room)
				room -= len(batch)
				left := q.decideAhead(ctx, batch)
				q.ready = append(q.ready, left...)
			}
			if room < aheadFrom || time.Since(started) > aheadWithin {
				ticks = nil
			}
		}
	}
}

// decideAhead makes a call without the lease, whose requests then wait for its chunk like those of
// an instance that another appends for. It returns the requests that need an ordinary call, which
// also deals with whatever has gone wrong.
func (q *queue) decideAhead(ctx context.Context, requests []*request) (left []*request) {
	batch := requests[:0]
	for _, r := range requests {
		if r.isAboutVoucher() {
			left = append(left, r)
		} else {
			batch = append(batch, r)
		}
	}
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if len(batch) == 0 || q.ids.assign(bounded, batch) != nil {
		return append(left, batch...)
	}
	calledAt := time.Now()
	round, err := q.decide(bounded, batch, 0)
	if err != nil || round.State != redisscripts.Live || !storeAnswers(batch, round) || round.Receipt == "" {
		return append(left, batch...)
	}
	q.Metrics.DecidedAhead.Add(float64(len(batch)))
	q.waiting = append(q.waiting, chunkWaiters{round.Receipt, round.Version, calledAt, batch})
	return left
}
