package ordering

import (
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
)

// request is a command on its way. From submit until done, only the queue's worker touches it.
type request struct {
	command  domain.Command
	deadline time.Time
	// exact makes a View compare the gate with the log first. flush also makes it wait for the
	// outbox.
	exact, flush bool

	// sent says that the gate may have seen the command, accepted that it has proposed its event.
	sent, accepted bool
	// floor is where the voucher's log ended at checkedAt, which is after the request arrived.
	floor     eventstore.Position
	checkedAt time.Time

	answer domain.Answer
	err    error
	done   chan struct{}
}

func newRequest(command domain.Command, deadline time.Time) *request {
	return &request{command: command, deadline: deadline, done: make(chan struct{})}
}

func (r *request) wait(q *queue) (domain.Answer, error) {
	timer := time.NewTimer(time.Until(r.deadline))
	defer timer.Stop()
	select {
	case <-r.done:
		if r.err != nil {
			return domain.Answer{}, r.err
		}
		return r.answer, nil
	case <-timer.C:
		return domain.Answer{}, q.timeoutError()
	}
}

// finish hands over the stored answer.
func (r *request) finish() {
	// Only the clock has changed since the gate accepted this order and then forgot it, so an
	// append of it by another instance can still land.
	if outcome := r.answer.Outcome; r.accepted && (outcome == domain.Ended || outcome == domain.NotStarted) {
		r.err = domain.Errorf(domain.ErrUnavailable, "the gate was reloaded while the order was being recorded")
	}
	close(r.done)
}

func (r *request) fail(err error) {
	r.err = err
	close(r.done)
}

func (r *request) isAboutVoucher() bool {
	action := r.command.Action
	return action == domain.View || action == domain.Create || action == domain.Change
}

func (r *request) mayWrite() bool {
	return r.command.Action != domain.View && r.command.Action != domain.ReadOrder
}

// toleratesAge says whether the stored answer may rest on a comparison of gate and log that is up
// to a second old. These are the answers that a crowd gets, and none denies an order.
func (r *request) toleratesAge(outboxIsEmpty bool) bool {
	switch r.answer.Outcome {
	case domain.SoldOut, domain.AlreadyOrdered, domain.NotStarted, domain.Ended, domain.Paused, domain.RateLimited:
		return true
	case domain.Unchanged:
		// An event in the outbox may have been acknowledged and not yet confirmed.
		return r.command.Action == domain.View && !r.exact && outboxIsEmpty
	default:
		return false
	}
}
