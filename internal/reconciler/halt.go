package reconciler

import (
	"cmp"
	"context"
	"slices"

	"voucherd/domain"
	"voucherd/redisscripts"
)

// halt stops a voucher whose log is at fault, and names the orders that the log lacks.
func (c *comparison) halt(ctx context.Context, fault string, sale *domain.Sale, broken bool) error {
	c.Findings = []Finding{{Store: inLog, Detail: fault}}
	if c.broken, c.lost = broken, !broken; c.lost {
		c.LostOrders = c.orders.lostFrom(sale, c.gate.Mark.Version)
	}
	if c.gate.State == redisscripts.Halted {
		return nil
	}
	c.Report.Gate.State = string(redisscripts.Halted)
	return c.Loader.Halt(ctx, c.VoucherID, fault)
}

func (w *witnessedOrders) lostFrom(sale *domain.Sale, gateCommitted int64) []LostOrder {
	latest := map[domain.ID]domain.Order{}
	for _, orders := range []map[domain.ID]domain.Order{w.postgres, w.gate} {
		for id, order := range orders {
			if !covers(sale.ByID[id], &order) && order.Version >= latest[id].Version {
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
		if logged := sale.ByID[id]; logged != nil {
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
