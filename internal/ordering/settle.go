package ordering

import (
	"context"
	"slices"

	"voucherd/domain"
)

// settle takes the reply of a live gate: it appends the outbox if this worker holds the lease, and
// gives the answers that are proven.
func (w *worker) settle(ctx context.Context, call *callResult) (progress, error) {
	inLog := loggedAtMark(w.inbox.voucherID, call.Round)
	done := progress{moved: w.settleConfirmed(call)}
	if len(call.Outbox) > 0 {
		var err error
		inLog, err = w.committer.commit(ctx, call)
		if inLog == nil {
			return done, err
		}
		// Deferred, since the answers need not wait for it.
		defer w.committer.confirm(ctx, call, inLog.mark)
		done.appended = true
		w.settleAppended(call, inLog)
	}

	if len(call.decided) == 0 && !w.inbox.warm && call.Version == 0 {
		done.moved = true
		return done, w.checkMarker(ctx, inLog)
	}
	moved, err := w.settleDecided(ctx, call, inLog, done.appended)
	done.moved = done.moved || moved
	return done, err
}

// settleConfirmed judges the chunks of earlier calls by the gate's receipts.
func (w *worker) settleConfirmed(call *callResult) (moved bool) {
	state := commitState{committed: call.Mark.Version, gateVersion: call.Version}
	return w.backlog.settleWaiting(state.committed, func(chunk *chunkWaiters) verdict {
		confirmed := call.Committed(chunk.receipt)
		if confirmed {
			w.checker.noteLevel(chunk.calledAt, call.Mark.Tail)
		}
		return proveChunk(chunk.version, confirmed, state)
	})
}

// settleAppended answers the chunks of earlier calls that this worker has just appended. The others
// wait for the next call: some were decided during the append, and this call knows nothing of them.
func (w *worker) settleAppended(call *callResult, inLog *loggedVoucher) {
	w.backlog.settleWaiting(inLog.mark.Version, func(chunk *chunkWaiters) verdict {
		if call.InOutbox(chunk.receipt) {
			return giveAnswer
		}
		return waitForChunk
	})
}

// settleDecided acts on a verdict for each request of this call. They are the start of ready.
func (w *worker) settleDecided(ctx context.Context, call *callResult, inLog *loggedVoucher, appended bool) (moved bool, err error) {
	state := commitState{
		committed: inLog.mark.Version, tail: inLog.mark.Tail, gateVersion: call.Version, hasChunk: call.Receipt != "",
		level: appended, levelLately: w.checker.wasLevelLately(&inLog.mark),
	}
	var waiters, retries, unchecked []*request
	for _, r := range call.decided {
		if state.reaches(r) {
			w.checker.noteLevel(r.checkedAt, state.tail)
		}
		switch prove(r, state) {
		case giveAnswer:
			finishProven(r, inLog)
		case waitForChunk:
			waiters = append(waiters, r)
		case retry:
			retries = append(retries, r)
		case checkLog:
			unchecked = append(unchecked, r)
		}
	}
	w.backlog.waitFor(call, waiters)

	level, err := w.compareWithLog(ctx, unchecked, inLog)
	for _, r := range unchecked {
		if level {
			finishProven(r, inLog)
		} else {
			retries = append(retries, r)
		}
	}
	w.backlog.ready = slices.Concat(retries, w.backlog.ready[len(call.decided):])
	if len(call.decided) == 0 {
		return appended || state.outboxIsEmpty(), err
	}
	return appended || len(retries) < len(call.decided), err
}

// checkMarker verifies a gate that says "no such voucher", for requests that have not been sent.
func (w *worker) checkMarker(ctx context.Context, inLog *loggedVoucher) error {
	level, err := w.compareWithLog(ctx, w.backlog.ready, inLog)
	if level {
		w.backlog.denyVoucher()
	}
	return err
}

func (w *worker) compareWithLog(ctx context.Context, requests []*request, inLog *loggedVoucher) (level bool, err error) {
	if len(requests) == 0 {
		return false, nil
	}
	w.inbox.awaitLogSlot()
	if allExpired(requests) {
		return false, nil
	}
	return w.checker.compare(ctx, requests, inLog.mark)
}

// finishProven gives a proven answer, and adds the logged voucher if the request needs it.
func finishProven(r *request, inLog *loggedVoucher) {
	switch {
	case r.answersWithVoucher() && inLog.voucher.Version == 0:
		r.answer = domain.Answer{Outcome: domain.VoucherNotFound}
	case r.answersWithVoucher():
		r.answer.Voucher = &inLog.voucher
	}
	r.finish(inLog.mark.Version)
}
