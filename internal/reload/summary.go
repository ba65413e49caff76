package reload

import (
	"context"
	"errors"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

// errNeedsFullFold says that a voucher is halted or may have to halt. Only a fold of all its orders in memory can
// tell.
var errNeedsFullFold = errors.New("the voucher's log needs a closer look")

// Summarize is Reload for a reader of the voucher. It leaves a summary in the gate, and holds no
// orders on the way unless the log is in doubt or has events that no witness has seen.
func (l *Loader) Summarize(ctx context.Context, voucherID string) error {
	err := l.inLane(ctx, l.summaries, voucherID, func(limit int64) error {
		// A summary has its own lock, so that a reload does not wait for this fold before it begins its own.
		return l.underLock(ctx, "summary:"+voucherID, func(ctx context.Context) error { return l.summarize(ctx, voucherID, limit) })
	})
	if errors.Is(err, errNeedsFullFold) {
		return l.run(ctx, job{voucherID: voucherID, policy: keepHalt, summaryOnly: true})
	}
	return err
}

func (l *Loader) summarize(ctx context.Context, voucherID string, eventLimit int64) error {
	gate, err := l.config.Gate.Inspect(ctx, voucherID)
	if err != nil || gate.State == redisscripts.Live || gate.State == redisscripts.Summary {
		return outage.InGate(err)
	}
	noted, readModel, err := l.askWitnesses(ctx, voucherID)
	if err != nil {
		return err
	}
	if gate.State == redisscripts.Halted || noted.Reason != "" {
		return errNeedsFullFold
	}
	voucher, mark, err := l.foldVoucher(ctx, voucherID, []domain.Mark{gate.Mark.Mark, gate.EarlierMark, readModel}, eventLimit)
	if err != nil {
		return err
	}
	return l.installSummary(ctx, voucherID, voucher, mark, gate)
}

// foldVoucher folds only the terms and counts. It fails with errNeedsFullFold unless the log is sound, has all the
// marks and ends at one of them. A forged event can pass a check of the counts, and the summary's mark would then
// vouch for it.
func (l *Loader) foldVoucher(ctx context.Context, voucherID string, witnessed []domain.Mark, eventLimit int64) (*domain.Voucher, redisscripts.Mark, error) {
	status, err := history.Status(ctx, l.config.Log)
	if err != nil {
		return nil, redisscripts.Mark{}, outage.InLog(err)
	}
	var events, lastWitnessed int64
	unseen := history.Marks{}
	for _, mark := range witnessed {
		unseen.Add(map[string]domain.Mark{voucherID: mark})
		lastWitnessed = max(lastWitnessed, mark.Version)
	}
	fold, err := history.FoldVoucher(ctx, l.config.Log, voucherID, &domain.History{}, history.Observer{
		OnSkip: history.LogSkips(l.config.Logger, voucherID),
		OnEvent: func(record *eventstore.Record) error {
			if record.Event.Version > lastWitnessed {
				return errNeedsFullFold
			}
			unseen.Strike(record)
			events++
			if events > eventLimit {
				return errOutgrown
			}
			return nil
		},
	})
	switch {
	case errors.Is(err, errOutgrown), errors.Is(err, errNeedsFullFold):
		return nil, redisscripts.Mark{}, err
	case err != nil:
		return nil, redisscripts.Mark{}, outage.InLog(err)
	case fold.Break != nil, fold.RepairIsUnfinished(), len(unseen) > 0:
		return nil, redisscripts.Mark{}, errNeedsFullFold
	}
	voucher := &fold.State.Voucher
	return voucher, redisscripts.Mark{Log: status.Identity, Position: fold.Position, Tail: fold.Tail, Tally: voucher.Tally}, nil
}

func (l *Loader) installSummary(ctx context.Context, voucherID string, voucher *domain.Voucher, mark redisscripts.Mark, seen *redisscripts.Snapshot) error {
	installed, err := l.config.Gate.InstallSummary(ctx, voucherID, voucher, mark, seen)
	if installed && voucher.Version > 0 {
		l.config.Logger.Debug().Str("voucher", voucherID).Int64("version", voucher.Version).Msg("made a summary from the log")
	}
	return outage.InGate(err)
}
