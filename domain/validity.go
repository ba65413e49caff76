package domain

import "cmp"

// Lapse is the command that ends a paid order which was not used in time.
const Lapse Action = "lapse"

// OrderLapsed is the event of a lapse.
const OrderLapsed EventType = "OrderLapsed"

// Lapsed is the status after a lapse. The order keeps its unit until it is refunded.
const Lapsed Status = "lapsed"

const minValidFor, maxValidFor Duration = second, 3660 * 24 * 3600 * second

var errValidFor = Errorf(ErrInvalid, "valid_for must be from 1s to 3660d")

// earlierOf returns the earlier of two times, where zero means "never".
func earlierOf(a, b Time) Time {
	if a == 0 || b == 0 {
		return cmp.Or(a, b)
	}
	return min(a, b)
}

// SaleEnd is ends_at, or use_by if that is earlier: nothing is sold that could never be used. It is
// zero for a sale without an end.
func (t *Terms) SaleEnd() Time { return earlierOf(t.EndsAt, t.UseBy) }

// ValidUntil returns the part of an order's deadline that no change of terms can move: the end of valid_for, or
// the use_by at which it has lapsed. It is zero if there is neither.
func (t *Terms) ValidUntil(o *Order) Time {
	switch {
	case o.LapsedAt != 0:
		return o.UseBy
	case o.Payment.At == 0 || t.ValidFor == 0:
		return 0
	default:
		return o.Payment.At + Time(t.ValidFor)
	}
}

// UseByOf is the time from which an order cannot be redeemed, or zero.
func (t *Terms) UseByOf(o *Order) Time {
	if o.LapsedAt != 0 || o.Payment.At == 0 {
		return t.ValidUntil(o)
	}
	return earlierOf(t.ValidUntil(o), t.UseBy)
}

// isPastUse says that a paid order is due to lapse.
func (t *Terms) isPastUse(o *Order, given *circumstances) bool {
	useBy := t.UseByOf(o)
	return o.Status == Paid && useBy != 0 && given.reached(useBy)
}

func (s *Sale) lapse(order *Order) []Event {
	events := s.stepEvents(OrderLapsed, order, &Command{Actor: BySystem})
	events[0].UseBy = s.UseByOf(order)
	return events
}

// WhyNotRedeemable is empty for an order that a till could redeem now. Otherwise it is
// not_valid_yet, or the status that the order has or is due to have.
func (t *Terms) WhyNotRedeemable(o *Order, now Time) string {
	given := newCircumstances(now, nil)
	switch {
	case o.Status != Paid:
		return string(o.Status)
	case t.isPastUse(o, &given):
		return string(Lapsed)
	case !given.reached(t.UseFrom):
		return string(NotValidYet)
	}
	return ""
}

func (t *Terms) checkValidityLimits() error {
	switch {
	case t.UseBy != 0 && t.UseBy <= t.UseFrom:
		return Errorf(ErrInvalid, "use_by (%s) must be after use_from (%s)", t.UseBy, t.UseFrom)
	case t.UseBy != 0 && t.UseBy <= t.BeginsAt:
		return Errorf(ErrInvalid, "use_by (%s) must be after the sale opens, at begins_at (%s)", t.UseBy, t.BeginsAt)
	case t.ValidFor != 0 && (t.ValidFor < minValidFor || t.ValidFor > maxValidFor):
		return errValidFor
	}
	return nil
}

// checkUseByMove refuses an earlier use_by, since buyers have been promised the current one.
func checkUseByMove(from, to Time) error {
	switch {
	case earlierOf(from, to) == from:
		return nil
	case from == 0:
		return Errorf(ErrInvalid, "use_by can only be moved later, and this voucher has none")
	default:
		return Errorf(ErrInvalid, "use_by can only be moved later than %s", from)
	}
}
