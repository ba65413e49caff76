package ordering

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/pause"
)

const (
	idleLife = time.Minute

	// A worker that waits for another instance's append asks the gate again after these delays.
	firstPoll, longestPoll = time.Millisecond, 25 * time.Millisecond
	// After a failure it waits for these.
	firstRetry, longestRetry = 10 * time.Millisecond, 250 * time.Millisecond
)

// queue holds one voucher's requests. One worker serves it.
type queue struct {
	*Service
	voucherID string

	// inbox is guarded by Service.mu.
	inbox []*request
	wake  chan struct{}
	// trouble tells a request that times out what held it up.
	trouble atomic.Pointer[error]

	// ready are the requests for the next call, and waiting those whose chunk is in the outbox.
	ready   []*request
	waiting []chunkWaiters

	answers answers
	// appended says that the last call ended in an append by this worker.
	appended bool

	warm bool
	// turn is where a cold queue holds a turn, if it does.
	turn         chan struct{}
	watchedUntil time.Time
	// The gate's mark had reached the log's end, freshTail, at freshAt.
	freshAt   time.Time
	freshTail eventstore.Position
}

// chunkWaiters are the requests of one call, whose answers hold once its chunk is in the log.
type chunkWaiters struct {
	receipt  string
	version  int64
	calledAt time.Time
	requests []*request
}

func newQueue(s *Service, voucherID string) *queue {
	return &queue{Service: s, voucherID: voucherID, wake: make(chan struct{}, 1)}
}

func (q *queue) run(ctx context.Context) {
	poll, retry := firstPoll, firstRetry
	for q.awaitWork(ctx) {
		q.takeTurn(q.gateTurns)
		q.collect()
		q.appended = false
		moved, err := q.step(ctx)
		q.endTurn()
		if err != nil || !q.appended {
			q.answers.releaseAll()
		}
		switch {
		case err != nil:
			q.noteTrouble(err)
			pause.For(ctx, retry)
			retry = min(2*retry, longestRetry)
			continue
		case moved:
			poll = firstPoll
		}
		q.trouble.Store(nil)
		retry = firstRetry
		if !q.appended && (len(q.waiting) > 0 || !moved && len(q.ready) > 0) {
			pause.For(ctx, poll)
			poll = min(poll*3/2, longestPoll)
		}
	}
}

// awaitWork reports false once the queue has been removed.
func (q *queue) awaitWork(ctx context.Context) bool {
	for idle := !q.warm; ; {
		q.mu.Lock()
		hasWork := len(q.inbox)+len(q.ready)+len(q.waiting) > 0
		retire := ctx.Err() != nil || idle && !hasWork
		if retire {
			q.retire()
		}
		q.mu.Unlock()
		if retire || hasWork {
			return !retire
		}
		timer := time.NewTimer(idleLife)
		select {
		case <-q.wake:
		case <-ctx.Done():
		case <-timer.C:
			idle = true
		}
		timer.Stop()
	}
}

// retire needs Service.mu.
func (q *queue) retire() {
	delete(q.queues, q.voucherID)
	if !q.warm {
		q.cold--
	}
	q.queued -= len(q.inbox)
	q.ready, q.inbox = append(q.ready, q.inbox...), nil
	q.failAll(errShuttingDown)
}

// collect fills the next call from the inbox, and drops the requests that nobody waits for.
func (q *queue) collect() {
	now := time.Now()
	q.ready = slices.DeleteFunc(q.ready, func(r *request) bool { return now.After(r.deadline) })
	q.waiting = slices.DeleteFunc(q.waiting, func(w chunkWaiters) bool { return now.Sub(w.calledAt) > answerWithin })

	q.ready = append(q.ready, q.takeFromInbox(eventstore.MaxBatch-len(q.ready))...)
}

// takeFromInbox returns up to limit requests that somebody still waits for.
func (q *queue) takeFromInbox(limit int) (requests []*request) {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	requests = make([]*request, 0, max(0, min(limit, len(q.inbox))))
	taken := 0
	for ; taken < len(q.inbox) && len(requests) < limit; taken++ {
		if r := q.inbox[taken]; !now.After(r.deadline) {
			requests = append(requests, r)
		}
	}
	q.inbox = slices.Delete(q.inbox, 0, taken)
	q.queued -= taken
	q.Metrics.Queued.Set(float64(q.queued))
	return requests
}

func (q *queue) inboxLength() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.inbox)
}

// takeTurn gives up the turn that a cold queue holds, and waits for one of these.
func (q *queue) takeTurn(turns chan struct{}) {
	if q.endTurn(); !q.warm {
		turns <- struct{}{}
		q.turn = turns
	}
}

func (q *queue) endTurn() {
	if q.turn != nil {
		<-q.turn
		q.turn = nil
	}
}

// warmUp records that the voucher exists.
func (q *queue) warmUp() {
	if q.warm {
		return
	}
	q.endTurn()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.warm = true
	q.cold--
}

// runAgain gives up on the chunks in the outbox: their commands go to the gate once more.
func (q *queue) runAgain() {
	for _, waiters := range q.waiting {
		q.ready = append(q.ready, waiters.requests...)
	}
	q.waiting, q.freshAt = nil, time.Time{}
}

func (q *queue) failAll(err error) {
	q.runAgain()
	for _, r := range q.ready {
		r.fail(err)
	}
	q.ready = nil
}

func (q *queue) noteTrouble(err error) {
	q.freshAt = time.Time{}
	if q.trouble.Swap(&err) == nil && q.warm && q.health.outage() == nil {
		q.Logger.Warn().Err(err).Str("voucher", q.voucherID).Msg("a batch failed and will be tried again")
	}
}

func (q *queue) timeoutError() error {
	if err := q.health.outage(); err != nil {
		return err
	}
	if trouble := q.trouble.Load(); trouble != nil {
		return publicError(*trouble)
	}
	return domain.Errorf(domain.ErrUnavailable, "the command was not completed within %s", answerWithin)
}
