package domain

// The commands that create, change and read a voucher.
const (
	Create Action = "create"
	Change Action = "change"
	View   Action = "view"
)

// The events that set a voucher's terms.
const (
	VoucherCreated EventType = "VoucherCreated"
	VoucherChanged EventType = "VoucherChanged"
)

func (s *Sale) create(c *Command) (Answer, []Event) {
	switch {
	case s.Version == 0:
		return Answer{Outcome: Done}, []Event{{Type: VoucherCreated, Actor: c.Actor, Terms: c.Terms}}
	case s.CreatedBy == c.ID:
		return Answer{Outcome: Done, DependsOn: 1}, nil
	case s.Original.Known() == c.Terms.Known():
		return Answer{Outcome: Unchanged, DependsOn: 1}, nil
	default:
		return Answer{Outcome: VoucherExists, DependsOn: 1}, nil
	}
}

func (s *Sale) change(c *Command, given *circumstances) (Answer, []Event) {
	version, repeated := s.Changes[c.ID]
	changesPrice := c.Terms.changesPrice(&s.Terms)
	endsVoid := s.VoidedBy != "" && c.Terms.VoidedBy == ""
	switch {
	case s.RefusalForShop(c.ShopID) != "":
		return Answer{Outcome: s.RefusalForShop(c.ShopID), DependsOn: s.TermsVersion}, nil
	case repeated:
		return Answer{Outcome: Done, DependsOn: version}, nil
	case c.TermsVersion != s.TermsVersion:
		return Answer{Outcome: VersionMismatch, DependsOn: s.TermsVersion}, nil
	case *c.Terms == s.Terms:
		return Answer{Outcome: Unchanged, DependsOn: s.TermsVersion}, nil
	case c.Terms.Stock != Unlimited && given.atLeast(UnitsSold, int64(c.Terms.Stock)+1):
		return Answer{Outcome: StockBelowSold, DependsOn: s.TakenVersion}, nil
	case changesPrice && given.atLeast(OrdersPlaced, 1):
		return Answer{Outcome: HasOrders, DependsOn: s.TakenVersion}, nil
	case endsVoid && given.atLeast(ordersUnpaid, 1): // A voided sale is paused, so the count can only fall.
		return Answer{Outcome: HasOrders, DependsOn: s.TermsVersion}, nil
	}
	if refusal, refused := s.refusalOfListChange(c.Terms, given); refused {
		return refusal, nil
	}
	return Answer{Outcome: Done}, []Event{{Type: VoucherChanged, Actor: c.Actor, Terms: c.Terms, Reason: c.Note}}
}

// applyTerms keeps what recognises a repeat of the event's command.
func (s *Sale) applyTerms(e *Event) {
	if e.Type == VoucherChanged {
		s.Changes[e.CommandID] = e.Version
		return
	}
	if e.After() > 0 { // A repair that does not open the history.
		return
	}
	s.Original, s.CreatedBy = *e.Terms, e.CommandID
	s.ByID, s.Buyers = map[ID]*Order{}, map[string]Buyer{}
	s.Keys, s.ByCode, s.Changes = map[BuyerKey]ID{}, map[Code]ID{}, map[ID]int64{}
}
