package logfile

import (
	"hash/maphash"

	"voucherd/domain"
)

var hashSeed = maphash.MakeSeed()

// compactSale refuses the events that would halt a voucher, as [domain.Sale] does, in a fraction of
// its memory: all vouchers of a log or a file are folded at once.
type compactSale struct {
	domain.History
	// orders has a hash of each order's buyer and status.
	orders map[domain.ID]uint64
}

func newCompactSale() *compactSale { return &compactSale{orders: map[domain.ID]uint64{}} }

func hashOrder(userID string, status domain.Status) uint64 {
	return maphash.Comparable(hashSeed, [2]string{userID, string(status)})
}

func (s *compactSale) Apply(e *domain.Event) error {
	next := s.Voucher
	if err := next.Apply(e); err != nil {
		return err
	}
	from, to := e.Transition()
	hash, exists := s.orders[e.OrderID]
	switch {
	case s.Version > 0 && next.PerUserLimit != s.PerUserLimit:
		return domain.Errorf(domain.ErrBroken, "version %d of voucher %s changes per_user_limit", e.Version, e.VoucherID)
	case from == "" && to != "" && exists:
		return domain.Errorf(domain.ErrBroken, "order %s of voucher %s exists already", e.OrderID, e.VoucherID)
	case from != "" && hash != hashOrder(e.UserID, from):
		return domain.Errorf(domain.ErrBroken, "buyer %q has no %s order %s of voucher %s", e.UserID, from, e.OrderID, e.VoucherID)
	case to != "":
		s.orders[e.OrderID] = hashOrder(e.UserID, to)
	}
	return s.History.Apply(e)
}
