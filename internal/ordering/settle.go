package ordering

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

// freshFor is how long a comparison of gate and log serves the answers that tolerate age.
const freshFor = time.Second

// knowledge is what one call to the gate, and the append after it, have shown to be in the log.
type knowledge struct {
	round    *redisscripts.Round
	calledAt time.Time
	// voucher and mark are those of the round, moved on by the append.
	voucher *domain.Voucher
	mark    redisscripts.Mark
	// current says that the gate had all that the log had, at or after the call.
	current bool
}

// settle appends the outbox if this worker holds the lease, and gives the answers that are proven.
// The batch is the start of q.ready.
func (q *queue) settle(ctx context.Context, batch []*request, round *redisscripts.Round, calledAt time.Time) (bool, error) {
	k := &knowledge{round: round, calledAt: calledAt, mark: round.Mark}
	k.voucher = &domain.Voucher{ID: q.voucherID, Tally: round.Mark.Tally}
	if round.Terms != nil {
		k.voucher.Terms = *round.Terms
	}
	moved := q.releaseWaiting(round)
	if !storeAnswers(batch, round) {
		batch = nil // The outbox is full, and nothing was decided.
	}
	if len(round.Outbox) > 0 {
		if err := q.commit(ctx, k); errors.Is(err, errNotCommitted) {
			return moved, nil
		} else if err != nil {
			return false, err
		}
		defer q.confirm(ctx, k)
		q.releaseAppended(k)
	}
	defer q.handOver() // Before the confirm, which the answers need not wait for.
	if len(batch) == 0 && !q.warm && round.Version == 0 {
		return true, q.checkUnknown(ctx, k)
	}

	rest := q.ready[len(batch):]
	again, unproven := q.answerProven(batch, k)
	err := q.compareWithLog(ctx, unproven, k)
	for _, r := range unproven {
		if k.current {
			q.finish(r, k)
		} else {
			again = append(again, r)
		}
	}
	q.ready = slices.Concat(again, rest)
	return moved || k.current || len(again) < len(batch) || len(batch) == 0 && round.Version == k.mark.Version, err
}

// releaseWaiting answers the requests whose chunk has been confirmed, and makes ready again those
// whose chunk has left the outbox without a receipt.
func (q *queue) releaseWaiting(round *redisscripts.Round) bool {
	before := len(q.waiting)
	q.waiting = slices.DeleteFunc(q.waiting, func(w chunkWaiters) bool {
		switch {
		case round.Committed(w.receipt):
			q.noteFresh(w.calledAt, round.Mark.Tail)
			for _, r := range w.requests {
				q.answers.add(r, round.Mark.Version)
			}
		case w.version <= round.Mark.Version || w.version > round.Version:
			q.ready = append(q.ready, w.requests...)
		default:
			return false
		}
		return true
	})
	return len(q.waiting) < before
}

// releaseAppended answers the requests of earlier calls whose chunks this worker has just appended.
func (q *queue) releaseAppended(k *knowledge) {
	q.appended = true
	q.waiting = slices.DeleteFunc(q.waiting, func(w chunkWaiters) bool {
		if !k.round.InOutbox(w.receipt) {
			return false
		}
		for _, r := range w.requests {
			q.answers.add(r, k.mark.Version)
		}
		return true
	})
}

// storeAnswers reports false if the round has none for the batch's commands.
func storeAnswers(batch []*request, round *redisscripts.Round) bool {
	answers := round.Answers
	for _, r := range batch {
		switch {
		case r.command.Action != domain.View && len(answers) == 0:
			return false
		case r.command.Action != domain.View:
			r.answer, answers = answers[0], answers[1:]
			r.charged = r.answer.Outcome != domain.RateLimited
			if r.answer.Outcome == domain.Done {
				r.proposed = max(r.proposed, r.answer.DependsOn)
			}
		case r.flush:
			// Only what the outbox held at the first call, or a busy sale would never let it go.
			version := min(cmp.Or(r.answer.DependsOn, round.Version), round.Version)
			r.answer = domain.Answer{Outcome: domain.Unchanged, DependsOn: version, Now: round.Now}
		default:
			r.answer = domain.Answer{Outcome: domain.Unchanged, Now: round.Now}
		}
	}
	return true
}

// answerProven sorts the batch. It returns the requests to run again, and those that only lack a
// comparison of the gate with the log.
func (q *queue) answerProven(batch []*request, k *knowledge) (again, unproven []*request) {
	outboxIsEmpty := k.round.Version == k.mark.Version
	recent := time.Since(q.freshAt) < freshFor && !k.mark.Tail.Before(q.freshTail)
	var waiters []*request
	for _, r := range batch {
		committed := r.answer.DependsOn <= k.mark.Version
		checked := !r.checkedAt.IsZero()
		switch {
		case committed && (k.current || recent && k.mark.Version > 0 && r.toleratesAge(outboxIsEmpty)):
			q.finish(r, k)
		case committed && checked && !k.mark.Tail.Before(r.floor):
			q.noteFresh(r.checkedAt, k.mark.Tail)
			q.finish(r, k)
		case k.round.Receipt != "" && !r.isAboutVoucher():
			waiters = append(waiters, r)
		case !committed, checked && !outboxIsEmpty:
			again = append(again, r)
		default:
			unproven = append(unproven, r)
		}
	}
	if len(waiters) > 0 {
		q.waiting = append(q.waiting, chunkWaiters{k.round.Receipt, k.round.Version, k.calledAt, waiters})
	}
	return again, unproven
}

// compareWithLog sets k.current if the log ends at the mark. If the log has more, the requests get
// its end as a floor for the mark to reach: under load the two are never level.
func (q *queue) compareWithLog(ctx context.Context, requests []*request, k *knowledge) error {
	if len(requests) == 0 {
		return nil
	}
	q.answers.releaseAll() // What is proven does not wait for the log.
	if q.takeTurn(q.logTurns); allExpired(requests) {
		return nil
	}
	checkedAt := time.Now()
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	head, err := q.Log.Head(bounded, q.voucherID)
	if err != nil {
		return inLog(err)
	}
	if head.Position == k.mark.Tail && (!head.IsEvent() || k.mark.Tail != k.mark.Position || head.Event.Mark() == k.mark.Mark) {
		k.current = true
		q.freshAt, q.freshTail = checkedAt, head.Position
		return nil
	}
	if !k.mark.Tail.Before(head.Position) {
		return q.resolve(ctx, k.mark)
	}
	// The gate had a call's time to show the events of this floor, and its outbox is empty.
	overdue := slices.ContainsFunc(requests, func(r *request) bool { return !r.checkedAt.IsZero() })
	for _, r := range requests {
		r.floor, r.checkedAt = head.Position, checkedAt
	}
	if overdue {
		return q.resolve(ctx, k.mark)
	}
	return nil
}

// checkUnknown verifies a marker that says "no such voucher" for requests that have not been sent.
func (q *queue) checkUnknown(ctx context.Context, k *knowledge) error {
	err := q.compareWithLog(ctx, q.ready, k)
	if k.current {
		q.denyVoucher()
	}
	return err
}

func (q *queue) noteFresh(at time.Time, tail eventstore.Position) {
	if at.After(q.freshAt) {
		q.freshAt, q.freshTail = at, tail
	}
}

func (q *queue) finish(r *request, k *knowledge) {
	if r.isAboutVoucher() {
		if r.answer.Voucher = k.voucher; k.voucher.Version == 0 {
			r.answer = domain.Answer{Outcome: domain.VoucherNotFound}
		}
	}
	q.answers.add(r, k.mark.Version)
}
