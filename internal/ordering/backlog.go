package ordering

import (
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
)

const (
	// maxBatchBytes bounds the terms and the buyers' groups in one call to the gate.
	maxBatchBytes = 256 << 10
	// bulkyFrom is the length of terms from which they need a slot.
	bulkyFrom = 4 << 10
)

// backlog holds the requests that a worker has taken from its inbox.
type backlog struct {
	// ready are for the next call to the gate.
	ready []*request
	// waiting have an answer whose chunk is in the outbox.
	waiting []chunkWaiters
}

// chunkWaiters are the requests of one call, whose answers hold once its chunk is in the log.
type chunkWaiters struct {
	receipt  string
	version  int64
	calledAt time.Time
	requests []*request
}

func (b *backlog) isEmpty() bool { return len(b.ready)+len(b.waiting) == 0 }

// fill drops the requests that nobody waits for, and makes up a batch from the inbox.
func (b *backlog) fill(in *inbox) {
	now := time.Now()
	b.ready = slices.DeleteFunc(b.ready, func(r *request) bool { return r.expired(now) })
	b.waiting = slices.DeleteFunc(b.waiting, func(w chunkWaiters) bool { return now.Sub(w.calledAt) > answerWithin })
	b.ready = append(b.ready, in.take(eventstore.MaxBatch-len(b.ready))...)
}

// nextBatch returns the start of ready, which it leaves in place. Its events must fit into one append.
func (b *backlog) nextBatch() []*request {
	bytes, events := 0, 0
	for i, r := range b.ready {
		bytes += r.termsBytes() + len(r.command.Groups)
		events += max(1, r.forGate().MostEvents()) // A read counts too, to bound the size of the call.
		if events > eventstore.MaxBatch || i > 0 && bytes > maxBatchBytes {
			return b.ready[:i]
		}
	}
	return b.ready
}

func (b *backlog) isBulky() bool {
	return slices.ContainsFunc(b.ready, func(r *request) bool { return r.termsBytes() >= bulkyFrom })
}

// waitFor makes requests wait for the chunk of their call.
func (b *backlog) waitFor(c *callResult, requests []*request) {
	if len(requests) > 0 {
		b.waiting = append(b.waiting, chunkWaiters{c.Receipt, c.Version, c.calledAt, requests})
	}
}

// settleWaiting acts on a verdict for each chunk, and reports whether any has stopped waiting.
func (b *backlog) settleWaiting(committed int64, judge func(*chunkWaiters) verdict) bool {
	before := len(b.waiting)
	b.waiting = slices.DeleteFunc(b.waiting, func(w chunkWaiters) bool {
		switch judge(&w) {
		case giveAnswer:
			for _, r := range w.requests {
				r.finish(committed)
			}
		case retry:
			b.ready = append(b.ready, w.requests...)
		case waitForChunk, checkLog:
			return false
		}
		return true
	})
	return len(b.waiting) < before
}

// retryAll gives up on the chunks in the outbox: their commands go to the gate once more.
func (b *backlog) retryAll() {
	for _, w := range b.waiting {
		b.ready = append(b.ready, w.requests...)
	}
	b.waiting = nil
}

func (b *backlog) failAll(err error) {
	b.retryAll()
	for _, r := range b.ready {
		r.fail(err)
	}
	b.ready = nil
}

// denyVoucher answers every ready request except a Create with VoucherNotFound. Call it only once the log is known
// to lack the voucher.
func (b *backlog) denyVoucher() {
	var creates []*request
	for _, r := range b.ready {
		if r.command.Action == domain.Create {
			creates = append(creates, r)
		} else {
			r.answer = domain.Answer{Outcome: domain.VoucherNotFound}
			r.finish(0)
		}
	}
	b.ready = creates
}
