package domain

// The commands that read an order, or move it one step. redemption.go and validity.go have more.
const (
	ReadOrder Action = "read"
	Pay       Action = "pay"
	Cancel    Action = "cancel"
	Expire    Action = "expire"
	Redeem    Action = "redeem"
	Refund    Action = "refund"
	// Void cancels an unpaid order if its sale has been voided.
	Void Action = "void"
)

// The events of the steps.
const (
	OrderPaid      EventType = "OrderPaid"
	OrderCancelled EventType = "OrderCancelled"
	OrderExpired   EventType = "OrderExpired"
	OrderRedeemed  EventType = "OrderRedeemed"
	OrderRefunded  EventType = "OrderRefunded"
)

// Status is where an order stands.
type Status string

// The statuses of an order.
const (
	Unpaid    Status = "unpaid"
	Paid      Status = "paid"
	Redeemed  Status = "redeemed"
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
	Refunded  Status = "refunded"
)

// voidReference is the reference of each cancellation in a voided sale.
const voidReference = "void"

// HoldsUnit says whether an order in this status takes a unit of the stock, and counts against its
// buyer's limit.
func (s Status) HoldsUnit() bool { return s == Unpaid || s == Paid || s == Redeemed || s == Lapsed }

func (s *Sale) readOrStep(c *Command, given *circumstances) (Answer, []Event) {
	order := s.orderOf(c)
	isOutsider := c.UserID != "" || s.RefusalForShop(c.ShopID) != ""
	switch {
	case order == nil && isOutsider && s.Visibility == Hidden:
		return Answer{Outcome: VoucherNotFound}, nil
	case order == nil:
		return Answer{Outcome: OrderNotFound}, nil
	case c.Action == ReadOrder:
		return answerAbout(order, Unchanged), nil
	case c.Action == Unredeem:
		return s.unredeem(order, c, given)
	default:
		return s.step(order, c, given)
	}
}

// orderOf returns the order that a command names, or nil if there is none that its caller may see.
func (s *Sale) orderOf(c *Command) *Order {
	order := s.ByID[c.OrderID]
	if c.OrderID == 0 {
		order = s.ByID[s.ByCode[c.ShownCode]]
	}
	switch {
	case order == nil, s.RefusalForShop(c.ShopID) != "":
		return nil
	case c.UserID != "" && c.UserID != order.UserID, c.ShownCode != "" && c.ShownCode != order.Code:
		return nil
	}
	return order
}

func (s *Sale) step(order *Order, c *Command, given *circumstances) (Answer, []Event) {
	wanted := c.Action.eventType()
	earlier := order.stepTo(wanted.to)
	if earlier.CommandID == c.ID {
		return answerAbout(order, Done), nil
	}
	// "Expired" or "cancelled" may be said only once it is in the log, so a late command records it.
	if ending := s.dueEnding(order, given); ending != nil {
		if ending[0].Type == wanted.name {
			return Answer{Outcome: Done}, ending
		}
		return Answer{Outcome: WrongStatus}, ending
	}
	sameReference := c.Note != "" && earlier.Reference == c.Note
	namesOtherPayment := c.PaymentReference != "" && order.Payment.At != 0 && c.PaymentReference != order.Payment.Reference
	switch {
	case c.Action == Redeem:
		return s.redeem(order, c, given)
	case namesOtherPayment:
		return answerAbout(order, OtherPayment), nil
	case sameReference, order.Status == wanted.to:
		return answerAbout(order, Unchanged), nil
	case c.Action == Lapse && s.isPastUse(order, given):
		return Answer{Outcome: Done}, s.lapse(order)
	case c.Action == Expire, c.Action == Lapse, c.Action == Void: // It is not due.
		return answerAbout(order, WrongStatus), nil
	case order.Status == wanted.from, c.Action == Refund && order.Status == Lapsed:
		return Answer{Outcome: Done}, s.stepEvents(wanted.name, order, c)
	default:
		return answerAbout(order, WrongStatus), nil
	}
}

// dueEnding returns the expiry or cancellation that is due for an unpaid order, or nil. It takes precedence over
// any step.
func (s *Sale) dueEnding(order *Order, given *circumstances) []Event {
	lastChance := earlierOf(order.PayBy, s.UseBy) // Nobody should pay for what can no longer be used.
	switch {
	case order.Status != Unpaid:
		return nil
	case lastChance != 0 && given.reached(lastChance):
		return s.stepEvents(OrderExpired, order, &Command{Actor: BySystem})
	case s.VoidedBy != "":
		return s.stepEvents(OrderCancelled, order, &Command{Actor: s.VoidedBy, Note: voidReference})
	}
	return nil
}

// stepEvents returns the one event of a step.
func (s *Sale) stepEvents(step EventType, order *Order, c *Command) []Event {
	event := Event{Type: step, Actor: c.Actor, OrderID: order.ID, UserID: order.UserID, Price: s.Price(), Reference: c.Note}
	if from, _ := step.Transition(); from != order.Status {
		event.Was = order.Status
	}
	if step == OrderPaid && s.Codes == GeneratedCodes {
		event.Code = c.NewCode
	}
	return []Event{event}
}

// stepTo returns the step that led to a status, or the zero Step if the order has not taken it.
func (o *Order) stepTo(status Status) Step {
	if status == Paid {
		return o.Payment
	}
	if status == o.Status {
		return o.Closing
	}
	return Step{}
}

func (s *Sale) applyStep(e *Event) {
	order := s.ByID[e.OrderID]
	order.Apply(e)
	if e.Type == OrderPaid {
		s.rememberCode(order)
	}
	if !order.Status.HoldsUnit() {
		s.releaseUnit(e.UserID)
	}
}

func (s *Sale) releaseUnit(userID string) {
	if s.PerUserLimit == Unlimited {
		return
	}
	buyer := s.Buyers[userID]
	buyer.Held--
	if buyer.Held == 0 {
		delete(s.Buyers, userID)
	} else {
		s.Buyers[userID] = buyer
	}
}
