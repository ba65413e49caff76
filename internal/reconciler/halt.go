package reconciler

import (
	"context"
	"slices"

	"voucherd/domain"
	"voucherd/internal/history"
	"voucherd/internal/recovery"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

// halt stops a voucher whose log is at fault, and names what the log lacks.
func (c *comparison) halt(ctx context.Context, fold *history.Verified) error {
	c.wasHalted = c.gate.State == redisscripts.Halted
	hasNewMark := slices.ContainsFunc(fold.Lacks, func(mark domain.Mark) bool { return !slices.Contains(c.noted.Marks, mark) })
	if !c.wasHalted || hasNewMark {
		c.Report.Gate.State = string(redisscripts.Halted)
		if err := c.Loader.Halt(ctx, c.VoucherID, reload.Halt{Reason: fold.Fault(), Marks: fold.Lacks, Terms: c.knownTerms()}); err != nil {
			return err
		}
	}
	c.Findings = []Finding{{Store: inLog, Detail: fold.Fault()}}
	switch {
	case fold.Break == nil:
		c.damage = lostEnd
	case fold.Break.Unreadable:
		c.damage = unreadableEvent
	case !fold.Break.SkipsVersions():
		c.damage = brokenEvent
	case !fold.GapIsWitnessed():
		c.damage = unexplainedGap
	default:
		c.damage = lostMiddle
	}
	if c.damage.isLoss() || c.damage == unexplainedGap {
		status, err := c.Reconciler.Log.Status(ctx)
		c.logHasReplicas = err == nil && status.Replicas > 1
	}
	if !c.damage.isLoss() {
		return nil
	}
	return c.reportLoss(ctx, fold)
}

func (c *comparison) reportLoss(ctx context.Context, fold *history.Verified) (err error) {
	if c.evidence, err = c.gatherEvidence(ctx, fold); err != nil {
		return err
	}
	c.LostEntries = c.evidence.list.describeLost(c.VoucherID)
	if seen := c.evidence.list.draw; recovery.LacksDraw(fold.State.Draw, seen) {
		c.LostDraw = &seen
	}
	if fold.Break == nil {
		c.LostOrders = describeLost(c.evidence.orders, fold.State.ByID)
		return c.reportLostTerms()
	}
	logged, err := history.Orders(ctx, c.Reconciler.Log, c.VoucherID)
	c.LostOrders = describeLost(c.evidence.orders, logged)
	return err
}
