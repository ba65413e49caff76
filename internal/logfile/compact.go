package logfile

import (
	"hash/maphash"
	"slices"

	"voucherd/domain"
)

var statuses = domain.Statuses()

// compactSale refuses the same events as a [domain.Sale], in a fraction of its memory. It keeps orders and
// entries in compact tables. Before each event it "lends" the embedded Sale the few records that the event
// concerns, and afterwards it "keeps" what has changed.
type compactSale struct {
	domain.Sale
	orders table[domain.ID, compactOrder]
	// entries has each buyer's latest, unless the sale is audited.
	entries table[string, compactEntry]

	// audited also refuses an event that the rules would not have given. Only that needs the tables below.
	audited bool
	held    table[string, int64]
	keys    table[domain.BuyerKey, struct{}]
	// redemptions has a hash of the reference of each order's latest redemption.
	redemptions table[domain.ID, uint32]
	undone      table[redemption, struct{}]
}

type redemption struct {
	orderID   domain.ID
	reference string
}

// compactOrder is what decides whether an order may take a step.
type compactOrder struct {
	// payByOrPaidAt is pay_by while the order is unpaid, and afterwards the time of its payment.
	payByOrPaidAt domain.Time
	buyerHash     uint32
	status        uint8
}

func newCompactSale() *compactSale {
	return &compactSale{orders: table[domain.ID, compactOrder]{}, entries: table[string, compactEntry]{}}
}

func newAuditedSale() *compactSale {
	s := newCompactSale()
	s.audited, s.held, s.keys = true, table[string, int64]{}, table[domain.BuyerKey, struct{}]{}
	s.redemptions, s.undone = table[domain.ID, uint32]{}, table[redemption, struct{}]{}
	return s
}

func hashText(text string) uint32 { return uint32(maphash.String(hashSeed, text)) }

func (s *compactSale) Apply(e *domain.Event) error {
	if e.After() != s.Version { // The sale would name a consequence first, such as a missing order.
		return domain.Errorf(domain.ErrBroken, "version %d of voucher %s does not follow: version %d was due", e.Version, e.VoucherID, s.Version+1)
	}
	s.lendRecords(e)
	s.lendEntry(e)
	if s.audited {
		if err := s.Permits(e); err != nil {
			return err
		}
		if err := auditRandomness(&s.Voucher, e); err != nil {
			return err
		}
	}
	if err := s.Sale.Apply(e); err != nil {
		return err
	}
	s.keepRecords(e)
	s.keepEntry(e)
	return nil
}

func (s *compactSale) lendRecords(e *domain.Event) {
	clear(s.ByID)
	clear(s.Buyers)
	clear(s.Keys)
	clear(s.ByCode)
	s.lendOrder(e.OrderID, e.UserID)
	if !s.audited {
		return
	}
	if (e.Type == domain.VoucherOrdered || e.Type == domain.EntryLost) && e.CommandID != e.OrderID {
		s.lendOrder(e.CommandID, e.UserID)
	}
	if order := s.ByID[e.OrderID]; order != nil {
		s.lendRedemptions(order, e.Reference)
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
	order := &domain.Order{ID: id, Status: statuses[kept.status]}
	if order.Status == domain.Unpaid {
		order.PayBy = kept.payByOrPaidAt
	} else {
		order.Payment.At = kept.payByOrPaidAt
	}
	if kept.buyerHash == hashText(userID) {
		order.UserID = userID
	}
	s.ByID[id] = order
}

// lendRedemptions fills in just enough of an order for the rules to tell whether the reference is that of
// its current redemption, or of an undone one.
func (s *compactSale) lendRedemptions(order *domain.Order, reference string) {
	if order.Status == domain.Redeemed {
		order.Closing.Reference = reference
		if hash, _ := s.redemptions.get(order.ID); hash != hashText(reference) {
			order.Closing.Reference = "not " + reference
		}
	}
	if _, wasUndone := s.undone.get(redemption{order.ID, reference}); wasUndone {
		order.Undos = domain.UndosOf([]domain.Undo{{Reference: reference}})
	}
}

func (s *compactSale) keepRecords(e *domain.Event) {
	order := s.ByID[e.OrderID]
	if order == nil {
		return
	}
	kept := compactOrder{payByOrPaidAt: order.Payment.At, buyerHash: hashText(order.UserID), status: uint8(slices.Index(statuses, order.Status))}
	if order.Status == domain.Unpaid {
		kept.payByOrPaidAt = order.PayBy
	}
	s.orders.set(order.ID, kept)
	if !s.audited {
		return
	}
	if s.PerUserLimit != domain.Unlimited {
		s.held.set(e.UserID, s.Buyers[e.UserID].Held)
	}
	for key := range s.Keys {
		s.keys.set(key, struct{}{})
	}
	if order.Status == domain.Redeemed {
		s.redemptions.set(order.ID, hashText(order.Closing.Reference))
	}
	for _, undo := range order.Undos.List() {
		s.undone.set(redemption{order.ID, undo.Reference}, struct{}{})
	}
}
