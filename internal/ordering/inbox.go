package ordering

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// idleLife is how long a warm inbox and its worker outlast their last request.
const idleLife = time.Minute

// inbox holds the requests of one voucher that its worker has not taken yet. Only that worker
// calls its methods, but for add.
type inbox struct {
	admission *admission
	voucherID string
	requests  []*request
	arrived   chan struct{}
	// onNeedOfRecords, if set, is called when a request arrives that a summary cannot answer.
	onNeedOfRecords func()
	// delayedBy tells a request that times out what held it up.
	delayedBy atomic.Pointer[error]

	// warm says that the voucher is known to exist.
	warm bool
	// heldSlot is the pool in which the worker of a cold inbox holds a slot, or nil.
	heldSlot      chan struct{}
	holdsBulkSlot bool
	// heldTurn ends the turn that the worker of a warm inbox has.
	heldTurn func()
}

// add needs the admission's lock.
func (in *inbox) add(r *request) {
	r.inbox = in
	in.requests = append(in.requests, r)
	in.admission.queued++
	if in.onNeedOfRecords != nil && r.needsRecords() {
		in.onNeedOfRecords()
	}
	if len(in.requests) == 1 {
		select {
		case in.arrived <- struct{}{}:
		default:
		}
	}
}

// untilRecordsNeeded returns a context that ends once the inbox has a request that needs records.
func (in *inbox) untilRecordsNeeded(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	a := in.admission
	a.mu.Lock()
	defer a.mu.Unlock()
	in.onNeedOfRecords = cancel
	if slices.ContainsFunc(in.requests, (*request).needsRecords) {
		cancel()
	}
	return ctx, func() {
		cancel()
		a.mu.Lock()
		defer a.mu.Unlock()
		in.onNeedOfRecords = nil
	}
}

// awaitWork returns at once if the worker is busy, and otherwise waits for a request. It reports false when the
// inbox has been closed, because it was idle or the context has ended.
func (in *inbox) awaitWork(ctx context.Context, busy bool) bool {
	for idle := !in.warm; ; {
		hasWork, closed := in.closeIfDone(ctx, busy, idle)
		if hasWork || closed {
			return !closed
		}
		timer := time.NewTimer(idleLife)
		select {
		case <-in.arrived:
		case <-ctx.Done():
		case <-timer.C:
			idle = true
		}
		timer.Stop()
	}
}

// closeIfDone looks and closes in one step, so that no request arrives in between.
func (in *inbox) closeIfDone(ctx context.Context, busy, idle bool) (hasWork, closed bool) {
	a := in.admission
	a.mu.Lock()
	defer a.mu.Unlock()
	hasWork = busy || len(in.requests) > 0
	if ctx.Err() == nil && (hasWork || !idle) {
		return hasWork, false
	}
	delete(a.inboxes, in.voucherID)
	if !in.warm {
		a.cold--
	}
	a.queued -= len(in.requests)
	for _, r := range in.requests {
		a.crowd.leave(in.voucherID, r)
		r.fail(errShuttingDown)
	}
	in.requests = nil
	return false, true
}

// take returns up to limit requests that somebody still waits for.
func (in *inbox) take(limit int) []*request {
	now, a := time.Now(), in.admission
	a.mu.Lock()
	defer a.mu.Unlock()
	taken := make([]*request, 0, max(0, min(limit, len(in.requests))))
	seen := 0
	for ; seen < len(in.requests) && len(taken) < limit; seen++ {
		r := in.requests[seen]
		a.crowd.leave(in.voucherID, r)
		if !r.expired(now) {
			taken = append(taken, r)
		}
	}
	in.requests = slices.Delete(in.requests, 0, seen)
	a.queued -= seen
	a.metrics.Queued.Set(float64(a.queued))
	return taken
}

func (in *inbox) length() int {
	in.admission.mu.Lock()
	defer in.admission.mu.Unlock()
	return len(in.requests)
}

// warmUp records that the voucher exists.
func (in *inbox) warmUp() {
	if in.warm {
		return
	}
	in.releaseSlot()
	in.admission.mu.Lock()
	defer in.admission.mu.Unlock()
	in.warm = true
	in.admission.cold--
}
