package reload

import (
	"context"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

// reloadPiecewise reloads a large sale without holding its orders in memory. It fails with errNeedsFullFold if the
// log seems to be at fault: this fold keeps its state in Redis, which may be wrong, so it must not halt a voucher.
func (l *Loader) reloadPiecewise(ctx context.Context, voucherID string, witnessed []domain.Mark, seen *redisscripts.Snapshot) error {
	started := time.Now()
	gate := l.config.Gate.BeginPiecewise(voucherID)
	defer gate.Discard(ctx)
	var gateErr error
	check := history.Verification{Witnessed: witnessed, OnSkip: history.LogSkips(l.config.Logger, voucherID)}
	fold, err := history.FoldInBatches(ctx, l.config.Log, voucherID, gate.Sale, check, func(batch []eventstore.Record) error {
		gateErr = l.withRoom(ctx, voucherID, func() error { return gate.Prepare(ctx, batch) })
		return gateErr
	})
	switch {
	case gateErr != nil:
		return outage.InGate(gateErr)
	case err != nil:
		return outage.InLog(err)
	case fold.Fault() != "":
		return errNeedsFullFold
	}
	return l.install(ctx, voucherID, fold, started, func(mark redisscripts.Mark) (bool, error) { return gate.Install(ctx, mark, seen) })
}
