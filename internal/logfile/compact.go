package logfile

import (
	"hash/maphash"
	"slices"

	"voucherd/domain"
)

var statuses = domain.Statuses()

// compactSale refuses the events that a [domain.Sale] does, in a fraction of its memory. It keeps the
// records in tables, and lends the sale only those that the next event concerns.
type compactSale struct {
	domain.Sale
	orders table[domain.ID, compactOrder]

	// audited also refuses an event that the rules would not have given. Only they need held and keys.
	audited bool
	held    table[string, int64]
	keys    table[domain.BuyerKey, struct{}]
}

// compactOrder is what decides whether an order may take a step.
type compactOrder struct {
	payBy     domain.Time
	buyerHash uint32
	status    uint8
}

func newCompactSale() *compactSale {
	return &compactSale{orders: table[domain.ID, compactOrder]{}}
}

func newAuditedSale() *compactSale {
	s := newCompactSale()
	s.audited, s.held, s.keys = true, table[string, int64]{}, table[domain.BuyerKey, struct{}]{}
	return s
}

func hashBuyer(userID string) uint32 { return uint32(maphash.String(hashSeed, userID)) }

func (s *compactSale) Apply(e *domain.Event) error {
	if e.After() != s.Version { // The sale would name a consequence first, such as a missing order.
		return domain.Errorf(domain.ErrBroken, "version %d of voucher %s does not follow: version %d was due", e.Version, e.VoucherID, s.Version+1)
	}
	s.lendRecords(e)
	if s.audited {
		if err := s.Permits(e); err != nil {
			return err
		}
	}
	if err := s.Sale.Apply(e); err != nil {
		return err
	}
	s.keepRecords(e)
	return nil
}

func (s *compactSale) lendRecords(e *domain.Event) {
	clear(s.ByID)
	clear(s.Buyers)
	clear(s.Keys)
	s.lendOrder(e.OrderID, e.UserID)
	if !s.audited {
		return
	}
	if e.Type == domain.VoucherOrdered && e.CommandID != e.OrderID {
		s.lendOrder(e.CommandID, e.UserID)
	}
	if held, found := s.held.get(e.UserID); found {
		s.Buyers[e.UserID] = domain.Buyer{Held: held}
	}
	key := domain.BuyerKey{UserID: e.UserID, Key: e.IdempotencyKey}
	if _, used := s.keys.get(key); used {
		const someOrder domain.ID = -1 // Which order has used the key makes no difference.
		s.Keys[key], s.ByID[someOrder] = someOrder, &domain.Order{}
	}
}

func (s *compactSale) lendOrder(id domain.ID, userID string) {
	kept, found := s.orders.get(id)
	if !found {
		return
	}
	order := &domain.Order{ID: id, Status: statuses[kept.status], PayBy: kept.payBy}
	if kept.buyerHash == hashBuyer(userID) {
		order.UserID = userID
	}
	s.ByID[id] = order
}

func (s *compactSale) keepRecords(e *domain.Event) {
	order := s.ByID[e.OrderID]
	if order == nil {
		return
	}
	status := uint8(slices.Index(statuses, order.Status))
	s.orders.set(order.ID, compactOrder{payBy: order.PayBy, buyerHash: hashBuyer(order.UserID), status: status})
	if !s.audited {
		return
	}
	if s.PerUserLimit != domain.Unlimited {
		s.held.set(e.UserID, s.Buyers[e.UserID].Held)
	}
	for key := range s.Keys {
		s.keys.set(key, struct{}{})
	}
}
