package ordering

import (
	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

// An answer may be given when two things are proven.
//
// The version that it depends on is in the log. That is shown by this worker's own append, by the
// receipt of the call's chunk, or by the gate's mark in the very call that gave the answer. A version
// number from an earlier call proves nothing: a Redis that went back in time gives it out again.
//
// And the gate was not behind the log, where it could deny what a client has been told. That is
// shown by an append on top of the gate's mark, or else by a look at the end of the log.

// verdict says what becomes of a request.
type verdict string

const (
	// giveAnswer: the answer is proven.
	giveAnswer verdict = "answer"
	// waitForChunk: the answer holds if the chunk of its call reaches the log.
	waitForChunk verdict = "wait"
	// retry: the command goes to the gate again.
	retry verdict = "retry"
	// checkLog: the answer holds if the log ends at the gate's mark.
	checkLog verdict = "check"
)

// commitState is what one call to the gate, and any append after it, have shown.
type commitState struct {
	// committed is the last version known to be in the log, and tail the voucher's last position then.
	committed int64
	tail      eventstore.Position
	// gateVersion is the gate's last version at the call.
	gateVersion int64
	// hasChunk says that the call has put events into the outbox.
	hasChunk bool
	// level says that the gate had all that the log had, at or after the call.
	level bool
	// levelLately says that it had within the last second.
	levelLately bool
}

func (s commitState) outboxIsEmpty() bool { return s.gateVersion == s.committed }

// reaches says that the gate has come as far as the log was when the request checked it.
func (s commitState) reaches(r *request) bool {
	return r.wasChecked() && !s.tail.Before(r.minLogPosition)
}

// prove judges the answer that a request has got in the call which the state describes.
func prove(r *request, s commitState) verdict {
	committed := r.answer.DependsOn <= s.committed
	levelEnough := s.level || s.reaches(r) || s.levelLately && toleratesAge(r, s)
	switch {
	case r.answer.Outcome == redisscripts.Conflict:
		return retry
	case committed && levelEnough:
		return giveAnswer
	case s.hasChunk && !r.answersWithVoucher(): // A receipt does not carry the voucher, which these answers need.
		return waitForChunk
	case !committed:
		return retry
	case r.wasChecked() && !s.outboxIsEmpty(): // The log's further events may be the outbox, about to be confirmed.
		return retry
	default:
		return checkLog
	}
}

// toleratesAge says whether an answer may rest on a comparison of gate and log that is up to a
// second old. These are the answers that a crowd gets, and none denies an order or a voucher.
func toleratesAge(r *request, s commitState) bool {
	switch r.answer.Outcome { //nolint:exhaustive // The default is the safe side.
	case domain.SoldOut, domain.AlreadyOrdered, domain.NotStarted, domain.Ended, domain.Paused, domain.RateLimited, domain.DrawOnly, domain.NotEligible:
		return s.committed > 0
	case domain.Unchanged:
		// An event in the outbox may have been acknowledged and not yet confirmed.
		return r.command.Action == domain.View && !r.exact && s.committed > 0 && s.outboxIsEmpty()
	default:
		return false
	}
}

// proveChunk judges the requests that wait for a chunk of an earlier call, which ends at the given
// version. inLog says that the gate has its receipt, or that this worker has appended it.
func proveChunk(version int64, inLog bool, s commitState) verdict {
	switch {
	case inLog:
		return giveAnswer
	case version <= s.committed, version > s.gateVersion: // It has left the outbox without a receipt.
		return retry
	default:
		return waitForChunk
	}
}

// refusalIsInDoubt says that a proven refusal must not be given after all. A refusal says that the
// command has no effect, now or later. But an unanswered call may yet reach the gate, and an event
// that the gate has forgotten can be appended by whoever holds it, until its version is taken.
func refusalIsInDoubt(r *request, committed int64) bool {
	return r.answer.Outcome.Refused() && (r.unanswered || r.decidedVersion > committed)
}
