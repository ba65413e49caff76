package domain

// Decide runs a command at the given time and applies its event, if it has one. It knows no rate
// limit, which is not part of a voucher's history.
func (s *Sale) Decide(voucherID string, c *Command, now Time) (Answer, *Event, error) {
	now = max(now, s.At)
	answer, event := s.judge(c, now)
	if event != nil {
		event.VoucherID, event.Version, event.At, event.CommandID = voucherID, s.Version+1, now, c.ID
		after := s.Tally
		if err := after.count(event); err != nil {
			return Answer{}, nil, err
		}
		event.Remaining = after.Remaining
		if err := s.Apply(event); err != nil {
			return Answer{}, nil, err
		}
		answer.DependsOn = event.Version
		if event.OrderID != 0 {
			answer.Order = *s.ByID[event.OrderID]
		}
	}
	answer.Now = now
	return answer, event, nil
}

// Permits says whether the rules would have given this event as the next. It is stricter than
// Apply, and is for audits: it also knows the window, the limit, the keys and pay_by.
func (s *Sale) Permits(e *Event) error {
	c := Command{
		ID: e.CommandID, OrderID: e.OrderID, UserID: e.UserID, Note: e.IdempotencyKey + e.Reference + e.Reason,
		Terms: e.Terms, TermsVersion: s.TermsVersion,
	}
	for action, eventType := range eventOf {
		if eventType == e.Type {
			c.Action = action
		}
	}
	if answer, event := s.judge(&c, e.At); event == nil || event.Type != e.Type {
		return broken(e, "the rules answer its command with %s", answer.Outcome)
	} else if event.PayBy != e.PayBy {
		return broken(e, "its pay_by is not the one that the terms give")
	}
	return nil
}

func (s *Sale) judge(c *Command, now Time) (Answer, *Event) {
	switch {
	case c.Action == Create:
		return s.judgeCreate(c)
	case s.Version == 0:
		return Answer{Outcome: VoucherNotFound}, nil
	case c.Action == View:
		return Answer{Outcome: Unchanged}, nil
	case c.Action == Change:
		return s.judgeChange(c)
	case c.Action == Place:
		return s.judgePlace(c, now)
	}
	order := s.ByID[c.OrderID]
	if order == nil || c.UserID != "" && c.UserID != order.UserID {
		return Answer{Outcome: OrderNotFound}, nil
	}
	if c.Action == ReadOrder {
		return about(order, Unchanged), nil
	}
	return judgeStep(order, c, now)
}

func (s *Sale) judgeCreate(c *Command) (Answer, *Event) {
	switch {
	case s.Version == 0:
		return Answer{Outcome: Done}, &Event{Type: VoucherCreated, Terms: c.Terms}
	case s.CreatedBy == c.ID:
		return Answer{Outcome: Done, DependsOn: 1}, nil
	case s.Original == *c.Terms:
		return Answer{Outcome: Unchanged, DependsOn: 1}, nil
	default:
		return Answer{Outcome: VoucherExists, DependsOn: 1}, nil
	}
}

func (s *Sale) judgeChange(c *Command) (Answer, *Event) {
	switch version, known := s.Changes[c.ID]; {
	case known:
		return Answer{Outcome: Done, DependsOn: version}, nil
	case c.TermsVersion != s.TermsVersion:
		return Answer{Outcome: VersionMismatch, DependsOn: s.TermsVersion}, nil
	case *c.Terms == s.Terms:
		return Answer{Outcome: Unchanged, DependsOn: s.TermsVersion}, nil
	case c.Terms.Stock != Unlimited && int64(c.Terms.Stock) < s.Sold():
		return Answer{Outcome: StockBelowSold, DependsOn: s.TakenVersion}, nil
	default:
		return Answer{Outcome: Done}, &Event{Type: VoucherChanged, Terms: c.Terms, Reason: c.Note}
	}
}

func (s *Sale) judgePlace(c *Command, now Time) (Answer, *Event) {
	if order := s.ByID[c.ID]; order != nil {
		return about(order, Done), nil
	}
	if id, known := s.Keys[BuyerKey{c.UserID, c.Note}]; known {
		return about(s.ByID[id], Done), nil
	}
	if s.atLimit(c.UserID) {
		buyer := s.Buyers[c.UserID]
		return Answer{Outcome: AlreadyOrdered, DependsOn: buyer.LatestVersion, Order: Order{ID: buyer.Latest}}, nil
	}
	if reason := s.closedReason(now); reason != "" {
		return Answer{Outcome: reason, DependsOn: s.TermsVersion}, nil
	}
	if s.Remaining == 0 {
		return Answer{Outcome: SoldOut, DependsOn: max(s.TermsVersion, s.TakenVersion)}, nil
	}
	event := &Event{Type: VoucherOrdered, OrderID: c.ID, UserID: c.UserID, IdempotencyKey: c.Note}
	if s.PayWithin != 0 {
		event.PayBy = now + Time(s.PayWithin)
	}
	return Answer{Outcome: Done}, event
}

var eventOf = map[Action]EventType{
	Create: VoucherCreated, Change: VoucherChanged, Place: VoucherOrdered,
	Pay: OrderPaid, Cancel: OrderCancelled, Expire: OrderExpired, Redeem: OrderRedeemed, Refund: OrderRefunded,
}

func judgeStep(order *Order, c *Command, now Time) (Answer, *Event) {
	event := &Event{Type: eventOf[c.Action], OrderID: order.ID, UserID: order.UserID, Reference: c.Note}
	from, to := event.Type.Transition()
	earlier := Step{}
	if c.Action == Pay {
		earlier = order.Payment
	} else if order.Status == to {
		earlier = order.Closing
	}
	overdue := order.Status == Unpaid && order.PayBy != 0 && now >= order.PayBy

	switch {
	case earlier.CommandID == c.ID:
		return about(order, Done), nil
	case c.Note != "" && earlier.Reference == c.Note, order.Status == to && c.Action != Redeem:
		return about(order, Unchanged), nil
	case overdue && c.Action != Expire:
		// "Expired" may be said only once it is in the log, so the late command records it.
		event.Type, event.Reference = OrderExpired, ""
		return Answer{Outcome: WrongStatus}, event
	case order.Status != from, c.Action == Expire && !overdue:
		return about(order, WrongStatus), nil
	default:
		return Answer{Outcome: Done}, event
	}
}

func about(order *Order, outcome Outcome) Answer {
	return Answer{Outcome: outcome, DependsOn: order.Version, Order: *order}
}
