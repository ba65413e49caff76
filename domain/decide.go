package domain

// Decision is what the rules make of a command.
type Decision struct {
	Answer Answer
	Events []Event
	// Bounds are the ranges of time and counts in which the decision holds.
	Bounds Bounds
}

// Propose runs a command at the given time and applies its events. The sale may be partial: beside
// the terms and counts, it needs only the records that the command concerns. Propose knows no rate
// limit, which is not part of a voucher's history.
func (s *Sale) Propose(voucherID string, c *Command, now Time) (Decision, error) {
	given := newCircumstances(max(now, s.At), &s.Tally)
	answer, events := s.rule(c, &given)
	for i := range events {
		event := &events[i]
		event.VoucherID, event.At, event.CommandID = voucherID, given.now, c.ID
		if err := s.ApplyAsNext(event); err != nil {
			return Decision{}, err
		}
		answer.DependsOn = event.Version
		if event.OrderID != 0 {
			answer.Order = *s.ByID[event.OrderID]
		}
		if event.Ticket != "" {
			answer.Entry = new(*s.Entries[event.UserID])
		}
	}
	if answer.Entry != nil && answer.Entry.Status == Waiting && s.hasEnded(&given) {
		answer.Entry.Status, answer.DependsOn = Lost, max(answer.DependsOn, s.TermsVersion)
	}
	if answer.Order.Version > 0 {
		s.Complete(&answer.Order)
	}
	answer.Now = given.now
	return Decision{Answer: answer, Events: events, Bounds: given.bounds}, nil
}

// Decide is Propose for a caller that has the whole sale. It returns the command's first event.
func (s *Sale) Decide(voucherID string, c *Command, now Time) (Answer, *Event, error) {
	decision, err := s.Propose(voucherID, c, now)
	if len(decision.Events) == 0 {
		return decision.Answer, nil, err
	}
	return decision.Answer, &decision.Events[0], nil
}

// ApplyAsNext gives an event its version and remaining stock, and applies it.
func (s *Sale) ApplyAsNext(e *Event) error {
	e.Version = s.Version + 1
	if e.Repair != nil {
		e.Version = max(e.Version, e.Repair.PassesTo+1)
	}
	after := s.Tally
	if err := after.count(e); err != nil {
		return err
	}
	e.Remaining = after.Remaining
	return s.Apply(e)
}

// Permits says whether the rules would have given this event as the next. It is stricter than
// Apply, and is for audits: it also knows the window, the limit, the keys, pay_by, who is first in the
// list, and the tickets of a draw.
// A repair is an operator's decision, which no rule gives or forbids.
func (s *Sale) Permits(e *Event) error {
	if e.Type.row().action == "" {
		return nil
	}
	c := Command{
		Action: e.Type.row().action, ID: e.CommandID, Actor: e.Actor, OrderID: e.OrderID, UserID: e.UserID,
		Note: e.IdempotencyKey + e.Reference, NewCode: e.Code, Terms: e.Terms, TermsVersion: s.TermsVersion,
		NewTicket: e.Ticket, Draw: e.Draw,
	}
	if e.Type == VoucherOrdered && e.Ticket != "" {
		c.Action = Serve
	}
	given := newCircumstances(e.At, &s.Tally)
	answer, events := s.rule(&c, &given)
	switch {
	case c.Action == Serve && answer.Outcome == WrongStatus:
		return broken(e, "buyer %q is not the first who waits", e.UserID)
	case len(events) == 0 || events[0].Type != e.Type:
		return broken(e, "the rules answer its command with %s", answer.Outcome)
	case events[0].PayBy != e.PayBy || events[0].UseBy != e.UseBy:
		return broken(e, "its pay_by or use_by is not the one that the terms give")
	case e.Price != (Price{}) && e.Price != events[0].Price:
		return broken(e, "its shop_id, amount or currency is not the voucher's")
	case events[0].Ticket != e.Ticket || events[0].InDraw != e.InDraw:
		return broken(e, "its ticket or in_draw is not the one that the rules give")
	case e.Type == DrawClosed && *e.Draw != *s.ClosingOfDraw():
		return broken(e, "its entries or entries_digest are not those of the tickets in the draw")
	}
	return nil
}

// rule picks the command's rule. A rule changes nothing: it returns the answer and any events.
func (s *Sale) rule(c *Command, given *circumstances) (Answer, []Event) {
	switch {
	case c.Action == Create:
		return s.create(c)
	case s.Version == 0:
		return Answer{Outcome: VoucherNotFound}, nil
	case c.Action == View:
		return Answer{Outcome: Unchanged}, nil
	case c.Action == Change:
		return s.change(c, given)
	case c.Action == Place:
		return s.place(c, given)
	case c.Action == Enter:
		return s.enter(c, given)
	case c.Action == ReadEntry, c.Action == Leave:
		return s.readOrLeave(c, given)
	case c.Action == Serve:
		return s.serve(c, given)
	case c.Action == CloseDraw:
		return s.closeDraw(c, given)
	case c.Action == HoldDraw:
		return s.holdDraw(c)
	default:
		return s.readOrStep(c, given)
	}
}

func answerAbout(order *Order, outcome Outcome) Answer {
	return Answer{Outcome: outcome, DependsOn: order.Version, Order: *order}
}
