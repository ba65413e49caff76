package domain

// The commands that read an order, or move it one step.
const (
	ReadOrder Action = "read"
	Pay       Action = "pay"
	Cancel    Action = "cancel"
	Expire    Action = "expire"
	Redeem    Action = "redeem"
	Refund    Action = "refund"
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

// HoldsUnit says whether an order in this status takes a unit of the stock, and counts against its
// buyer's limit.
func (s Status) HoldsUnit() bool { return s == Unpaid || s == Paid || s == Redeemed }

func (s *Sale) readOrStep(c *Command, given *circumstances) (Answer, []Event) {
	order := s.ByID[c.OrderID]
	switch {
	case order == nil, c.UserID != "" && c.UserID != order.UserID:
		return Answer{Outcome: OrderNotFound}, nil
	case c.Action == ReadOrder:
		return answerAbout(order, Unchanged), nil
	default:
		return step(order, c, given)
	}
}

func step(order *Order, c *Command, given *circumstances) (Answer, []Event) {
	wanted := c.Action.eventType()
	earlier := order.stepTo(wanted.to)
	sameReference := c.Note != "" && earlier.Reference == c.Note
	// A second redemption is no harmless repeat: a till would hand over the goods twice.
	harmlessRepeat := order.Status == wanted.to && c.Action != Redeem
	overdue := order.Status == Unpaid && order.PayBy != 0 && given.reached(order.PayBy)

	event := Event{Type: wanted.name, OrderID: order.ID, UserID: order.UserID, Reference: c.Note}
	switch {
	case earlier.CommandID == c.ID:
		return answerAbout(order, Done), nil
	case sameReference, harmlessRepeat:
		return answerAbout(order, Unchanged), nil
	case overdue && c.Action != Expire:
		// "Expired" may be said only once it is in the log, so the late command records it.
		event.Type, event.Reference = OrderExpired, ""
		return Answer{Outcome: WrongStatus}, []Event{event}
	case order.Status != wanted.from, c.Action == Expire && !overdue:
		return answerAbout(order, WrongStatus), nil
	default:
		return Answer{Outcome: Done}, []Event{event}
	}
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
