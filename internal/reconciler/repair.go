package reconciler

import (
	"context"
	"fmt"

	"voucherd/redisscripts"
)

// RepairOptions say how far a repair may go.
type RepairOptions struct {
	Depth Depth
	// Recover writes what the log lacks again, from the witnesses. AcceptLog gives it up.
	Recover, AcceptLog bool
	// SaveDir takes a file of the orders and entries that are dropped.
	SaveDir string
	// BeforeWrite, if set, is called before events are added to the log.
	BeforeWrite func()
}

// Repair compares a voucher, mends whatever is wrong, and compares again. A voucher whose log is at
// fault stays halted, unless the options say what to do about that.
func (r *Reconciler) Repair(ctx context.Context, voucherID string, options RepairOptions) (report *Report, err error) {
	options.Depth = max(options.Depth, Counts)
	err = r.Locks.Do(ctx, "repair:"+voucherID, func(ctx context.Context) error {
		report, err = r.repair(ctx, voucherID, &options)
		return err
	})
	return report, err
}

func (r *Reconciler) repair(ctx context.Context, voucherID string, options *RepairOptions) (*Report, error) {
	before, err := r.Check(ctx, voucherID, options.Depth)
	if err == nil && before != nil && before.damage.isLoss() && !before.wasHalted && (options.Recover || options.AcceptLog) {
		before, err = r.Check(ctx, voucherID, Deep) // The gate may have moved before it was halted.
	}
	switch {
	case err != nil || before == nil || before.Agrees():
		return before, err
	case before.Postgres.State == unreachable: // It may be the only witness of a loss.
		return before, nil
	case before.damage.isLoss() && options.Recover:
		err = r.recoverLoss(ctx, before, options)
	case before.damage == lostEnd && options.AcceptLog:
		err = r.acceptLoss(ctx, before, options)
	case before.damage != undamaged:
		return before, nil
	default:
		err = r.mend(ctx, before, options)
	}
	if err != nil {
		return before, err
	}
	after, err := r.checkRepaired(ctx, voucherID, options.Depth)
	if err != nil {
		return nil, err
	}
	if after == nil {
		gone := Side{State: absent}
		after = &Report{VoucherID: voucherID, Verdict: OK, Log: gone, Gate: gone, Postgres: gone, Findings: []Finding{}}
	}
	after.Repaired, after.SavedTo, after.LostOrders = before.Findings, before.SavedTo, before.LostOrders
	after.Restored, after.NotRestored, after.KeysLost = before.Restored, before.NotRestored, before.KeysLost
	after.LostEntries, after.LostDraw, after.LossAccepted = before.LostEntries, before.LostDraw, before.LossAccepted
	after.RestoredEntries, after.RestoredDraw = before.RestoredEntries, before.RestoredDraw
	return after, nil
}

// checkRepaired reloads a gate that is stale again. A projector that had stalled on the voucher may flag it
// so at any time, in order to check the log, and that is no failure of the repair.
func (r *Reconciler) checkRepaired(ctx context.Context, voucherID string, depth Depth) (*Report, error) {
	const maxReloads = 3
	for reloads := 0; ; reloads++ {
		report, err := r.Check(ctx, voucherID, depth)
		isStale := report != nil && report.Gate.State == string(redisscripts.Stale)
		if err != nil || !isStale || reloads == maxReloads {
			return report, err
		}
		if err := r.Loader.Reload(ctx, voucherID); err != nil {
			return nil, err
		}
	}
}

func (r *Reconciler) mend(ctx context.Context, report *Report, options *RepairOptions) error {
	if report.hasFindingIn(inPostgres) {
		if err := r.Postgres.RebuildVoucher(ctx, r.Log, report.VoucherID); err != nil {
			return fmt.Errorf("rebuild the rows in Postgres: %w", err)
		}
	}
	if report.futureTime != 0 {
		return r.setTimeBack(ctx, report.VoucherID, options)
	}
	if report.hasFindingIn(inGate) {
		return r.Loader.Rebuild(ctx, report.VoucherID)
	}
	return nil
}
