// Package sales counts what happens to orders minute by minute, and groups minutes into the hours and
// days of a time zone. It does no I/O.
//
// Every zone in use is a whole number of minutes from UTC, so counts by the minute add up exactly in
// any of them.
package sales

import (
	"time"

	"voucherd/domain"
)

// Counts are the steps that orders have taken in some span of time.
type Counts struct {
	Ordered int64
	// Paid is before refunds.
	Paid     int64
	Refunded int64
	// Redeemed is the redemptions less the undos, and so can be negative.
	Redeemed int64
	// Undone tells a redemption that was undone at once from none at all.
	Undone int64
}

// Add adds other multiplied by times, which may be negative.
func (c *Counts) Add(other Counts, times int64) {
	c.Ordered += times * other.Ordered
	c.Paid += times * other.Paid
	c.Refunded += times * other.Refunded
	c.Redeemed += times * other.Redeemed
	c.Undone += times * other.Undone
}

// countsOf has what one event of each type adds. The other types add nothing.
var countsOf = map[domain.EventType]Counts{
	domain.VoucherOrdered:  {Ordered: 1},
	domain.OrderPaid:       {Paid: 1},
	domain.OrderRefunded:   {Refunded: 1},
	domain.OrderRedeemed:   {Redeemed: 1},
	domain.OrderUnredeemed: {Redeemed: -1, Undone: 1},
}

// Minute is what one voucher has sold in the UTC minute that begins at Start.
type Minute struct {
	Start domain.Time
	domain.Price
	Counts
}

// ByMinute has one voucher's counts, or changes to them, by the start of their minute. No entry is all zeros.
type ByMinute map[domain.Time]Counts

// AddStep counts an event at its own time. An OrderRestated is no step: remove the order as it was,
// and add it as it is.
func (m ByMinute) AddStep(event *domain.Event) { m.add(event.Type, event.At, 1) }

// AddOrder counts every step that an order has taken.
func (m ByMinute) AddOrder(order *domain.Order) { m.addOrder(order, 1) }

// RemoveOrder takes away what AddOrder adds.
func (m ByMinute) RemoveOrder(order *domain.Order) { m.addOrder(order, -1) }

func (m ByMinute) addOrder(order *domain.Order, times int64) {
	m.add(domain.VoucherOrdered, order.CreatedAt, times)
	m.add(domain.OrderPaid, order.Payment.At, times)
	m.add(domain.OrderRefunded, order.ClosedAt(domain.Refunded), times)
	m.add(domain.OrderRedeemed, order.ClosedAt(domain.Redeemed), times)
	for _, undo := range order.Undos.List() {
		m.add(domain.OrderRedeemed, undo.RedeemedAt, times)
		m.add(domain.OrderUnredeemed, undo.At, times)
	}
}

// add ignores a step without a time, which has not been taken.
func (m ByMinute) add(step domain.EventType, at domain.Time, times int64) {
	if at == 0 {
		return
	}
	start := domain.TimeOf(at.UTC().Truncate(time.Minute))
	counts := m[start]
	counts.Add(countsOf[step], times)
	if counts == (Counts{}) {
		delete(m, start)
	} else {
		m[start] = counts
	}
}
