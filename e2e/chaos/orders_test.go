package chaos

import "time"

// wholeOrder is all that an order's events say.
type wholeOrder struct {
	restatement
	User, Key string
	PayBy     time.Time
}

func foldOrders(log []event) map[string]wholeOrder {
	orders := map[string]wholeOrder{}
	for _, e := range log {
		if e.Order != "" {
			orders[e.Order] = orders[e.Order].after(&e)
		}
	}
	return orders
}

func (o wholeOrder) after(e *event) wholeOrder {
	switch e.Type {
	case "OrderRestated":
		return wholeOrder{restatement: e.Restatement, User: e.User, Key: e.Key, PayBy: e.PayBy}
	case "VoucherOrdered":
		o = wholeOrder{restatement: restatement{CreatedAt: e.At}, User: e.User, Key: e.Key, PayBy: e.PayBy}
	case "OrderPaid":
		o.PaidAt, o.PaymentReference, o.Code = e.At, e.Reference, e.Code
	case "OrderRedeemed":
		o.ClosedAt, o.ClosingReference, o.RedeemedBy = e.At, e.Reference, e.Actor
	case "OrderUnredeemed":
		o.Undos.add(undone{Reference: o.ClosingReference, RedeemedBy: o.RedeemedBy, RedeemedAt: o.ClosedAt, At: e.At})
		o.ClosedAt, o.ClosingReference, o.RedeemedBy = time.Time{}, "", ""
	case "OrderLapsed":
		o.ClosedAt, o.LapsedAt, o.UseBy = e.At, e.At, e.UseBy
	default:
		o.ClosedAt, o.ClosingReference = e.At, e.Reference
	}
	o.Status = moves[e.Type].to
	return o
}
