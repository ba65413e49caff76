package domain

// Sale is a voucher's whole state: all that is needed to decide any command. The zero value is a
// voucher that does not exist. Change it through Apply only.
type Sale struct {
	History
	// Original and CreatedBy recognise a repeated creation.
	Original  Terms
	CreatedBy ID
	// TakenVersion is the version of the latest VoucherOrdered.
	TakenVersion int64

	ByID map[ID]*Order
	// Buyers holds those who have a unit. It stays empty when there is no limit to enforce.
	Buyers map[string]Buyer
	// Keys maps each idempotency key to its order.
	Keys map[BuyerKey]ID
	// Changes maps the command of each VoucherChanged to its version.
	Changes map[ID]int64
}

// Buyer counts the units that one user holds. A buyer reaches the limit only by ordering, so at
// the limit Latest is sure to hold a unit.
type Buyer struct {
	Held          int64
	Latest        ID
	LatestVersion int64
}

// BuyerKey is an idempotency key. Each buyer has a key space of their own.
type BuyerKey struct{ UserID, Key string }

// Apply adds the next event. Beyond what [Tally.Apply] checks, the order must be in the right
// status. On an ErrBroken nothing has changed. An order past the buyer's limit is applied: it has
// been acknowledged, and the sale can go on with it.
func (s *Sale) Apply(e *Event) error {
	if err := s.admit(e); err != nil {
		return err
	}
	if err := s.History.Apply(e); err != nil {
		return err
	}
	switch e.Type {
	case VoucherCreated:
		s.Original, s.CreatedBy = *e.Terms, e.CommandID
		s.ByID, s.Buyers = map[ID]*Order{}, map[string]Buyer{}
		s.Keys, s.Changes = map[BuyerKey]ID{}, map[ID]int64{}
	case VoucherChanged:
		s.Changes[e.CommandID] = e.Version
	case VoucherOrdered:
		s.place(e)
	default:
		s.step(e)
	}
	return nil
}

func (s *Sale) admit(e *Event) error {
	if e.Terms != nil {
		if s.Version > 0 && e.Terms.PerUserLimit != s.PerUserLimit {
			return broken(e, "it changes per_user_limit")
		}
		return nil
	}
	order := s.ByID[e.OrderID]
	switch from, _ := e.Type.Transition(); {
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

func (s *Sale) atLimit(userID string) bool {
	return s.PerUserLimit != Unlimited && s.Buyers[userID].Held >= int64(s.PerUserLimit)
}

func (s *Sale) place(e *Event) {
	order := new(Order)
	order.Apply(e)
	s.ByID[order.ID] = order
	s.TakenVersion = e.Version
	if s.PerUserLimit != Unlimited {
		s.Buyers[e.UserID] = Buyer{Held: s.Buyers[e.UserID].Held + 1, Latest: order.ID, LatestVersion: e.Version}
	}
	if e.IdempotencyKey != "" {
		s.Keys[BuyerKey{e.UserID, e.IdempotencyKey}] = order.ID
	}
}

func (s *Sale) step(e *Event) {
	order := s.ByID[e.OrderID]
	order.Apply(e)
	if order.Status.holdsUnit() || s.PerUserLimit == Unlimited {
		return
	}
	buyer := s.Buyers[e.UserID]
	if buyer.Held--; buyer.Held == 0 {
		delete(s.Buyers, e.UserID)
	} else {
		s.Buyers[e.UserID] = buyer
	}
}
