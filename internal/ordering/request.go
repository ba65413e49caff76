package ordering

import (
	"slices"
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

	// charged says that the command has passed the rate limit, or may have.
	charged bool
	// proposed is the highest version that a gate has given to the command's event. unanswered says
	// that a call with the command got no reply, and so may reach the gate at any later time.
	proposed   int64
	unanswered bool
	// floor is where the voucher's log ended at checkedAt, which is after the request arrived.
	floor     eventstore.Position
	checkedAt time.Time

	answer domain.Answer
	err    error
	done   chan struct{}
	// late is closed just after the deadline.
	late <-chan struct{}
}

func newRequest(command domain.Command, deadline time.Time) *request {
	return &request{command: command, deadline: deadline, done: make(chan struct{})}
}

func (r *request) wait(q *queue) (domain.Answer, error) {
	select {
	case <-r.done:
		if r.err != nil {
			return domain.Answer{}, r.err
		}
		return r.answer, nil
	case <-r.late:
		return domain.Answer{}, q.timeoutError()
	}
}

// conclude makes the stored answer final, given a version that the log is known to have.
//
// A refusal says that the command has no effect, now or later. An event that the gate proposed and
// then forgot can still be appended by whoever holds it, until its version is taken.
func (r *request) conclude(committed int64) {
	if r.answer.Outcome.Refused() && (r.unanswered || r.proposed > committed) {
		r.err = errInDoubt
	}
}

func (r *request) fail(err error) {
	r.err = err
	close(r.done)
}

// allExpired says that nobody waits for any of the requests.
func allExpired(requests []*request) bool {
	now := time.Now()
	return !slices.ContainsFunc(requests, func(r *request) bool { return !now.After(r.deadline) })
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

// alarm lets the requests of one moment share a timer.
type alarm struct {
	rings time.Time
	bell  chan struct{}
}

const alarmSlack = 20 * time.Millisecond

// at returns a channel that is closed within alarmSlack after the deadline.
func (a *alarm) at(deadline time.Time) <-chan struct{} {
	if early := a.rings.Sub(deadline); early < 0 || early > alarmSlack {
		bell := make(chan struct{})
		a.rings, a.bell = deadline.Add(alarmSlack*9/10), bell
		time.AfterFunc(time.Until(a.rings), func() { close(bell) })
	}
	return a.bell
}
