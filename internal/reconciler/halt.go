package reconciler

import (
	"cmp"
	"context"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/ordering"
	"voucherd/redisscripts"
)

// halt stops a voucher whose log is at fault, and names the orders that the log lacks.
func (c *comparison) halt(ctx context.Context, fold *ordering.Fold) error {
	if c.gate.State != redisscripts.Halted {
		c.Report.Gate.State = string(redisscripts.Halted)
		if err := c.Loader.Halt(ctx, c.VoucherID, fold.Fault()); err != nil {
			return err
		}
	}
	c.Findings = []Finding{{Store: inLog, Detail: fold.Fault()}}
	switch {
	case fold.Broken == nil:
		c.damage = lostEnd
		c.LostOrders = c.orders.lostFrom(fold.Sale.ByID, c.gate.Mark.Version)
		return c.findLostTerms(fold)
	case fold.Gap == nil:
		c.damage = brokenEvent
	case !fold.Gap.Witnessed:
		c.damage = unexplainedGap
	default:
		c.damage = lostMiddle
		logged, err := c.loggedOrders(ctx)
		c.LostOrders = c.orders.lostFrom(logged, c.gate.Mark.Version)
		return err
	}
	return nil
}

// loggedOrders gathers what the log has of each order, on both sides of any gap.
func (c *comparison) loggedOrders(ctx context.Context) (map[domain.ID]*domain.Order, error) {
	orders := map[domain.ID]*domain.Order{}
	for record, err := range c.Reconciler.Log.Read(ctx, c.VoucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		event := &record.Event
		if event.Type == domain.VoucherOrdered && orders[event.OrderID] == nil {
			orders[event.OrderID] = &domain.Order{ID: event.OrderID, VoucherID: event.VoucherID, UserID: event.UserID}
		}
		if order := orders[event.OrderID]; order != nil && event.Version > order.Version {
			order.Apply(event)
		}
	}
	return orders, nil
}

func (w *witnessedOrders) lostFrom(known map[domain.ID]*domain.Order, gateCommitted int64) []LostOrder {
	latest := map[domain.ID]domain.Order{}
	for _, orders := range []map[domain.ID]domain.Order{w.postgres, w.gate} {
		for id, order := range orders {
			if !covers(known[id], &order) && order.Version >= latest[id].Version {
				latest[id] = order
			}
		}
	}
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
