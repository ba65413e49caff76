package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/recovery"
	"voucherd/internal/reload"
)

// recoverLoss writes again what the witnesses remember, and notes in the report what it could not.
func (r *Reconciler) recoverLoss(ctx context.Context, report *Report, options *RepairOptions) error {
	e := report.evidence
	terms, known := e.latestTerms()
	if !known {
		return errors.New("no store has the voucher's terms any more: restore a copy of the log, or give the voucher up with --accept-log")
	}
	if e.completeUpTo < e.highest {
		terms.Paused = true
		report.NotRestored = append(report.NotRestored, fmt.Sprintf("Events up to version %d had been acknowledged, and no store has all that they did. "+
			"Their units may have buyers, so the voucher is paused: set its stock, and resume it.", e.highest))
	}
	if terms.Waitlist && e.list.completeUpTo < e.highest {
		terms.Paused = true
		report.NotRestored = append(report.NotRestored, fmt.Sprintf("No store has the whole waiting list as of version %d. "+
			"Buyers may be missing from it, so the voucher is paused: resume it to serve the rest.", e.highest))
	}
	plan, err := r.plan(ctx, e.fold, &recovery.Repair{
		VoucherID: report.VoucherID, Reason: "reconcile --recover", HighestSeen: max(e.highest, e.outboxEnd),
		Terms: terms, Orders: slices.Collect(maps.Values(e.orders)), Entries: slices.Collect(maps.Values(e.list.lost)), Draw: e.list.draw,
	})
	if err != nil {
		return err
	}
	report.noteDraw(plan)
	report.RestoredEntries = len(e.list.lost) - len(plan.Altered)
	report.Restored = len(e.orders) - len(plan.LeftOut)
	report.KeysLost = report.Restored > 0 && !e.keysAreKnown
	if err := report.saveLeftOut(plan, options.SaveDir); err != nil {
		return err
	}
	return r.carryOut(ctx, report.VoucherID, plan, e.fold.Tail, options)
}

// acceptLoss gives up what the log lacks, and keeps its versions from being used again. It keeps a
// draw that a witness has seen, since the alternative is a second one.
func (r *Reconciler) acceptLoss(ctx context.Context, report *Report, options *RepairOptions) error {
	lost := lostLines{orders: report.LostOrders, entries: report.LostEntries, draw: report.LostDraw, terms: report.lostTerms}
	if err := report.save(lost, options.SaveDir); err != nil {
		return err
	}
	report.LossAccepted = true
	e := report.evidence
	terms, known := e.fold.State.Terms, true
	if e.fold.State.Version == 0 { // The whole voucher is lost. It keeps its id, and is paused so that nothing is sold again.
		terms, known = e.latestTerms()
		terms.Paused = true
	}
	if !known {
		return r.rebuildFromLog(ctx, report.VoucherID)
	}
	repair := &recovery.Repair{VoucherID: report.VoucherID, Reason: "reconcile --accept-log", HighestSeen: max(e.highest, e.outboxEnd, 1), Terms: terms}
	repair.Terms.Paused = terms.Paused || e.mayHaveMissedDraw(&terms, domain.TimeOf(time.Now()))
	if report.LostDraw != nil && terms.DrawAt != 0 {
		latest, _ := e.latestTerms()
		repair.Draw, repair.Terms.DrawAt = *report.LostDraw, cmp.Or(latest.DrawAt, terms.DrawAt)
	}
	plan, err := r.plan(ctx, e.fold, repair)
	if err == nil {
		report.noteDraw(plan)
		err = r.carryOut(ctx, report.VoucherID, plan, e.fold.Tail, options)
	}
	if err != nil {
		return errors.Join(err, fmt.Errorf("the lost orders are saved in %s", report.SavedTo))
	}
	return nil
}

// setTimeBack ends the effect of an event that was stamped in the future.
func (r *Reconciler) setTimeBack(ctx context.Context, voucherID string, options *RepairOptions) error {
	if _, err := r.agreedTime(ctx, voucherID); err != nil {
		return err
	}
	if err := r.Gate.Halt(ctx, voucherID, "`voucherd reconcile --repair` is setting its time back"); err != nil {
		return err
	}
	err := r.appendTimeRepair(ctx, voucherID, options)
	if errors.Is(err, eventstore.ErrConflict) { // An append was under way when the gate halted.
		err = r.appendTimeRepair(ctx, voucherID, options)
	}
	if err != nil {
		return err
	}
	return r.Loader.Rebuild(ctx, voucherID)
}

func (r *Reconciler) appendTimeRepair(ctx context.Context, voucherID string, options *RepairOptions) error {
	fold, err := history.FoldVerified(ctx, r.Log, voucherID, history.Verification{})
	if err != nil {
		return err
	}
	if fault := fold.Fault(); fault != "" {
		return errors.New(fault)
	}
	plan, err := r.plan(ctx, fold, &recovery.Repair{VoucherID: voucherID, Reason: "reconcile --repair: the time was ahead", Terms: fold.State.Terms})
	if err != nil {
		return err
	}
	return r.appendPlan(ctx, plan, fold.Tail, options)
}

// plan gives a repair its id and its time, and works it out.
func (r *Reconciler) plan(ctx context.Context, fold *history.Verified, repair *recovery.Repair) (_ *recovery.Plan, err error) {
	if repair.At, err = r.agreedTime(ctx, repair.VoucherID); err != nil {
		return nil, err
	}
	if repair.CommandID, _, err = r.Gate.ReserveIDs(ctx); err != nil {
		return nil, err
	}
	repair.Resumes = fold.RepairIsUnfinished()
	return repair.Plan(fold.State)
}

// agreedTime reads the gate's clock, which stamps every event, and checks it against this machine's.
func (r *Reconciler) agreedTime(ctx context.Context, voucherID string) (domain.Time, error) {
	gate, err := r.Gate.Inspect(ctx, voucherID)
	if err != nil {
		return 0, err
	}
	if here := time.Now(); here.Sub(gate.Now.UTC()).Abs() >= reload.ClocksApart {
		return 0, fmt.Errorf("the gate's clock says %s and this machine's %s: set them right before a repair", gate.Now, domain.TimeOf(here))
	}
	return gate.Now, nil
}

// carryOut writes the log first. Rebuilding the gate and Postgres erases their evidence, so the log must have it
// by then.
func (r *Reconciler) carryOut(ctx context.Context, voucherID string, plan *recovery.Plan, tail eventstore.Position, options *RepairOptions) error {
	if err := r.appendPlan(ctx, plan, tail, options); err != nil {
		return err
	}
	return r.rebuildFromLog(ctx, voucherID)
}

func (r *Reconciler) appendPlan(ctx context.Context, plan *recovery.Plan, tail eventstore.Position, options *RepairOptions) error {
	if options.BeforeWrite != nil {
		options.BeforeWrite()
	}
	if err := plan.Append(ctx, r.Log, tail); err != nil {
		return fmt.Errorf("the voucher stays halted, so run the command again: write the repair: %w", err)
	}
	return nil
}

// rebuildFromLog mends Postgres before the gate, or a reload could halt on Postgres's mark again.
func (r *Reconciler) rebuildFromLog(ctx context.Context, voucherID string) error {
	if err := r.Postgres.AcceptLog(ctx, r.Log, voucherID); err != nil {
		return fmt.Errorf("rebuild the rows in Postgres: %w", err)
	}
	return r.Loader.AcceptLog(ctx, voucherID)
}
