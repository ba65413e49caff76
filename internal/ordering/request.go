package ordering

import (
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

// request is a command on its way. From when it leaves the inbox until done is closed, only the
// voucher's worker changes it.
type request struct {
	command  domain.Command
	deadline time.Time
	inbox    *inbox
	// exact makes a View compare the gate with the log first. flush also makes it wait for the
	// outbox.
	exact, flush bool
	// inCrowd says that the crowd has counted the request, and sharers how many more wait for its answer.
	inCrowd bool
	sharers int

	// charged says that the command has passed the rate limit, or may have.
	charged bool
	// referred says that the gate has left the order to the rule in Go.
	referred bool
	// decidedVersion is the highest version that a gate has given to the command's event.
	decidedVersion int64
	// unanswered says that a call with the command got no reply, and so may reach the gate at any
	// later time.
	unanswered bool
	// minLogPosition is where the voucher's log ended at checkedAt, which is after the request
	// arrived. A gate that has come that far knows all that the client can know.
	minLogPosition eventstore.Position
	checkedAt      time.Time

	// answer is the gate's latest, and final once done is closed.
	answer domain.Answer
	err    error
	done   chan struct{}
}

func newRequest(command domain.Command, deadline time.Time) *request {
	if command.Action == domain.Pay || command.Action == domain.Serve {
		command.NewCode = domain.NewCode()
	}
	if command.Action == domain.Enter {
		command.NewTicket = domain.NewTicket()
	}
	return &request{command: command, deadline: deadline, done: make(chan struct{})}
}

// refer makes Go decide the order from now on, and has it sent again. It needs a code, since it may be paid at
// once.
func (r *request) refer() {
	r.referred, r.command.NewCode = true, domain.NewCode()
	r.answer.Outcome = redisscripts.Conflict
}

func (r *request) forGate() redisscripts.Command {
	return redisscripts.Command{Command: &r.command, Again: r.charged, WasReferred: r.referred}
}

func (r *request) fail(err error) {
	r.err = err
	close(r.done)
}

// expired says that nobody waits for the request any more.
func (r *request) expired(now time.Time) bool { return now.After(r.deadline) }

func allExpired(requests []*request) bool {
	now := time.Now()
	return !slices.ContainsFunc(requests, func(r *request) bool { return !r.expired(now) })
}

func (r *request) wasChecked() bool { return !r.checkedAt.IsZero() }

// answersWithVoucher says that the answer carries the voucher as the log has it.
func (r *request) answersWithVoucher() bool {
	action := r.command.Action
	return action == domain.View || action == domain.Create || action == domain.Change
}

func (r *request) mayWrite() bool { return r.forGate().MostEvents() > 0 }

// needsRecords is false for the one request that a summary is made for: a plain read of the voucher.
func (r *request) needsRecords() bool { return r.command.Action != domain.View || r.exact }

// termsBytes is the length of a command's terms, which can be long.
func (r *request) termsBytes() int {
	terms := r.command.Terms
	if terms == nil {
		return 0
	}
	return len(terms.Title) + len(terms.Subtitle) + len(terms.Rules) + len(terms.Metadata) + len(terms.UnknownJSON)
}

// finish makes the answer final and wakes the caller, given a version that the log is known to have.
func (r *request) finish(committed int64) {
	if refusalIsInDoubt(r, committed) {
		r.err = errInDoubt
	}
	close(r.done)
}
