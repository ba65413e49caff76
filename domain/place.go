package domain

// Place is the command that orders one unit.
const Place Action = "place"

// VoucherOrdered is the event of a new order.
const VoucherOrdered EventType = "VoucherOrdered"

// Payment says how a voucher is paid for. It is empty for one whose orders wait for a payment.
type Payment string

// NoPayment makes a voucher free: each order is paid by the command that places it.
const NoPayment Payment = "none"

// Buyer counts the units that one user holds. A buyer reaches the limit only by ordering, so at
// the limit Latest is sure to hold a unit.
type Buyer struct {
	Held          int64
	Latest        ID
	LatestVersion int64
}

// BuyerKey is an idempotency key. Each buyer has a key space of their own.
type BuyerKey struct{ UserID, Key string }

// place is the rule that redisscripts/place.lua repeats. Change both together.
func (s *Sale) place(c *Command, given *circumstances) (Answer, []Event) {
	if order := s.ByID[c.ID]; order != nil {
		return answerAbout(order, Done), nil
	}
	if id, known := s.Keys[BuyerKey{c.UserID, c.Note}]; known {
		return answerAbout(s.ByID[id], Done), nil
	}
	if s.isAtLimit(c.UserID) {
		return s.refusalAtLimit(c.UserID), nil
	}
	if reason := s.PublicRefusal(); reason != "" {
		return Answer{Outcome: reason, DependsOn: s.TermsVersion}, nil
	}
	if !s.admits(c.Groups) {
		return Answer{Outcome: NotEligible, DependsOn: s.TermsVersion}, nil
	}
	if reason := s.closedReason(given); reason != "" {
		return Answer{Outcome: reason, DependsOn: s.TermsVersion}, nil
	}
	if s.isSoldOut(given) {
		return Answer{Outcome: SoldOut, DependsOn: max(s.TermsVersion, s.TakenVersion)}, nil
	}
	if given.atLeast(BuyersWaiting, 1) { // Free units go to those who wait.
		return Answer{Outcome: SoldOut, DependsOn: s.WaitingSince}, nil
	}
	return Answer{Outcome: Done}, s.orderEvents(c, given)
}

func (s *Sale) isAtLimit(userID string) bool {
	return s.PerUserLimit != Unlimited && s.Buyers[userID].Held >= int64(s.PerUserLimit)
}

func (s *Sale) refusalAtLimit(userID string) Answer {
	buyer := s.Buyers[userID]
	return Answer{Outcome: AlreadyOrdered, DependsOn: buyer.LatestVersion, Order: Order{ID: buyer.Latest}}
}

func (t *Terms) isSoldOut(given *circumstances) bool {
	return t.Stock != Unlimited && given.atLeast(UnitsSold, int64(t.Stock))
}

// orderEvents places an order, and pays it if the voucher is free.
func (s *Sale) orderEvents(c *Command, given *circumstances) []Event {
	event := Event{Type: VoucherOrdered, Actor: c.Actor, OrderID: c.ID, UserID: c.UserID, Price: s.Price(), IdempotencyKey: c.Note}
	if s.Payment == NoPayment { // place.lua leaves this case to Go.
		placed := Order{ID: c.ID, UserID: c.UserID, Status: Unpaid}
		payment := s.stepEvents(OrderPaid, &placed, &Command{Actor: BySystem, NewCode: c.NewCode})
		return append([]Event{event}, payment...)
	}
	if s.PayWithin != 0 {
		event.PayBy = given.now + Time(s.PayWithin)
	}
	return []Event{event}
}

// PublicRefusal is the refusal that every direct order gets whatever the time, or empty. A feature
// that closes a sale adds its case here, and needs no change to the gate's Lua.
func (v *Voucher) PublicRefusal() Outcome {
	switch {
	case v.withdrawnReason() != "":
		return v.withdrawnReason()
	case v.AwaitsDraw():
		return DrawOnly
	}
	return ""
}

// withdrawnReason says why the shop has taken the voucher off sale, if it has.
func (t *Terms) withdrawnReason() Outcome {
	switch {
	case t.Visibility == Hidden:
		return VoucherNotFound
	case t.Paused:
		return Paused
	}
	return ""
}

// closedReason says why the terms admit neither an order nor an entry now, if they do not.
func (t *Terms) closedReason(given *circumstances) Outcome {
	switch {
	case t.withdrawnReason() != "":
		return t.withdrawnReason()
	case !given.reached(t.BeginsAt):
		return NotStarted
	case t.hasEnded(given):
		return Ended
	}
	return ""
}

func (t *Terms) hasEnded(given *circumstances) bool {
	return t.SaleEnd() != 0 && given.reached(t.SaleEnd())
}

func (s *Sale) applyOrdered(e *Event) {
	order := new(Order)
	order.Apply(e)
	order.VoucherID = s.ID // A million orders share one string.
	s.ByID[order.ID] = order
	s.takeUnit(e)
	s.rememberKey(e)
}

func (s *Sale) takeUnit(e *Event) {
	s.TakenVersion = e.Version
	if s.PerUserLimit != Unlimited {
		s.Buyers[e.UserID] = Buyer{Held: s.Buyers[e.UserID].Held + 1, Latest: e.OrderID, LatestVersion: e.Version}
	}
}

func (s *Sale) rememberKey(e *Event) {
	if e.IdempotencyKey != "" {
		s.Keys[BuyerKey{e.UserID, e.IdempotencyKey}] = e.OrderID
	}
}
