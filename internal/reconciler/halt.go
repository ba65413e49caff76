package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"voucherd/domain"
	"voucherd/internal/history"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

// halt stops a voucher whose log is at fault, and names the orders that the log lacks.
func (c *comparison) halt(ctx context.Context, fold *history.Verified) error {
	if c.gate.State != redisscripts.Halted {
		c.Report.Gate.State = string(redisscripts.Halted)
		if err := c.Loader.Halt(ctx, c.VoucherID, reload.Halt{Reason: fold.Fault(), Marks: fold.Lacks, Terms: c.gate.Terms}); err != nil {
			return err
		}
	}
	c.Findings = []Finding{{Store: inLog, Detail: fold.Fault()}}
	switch {
	case fold.Break == nil:
		c.damage = lostEnd
		if err := c.findLostOrders(ctx, fold, fold.State.ByID); err != nil {
			return err
		}
		return c.findLostTerms(fold)
	case fold.Break.Unreadable:
		c.damage = unreadableEvent
	case !fold.Break.SkipsVersions():
		c.damage = brokenEvent
	case !fold.GapIsWitnessed():
		c.damage = unexplainedGap
	default:
		c.damage = lostMiddle
		logged, err := history.Orders(ctx, c.Reconciler.Log, c.VoucherID)
		if err != nil {
			return err
		}
		return c.findLostOrders(ctx, fold, logged)
	}
	return nil
}

// findLostOrders needs the gate to be halted, so that it stands still.
func (c *comparison) findLostOrders(ctx context.Context, fold *history.Verified, logged map[domain.ID]*domain.Order) error {
	latest := map[domain.ID]domain.Order{}
	consider := func(order domain.Order) {
		if !covers(logged[order.ID], &order) && order.Version >= latest[order.ID].Version {
			latest[order.ID] = order
		}
	}
	for _, order := range c.deep.postgres {
		consider(order)
	}
	gateCommitted := c.gate.Mark.Version
	// An earlier gate at the log's end may have acknowledged orders in its outbox.
	earlier := c.gate.EarlierMark
	if slices.Contains(fold.Lacks, earlier) || earlier.Version > 0 && earlier == fold.State.Mark {
		gateCommitted = max(gateCommitted, earlier.Version)
		if err := c.Reconciler.Gate.EarlierOrders(ctx, c.VoucherID, consider); err != nil {
			return err
		}
	}
	err := c.Reconciler.Gate.Orders(ctx, c.VoucherID, consider)
	if err != nil && !errors.Is(err, redisscripts.ErrDamaged) { // A key of another type has no orders.
		return err
	}
	c.LostOrders = c.deep.describeLost(latest, logged, gateCommitted)
	return nil
}

func (w *witnessed) describeLost(latest map[domain.ID]domain.Order, known map[domain.ID]*domain.Order, gateCommitted int64) []LostOrder {
	lost := make([]LostOrder, 0, len(latest))
	for id, o := range latest {
		entry := LostOrder{
			ID: id, VoucherID: o.VoucherID, UserID: o.UserID, Status: o.Status, CreatedAt: o.CreatedAt, PayBy: o.PayBy,
			PaidAt: o.Payment.At, ClosedAt: o.Closing.At, PaymentReference: o.Payment.Reference, ClosingReference: o.Closing.Reference,
			Unconfirmed: o.Version > max(gateCommitted, w.postgres[id].Version),
		}
		if logged := known[id]; logged != nil {
			entry.StatusInLog = logged.Status
		}
		lost = append(lost, entry)
	}
	slices.SortFunc(lost, func(a, b LostOrder) int { return cmp.Compare(a.ID, b.ID) })
	return lost
}

// covers says whether the log has every step of an order that a witness has seen.
func covers(logged, seen *domain.Order) bool {
	return logged != nil && logged.UserID == seen.UserID &&
		(seen.Payment.At == 0 || seen.Payment.At == logged.Payment.At) &&
		(seen.Closing.At == 0 || seen.Closing.At == logged.Closing.At && seen.Status == logged.Status)
}
