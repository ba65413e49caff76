package logfile

import (
	"context"
	"math/rand/v2"
	"time"

	"voucherd/domain"
	"voucherd/internal/history"
)

// Verify folds the whole log and checks that the rules would have given each event, and that
// each draw has its beacon's randomness. An unreadable event is a fault.
//
// It then reads each voucher alone, as a reload does, since that goes through the broker's index.
// That part takes the vouchers in a random order, and stops after timeLimit unless that is zero.
func (j *Job) Verify(ctx context.Context, timeLimit time.Duration) (Summary, error) {
	var ends []history.VoucherMark
	audit := survey{Job: j, newSale: newAuditedSale}
	audit.onFold = func(id string, fold *history.Fold[*compactSale]) {
		if fold.Break == nil {
			ends = append(ends, history.VoucherMark{VoucherID: id, Mark: fold.State.Mark})
			audit.summary.countDraw(&fold.State.Sale)
		}
	}
	summary, err := audit.run(ctx)
	if err != nil || audit.cutShort != nil {
		return summary, err
	}
	rand.Shuffle(len(ends), func(a, b int) { ends[a], ends[b] = ends[b], ends[a] })
	began, progress := time.Now(), j.Observer.meter("events read again", summary.Events)
	for done, end := range ends {
		if timeLimit > 0 && time.Since(began) > timeLimit {
			summary.Warnings.addf("all events are checked, and the broker's index for %d of %d vouchers, picked at random; `voucherd reconcile` reads each through it",
				done, len(ends))
			break
		}
		err := j.readAlone(ctx, end, progress, &summary.Faults)
		if err != nil && summary.Faults.Any() { // The verdict is known, and must not be lost.
			summary.Faults.addf("voucher %s cannot be read alone: %v", end.VoucherID, err)
			break
		}
		if err != nil {
			return summary, err
		}
	}
	return summary, nil
}

func (j *Job) readAlone(ctx context.Context, end history.VoucherMark, progress *meter, faults *Findings) error {
	count := history.Observer{OnRecord: func() { _ = progress.advance(ctx, 1) }} // The read heeds the context.
	fold, err := history.FoldVoucher(ctx, j.Log, end.VoucherID, &domain.History{}, count)
	switch {
	case err != nil:
		return err
	case fold.Break != nil:
		faults.addf("%v", fold.Break)
	case fold.State.Version < end.Version:
		faults.addf("voucher %s ends at version %d when read alone, and at version %d in the whole log", end.VoucherID, fold.State.Version, end.Version)
	}
	return nil
}
