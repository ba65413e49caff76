package ordering

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"voucherd/internal/outage"
	"voucherd/internal/pause"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

const (
	// A worker that waits for another instance's append asks the gate again after these delays.
	firstPoll, longestPoll = time.Millisecond, 25 * time.Millisecond
	// After a failure it waits for these.
	firstRetry, longestRetry = 10 * time.Millisecond, 250 * time.Millisecond
)

// worker serves one voucher's inbox, one call to the gate at a time.
type worker struct {
	inbox     *inbox
	backlog   *backlog
	caller    *caller
	committer *committer
	checker   *checker

	gate   *redisscripts.Gate
	loader *reload.Loader
	health *health
	logger *zerolog.Logger
}

// progress says what a step has done. If both fields are false, the worker is waiting for another instance.
type progress struct {
	// moved says that a request has left its state, or that the gate has been restored.
	moved bool
	// appended says that this worker has appended, so that the lease is free for its next call.
	appended bool
}

func (w *worker) run(ctx context.Context) {
	pollDelay, retryDelay := firstPoll, firstRetry
	defer w.inbox.releaseBulkSlot()
	for w.inbox.awaitWork(ctx, !w.backlog.isEmpty()) {
		done, err := w.stepInSlots(ctx)
		if err != nil {
			w.recoverFrom(ctx, err)
			pause.For(ctx, retryDelay)
			retryDelay = min(2*retryDelay, longestRetry)
			continue
		}
		w.inbox.delayedBy.Store(nil)
		retryDelay = firstRetry
		if done.moved {
			pollDelay = firstPoll
		}
		stuck := !done.moved && len(w.backlog.ready) > 0
		if !done.appended && (stuck || len(w.backlog.waiting) > 0) {
			pause.For(ctx, pollDelay)
			pollDelay = min(pollDelay*3/2, longestPoll)
		}
	}
	w.backlog.failAll(errShuttingDown)
}

// stepInSlots makes up a batch, and takes a step once it has the slots that the batch needs.
func (w *worker) stepInSlots(ctx context.Context) (progress, error) {
	w.inbox.awaitTurn()
	defer w.inbox.endTurn()
	w.backlog.fill(w.inbox)
	if w.backlog.isBulky() {
		w.inbox.awaitBulkSlot()
	}
	w.inbox.awaitGateSlot()
	if !w.inbox.warm || w.inbox.holdsBulkSlot {
		w.backlog.fill(w.inbox) // More may have arrived, or expired, during the wait for a slot.
	}
	done, err := w.step(ctx)
	w.inbox.releaseSlot()
	// A creation takes two steps, and keeps its bulk slot for the second.
	if err != nil || w.inbox.warm || !w.backlog.isBulky() {
		w.inbox.releaseBulkSlot()
	}
	return done, err
}

// step makes one call to the gate and acts on it. After an error no request has been lost.
func (w *worker) step(ctx context.Context) (progress, error) {
	moved := progress{moved: true}
	if w.backlog.isEmpty() {
		return moved, nil
	}
	if err := w.health.log.problem(); err != nil {
		return progress{}, err
	}
	batch := w.backlog.nextBatch()
	if w.caller.mustCheckVoucherExists(batch, w.inbox.warm) {
		batch = nil // An empty call shows whether the voucher exists. The requests stay ready.
	}
	if err := w.caller.prepare(ctx, batch); err != nil {
		return progress{}, outage.InGate(err)
	}
	call, err := w.caller.call(ctx, batch, appendLease)
	w.inbox.endTurn()
	switch {
	case errors.Is(err, redisscripts.ErrDamaged):
		return progress{}, w.invalidate(ctx, err)
	case err != nil:
		return progress{}, outage.InGate(err)
	case call.State == redisscripts.Halted:
		w.inbox.warmUp()
		w.checker.forget()
		w.checker.foundNoHalt = false
		w.backlog.failAll(haltedError(w.inbox.voucherID, call.Reason))
		return moved, nil
	case call.State != redisscripts.Live:
		return moved, w.restore(ctx, call.State)
	case call.Version > 0:
		w.inbox.warmUp()
	}
	if call.Mark.Log != w.health.logIdentity() {
		return moved, w.changeLog(ctx, call.Mark)
	}
	return w.settle(ctx, call)
}

// startOver forgets all that the worker knows of the gate.
func (w *worker) startOver() {
	w.backlog.retryAll()
	w.checker.forget()
}

// restore deals with a gate that is missing or stale, or lacks the records that a command needs.
func (w *worker) restore(ctx context.Context, state redisscripts.State) error {
	w.startOver()
	w.caller.watchedUntil = time.Time{}
	if state == redisscripts.Missing && !w.inbox.warm {
		w.inbox.awaitLogSlot()
		if allExpired(w.backlog.ready) {
			return nil
		}
		unknown, err := w.loader.MarkUnknown(ctx, w.inbox.voucherID, w.health.logIdentity())
		if unknown {
			w.backlog.denyVoucher()
		}
		if unknown || err != nil {
			return err
		}
	}
	w.inbox.warmUp()
	w.inbox.releaseBulkSlot()
	w.inbox.delayedBy.Store(&errReloading)
	if slices.ContainsFunc(w.backlog.ready, (*request).needsRecords) {
		return w.loader.Reload(ctx, w.inbox.voucherID)
	}
	return w.summarize(ctx)
}

// summarize makes a summary. It changes to a reload as soon as a request needs records, so that a buyer does not
// wait for two folds.
func (w *worker) summarize(ctx context.Context) error {
	onlyRead, stop := w.inbox.untilRecordsNeeded(ctx)
	defer stop()
	err := w.loader.Summarize(onlyRead, w.inbox.voucherID)
	if err != nil && onlyRead.Err() != nil {
		return w.loader.Reload(ctx, w.inbox.voucherID)
	}
	return err
}

// changeLog deals with a mark from another log, as after an import: its positions mean nothing.
func (w *worker) changeLog(ctx context.Context, mark redisscripts.Mark) error {
	w.startOver()
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := w.health.readLogStatus(bounded); err != nil {
		return outage.InLog(err)
	}
	if mark.Log == w.health.logIdentity() {
		return nil // The gate is right, and this instance had not yet noticed the new log.
	}
	return w.checker.flagStale(ctx, mark, "its mark is from another log")
}

// invalidate deals with a gate that is damaged, and returns the damage as the step's error.
func (w *worker) invalidate(ctx context.Context, damage error) error {
	w.logger.Warn().Err(damage).Str("voucher", w.inbox.voucherID).Msg("reloading the gate")
	w.startOver()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return outage.InGate(errors.Join(damage, w.gate.Invalidate(ctx, w.inbox.voucherID)))
}

// recoverFrom does what can be done about a failed step, and else reports it.
func (w *worker) recoverFrom(ctx context.Context, err error) {
	w.checker.forget()
	if redisscripts.IsFull(err) && isFromGate(err) && w.loader.MakeRoom(ctx, w.inbox.voucherID) {
		return
	}
	w.health.reportWrongClock(err)
	isFirst := w.inbox.delayedBy.Swap(&err) == nil
	if isFirst && w.inbox.warm && w.health.outage() == nil {
		w.logger.Warn().Err(err).Str("voucher", w.inbox.voucherID).Msg("a batch failed and will be tried again")
	}
}
