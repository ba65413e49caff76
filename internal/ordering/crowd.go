package ordering

import (
	"time"

	"voucherd/domain"
)

const (
	// crowdedFrom is the size of one batch. A shorter queue holds nobody up, so its requests are not counted.
	crowdedFrom       = 1000
	maxQueuedPerBuyer = 100
	// maxSharing bounds the callers that wait for the answer to another's read.
	maxSharing = 30_000
	// A caller with thousands of connections asks again as soon as it is answered, and would take the CPU from
	// everybody else. So shared answers leave answerSpacing apart, and a buyer with too many commands is refused
	// only after refusalDelay.
	answerSpacing, refusalDelay = 250 * time.Microsecond, time.Second
)

// crowd keeps one caller from filling a long queue. Equal reads take one place in it, and a buyer
// has only so many. The admission's lock guards it.
type crowd struct {
	reads   map[readKey]*request
	sharing int
	buyers  map[string]int
}

type readKey struct {
	voucherID string
	command   domain.Command
}

func newCrowd() crowd { return crowd{reads: map[readKey]*request{}, buyers: map[string]int{}} }

func isShareable(r *request) bool { return !r.mayWrite() && !r.exact }

// share returns a queued read whose answer serves this one too, or nil. No worker has taken that
// read yet, so all that its answer rests on happens after both have arrived.
func (c *crowd) share(voucherID string, r *request) *request {
	if !isShareable(r) || c.sharing >= maxSharing {
		return nil
	}
	queued := c.reads[readKey{voucherID, r.command}]
	if queued != nil {
		queued.deadline = r.deadline
		queued.sharers++
		c.sharing++
	}
	return queued
}

// delayForNewSharer returns how long the latest sharer of a read waits after the answer. It is zero for a read of
// the voucher, which is shared by many people and not by one caller.
func delayForNewSharer(r *request) time.Duration {
	if r.command.Action == domain.View {
		return 0
	}
	return time.Duration(r.sharers) * answerSpacing
}

// enter counts a request that is about to be queued, unless its buyer has too many.
func (c *crowd) enter(voucherID string, r *request) bool {
	if buyer := r.command.UserID; buyer != "" {
		if c.buyers[buyer] >= maxQueuedPerBuyer {
			return false
		}
		c.buyers[buyer]++
	}
	if isShareable(r) {
		c.reads[readKey{voucherID, r.command}] = r
	}
	r.inCrowd = true
	return true
}

// leave undoes enter. Call it for each request that leaves an inbox.
func (c *crowd) leave(voucherID string, r *request) {
	if !r.inCrowd {
		return
	}
	if buyer := r.command.UserID; c.buyers[buyer] > 1 {
		c.buyers[buyer]--
	} else {
		delete(c.buyers, buyer)
	}
	if isShareable(r) {
		delete(c.reads, readKey{voucherID, r.command})
		c.sharing -= r.sharers
	}
}
