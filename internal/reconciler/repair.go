package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"voucherd/internal/atomicfile"
)

// RepairOptions say how far a repair may go.
type RepairOptions struct {
	Depth Depth
	// AcceptLog gives up the orders that the log lacks, after saving them to a file in SaveDir.
	AcceptLog bool
	SaveDir   string
}

// Repair compares a voucher, mends from the log whatever is wrong, and compares again. A voucher
// whose log is at fault stays halted.
func (r *Reconciler) Repair(ctx context.Context, voucherID string, options RepairOptions) (report *Report, err error) {
	err = r.Locks.Do(ctx, "repair:"+voucherID, func(ctx context.Context) error {
		before, err := r.Check(ctx, voucherID, max(options.Depth, Counts))
		report = before
		if err != nil || before == nil || before.Agrees() {
			return err
		}
		accepted := before.damage == lostEnd && options.AcceptLog
		if before.damage != undamaged && !accepted {
			return nil
		}
		if before.Postgres.State == unreachable {
			return nil // It may be the only witness of a loss.
		}
		if accepted {
			err = r.acceptLoss(ctx, before, options.SaveDir)
		} else {
			err = r.mend(ctx, before)
		}
		if err != nil {
			return err
		}
		report, err = r.Check(ctx, voucherID, max(options.Depth, Counts))
		if err == nil && report == nil {
			gone := Side{State: absent}
			report = &Report{VoucherID: voucherID, Verdict: OK, Log: gone, Gate: gone, Postgres: gone, Findings: []Finding{}}
		}
		if report != nil {
			report.Repaired, report.SavedTo, report.LostOrders = before.Findings, before.SavedTo, before.LostOrders
		}
		return err
	})
	return report, err
}

func (r *Reconciler) mend(ctx context.Context, report *Report) error {
	if report.faults(inPostgres) {
		if err := r.Postgres.RebuildVoucher(ctx, r.Log, report.VoucherID); err != nil {
			return fmt.Errorf("rebuild the rows in Postgres: %w", err)
		}
	}
	if report.faults(inGate) {
		return r.Loader.Rebuild(ctx, report.VoucherID)
	}
	return nil
}

// acceptLoss mends Postgres before the gate, or a reload would halt on Postgres's mark again.
func (r *Reconciler) acceptLoss(ctx context.Context, report *Report, dir string) error {
	name := fmt.Sprintf("voucherd-lost-%s-%s.jsonl", report.VoucherID, time.Now().UTC().Format("20060102T150405.000Z"))
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err == nil {
		err = atomicfile.Write(path, func(file io.Writer) error {
			encoder := json.NewEncoder(file)
			for i := range report.LostOrders {
				if err := encoder.Encode(&report.LostOrders[i]); err != nil {
					return err
				}
			}
			for i := range report.lostTerms {
				if err := encoder.Encode(&report.lostTerms[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("save the lost orders, without which nothing is dropped: %w", err)
	}
	report.SavedTo = path
	err = r.Postgres.AcceptLog(ctx, r.Log, report.VoucherID)
	if err == nil {
		err = r.Loader.AcceptLog(ctx, report.VoucherID)
	}
	if err != nil {
		return errors.Join(err, fmt.Errorf("the lost orders are saved in %s", path))
	}
	return nil
}
