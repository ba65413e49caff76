package domain

// Sale is a voucher's whole state: all that is needed to decide any command. The zero value is a
// voucher that does not exist. Change it through Apply only.
type Sale struct {
	History
	// Original and CreatedBy recognise a repeated creation.
	Original  Terms
	CreatedBy ID
	// TakenVersion is the version of the latest event that took a unit.
	TakenVersion int64

	ByID map[ID]*Order
	// Buyers holds those who have a unit. It stays empty when there is no limit to enforce.
	Buyers map[string]Buyer
	// Keys maps each idempotency key to its order.
	Keys map[BuyerKey]ID
	// ByCode maps each code to its order.
	ByCode map[Code]ID
	// Changes maps the command of each VoucherChanged to its version.
	Changes map[ID]int64

	List
}

// Apply adds the next event. Beyond what [Tally.Apply] checks, the order or entry must be in the
// right status. On an ErrBroken nothing has changed. An order past the buyer's limit is applied: it has
// been acknowledged, and the sale can go on with it.
func (s *Sale) Apply(e *Event) error {
	if err := s.checkFollows(e); err != nil {
		return err
	}
	if err := s.History.Apply(e); err != nil {
		return err
	}
	switch {
	case e.Terms != nil:
		s.applyTerms(e)
	case e.Type == VoucherOrdered:
		s.applyOrdered(e)
	case e.Type == OrderRestated:
		s.applyRestated(e)
	case e.Draw != nil:
		s.applyDraw(&s.Draw)
	case e.OrderID != 0:
		s.applyStep(e)
	}
	if e.Ticket != "" {
		s.applyToEntry(e)
	}
	return nil
}

func (s *Sale) checkFollows(e *Event) error {
	if e.Terms != nil {
		if s.Version > 0 && e.Terms.PerUserLimit != s.PerUserLimit {
			return broken(e, "it changes per_user_limit")
		}
		return nil
	}
	if e.Ticket != "" {
		if err := s.checkEntryFollows(e); err != nil {
			return err
		}
	}
	order := s.ByID[e.OrderID]
	from, _ := e.Transition()
	switch {
	case from == "" && order != nil:
		return broken(e, "order %s exists already", e.OrderID)
	case from == "":
		return nil
	case order == nil || order.UserID != e.UserID:
		return broken(e, "buyer %q has no order %s", e.UserID, e.OrderID)
	case order.Status != from:
		return broken(e, "order %s is %s", e.OrderID, order.Status)
	}
	return nil
}
