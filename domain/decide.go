package domain

// Decision is what the rules make of a command.
type Decision struct {
	Answer Answer
	Events []Event
	// Bounds say how far the decision holds.
	Bounds Bounds
}

// Bounds are the times and the numbers of units sold, ends included, at which the same terms and
// records give the same decision. They let a decision be written while other orders are placed.
type Bounds struct {
	Earliest, Latest    Time
	LeastSold, MostSold int64
	// BeforeFirstOrder says that any order ends them, even one that has given its unit back.
	BeforeFirstOrder bool
	// WhileUnpaid says that they end once no order is unpaid.
	WhileUnpaid bool
}

// circumstances are the clock and the units sold. A rule only asks questions about them, and each
// question narrows the bounds to where its answer stays the same.
type circumstances struct {
	now    Time
	sold   int64
	bounds Bounds
}

func newCircumstances(now Time, sold int64) circumstances {
	return circumstances{now: now, sold: sold, bounds: Bounds{Latest: lastTime, MostSold: maxExact}}
}

func (c *circumstances) reached(moment Time) bool {
	if c.now >= moment {
		c.bounds.Earliest = max(c.bounds.Earliest, moment)
		return true
	}
	c.bounds.Latest = min(c.bounds.Latest, moment-1)
	return false
}

func (c *circumstances) soldAtLeast(units int64) bool {
	if c.sold >= units {
		c.bounds.LeastSold = max(c.bounds.LeastSold, units)
		return true
	}
	c.bounds.MostSold = min(c.bounds.MostSold, units-1)
	return false
}

// Propose runs a command at the given time and applies its events. The sale may be partial: beside
// the terms and counts, it needs only the records that the command concerns. Propose knows no rate
// limit, which is not part of a voucher's history.
func (s *Sale) Propose(voucherID string, c *Command, now Time) (Decision, error) {
	given := newCircumstances(max(now, s.At), s.Sold())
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
// Apply, and is for audits: it also knows the window, the limit, the keys and pay_by.
// A repair is an operator's decision, which no rule gives or forbids.
func (s *Sale) Permits(e *Event) error {
	if e.Repair != nil || e.Restatement != nil {
		return nil
	}
	c := Command{
		Action: e.Type.row().action, ID: e.CommandID, Actor: e.Actor, OrderID: e.OrderID, UserID: e.UserID,
		Note: e.IdempotencyKey + e.Reference, NewCode: e.Code, Terms: e.Terms, TermsVersion: s.TermsVersion,
	}
	given := newCircumstances(e.At, s.Sold())
	answer, events := s.rule(&c, &given)
	switch {
	case len(events) == 0 || events[0].Type != e.Type:
		return broken(e, "the rules answer its command with %s", answer.Outcome)
	case events[0].PayBy != e.PayBy || events[0].UseBy != e.UseBy:
		return broken(e, "its pay_by or use_by is not the one that the terms give")
	case e.Price != (Price{}) && e.Price != events[0].Price:
		return broken(e, "its shop_id, amount or currency is not the voucher's")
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
	default:
		return s.readOrStep(c, given)
	}
}

func answerAbout(order *Order, outcome Outcome) Answer {
	return Answer{Outcome: outcome, DependsOn: order.Version, Order: *order}
}
