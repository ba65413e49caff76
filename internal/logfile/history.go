package logfile

import (
	"hash/maphash"

	"voucherd/domain"
)

var standingSeed = maphash.MakeSeed()

// history refuses the events that would halt a voucher, as [domain.Sale] does, in a fraction of its
// memory: a file's vouchers are all folded at once.
type history struct {
	domain.History
	// standings has a hash of each order's buyer and status.
	standings map[domain.ID]uint64
}

func standing(userID string, status domain.Status) uint64 {
	return maphash.Comparable(standingSeed, [2]string{userID, string(status)})
}

func (h *history) apply(e *domain.Event) error {
	next := h.Voucher
	if err := next.Apply(e); err != nil {
		return err
	}
	from, to := e.Type.Transition()
	stands, exists := h.standings[e.OrderID]
	switch {
	case h.Version > 0 && next.PerUserLimit != h.PerUserLimit:
		return domain.Errorf(domain.ErrBroken, "version %d of voucher %s changes per_user_limit", e.Version, e.VoucherID)
	case e.Type == domain.VoucherOrdered && exists:
		return domain.Errorf(domain.ErrBroken, "order %s of voucher %s exists already", e.OrderID, e.VoucherID)
	case from != "" && stands != standing(e.UserID, from):
		return domain.Errorf(domain.ErrBroken, "buyer %q has no %s order %s of voucher %s", e.UserID, from, e.OrderID, e.VoucherID)
	case to != "":
		h.standings[e.OrderID] = standing(e.UserID, to)
	}
	return h.Apply(e)
}

// histories folds every voucher of a log or a file.
type histories map[string]*history

func (h histories) of(voucherID string) *history {
	if h[voucherID] == nil {
		h[voucherID] = &history{standings: map[domain.ID]uint64{}}
	}
	return h[voucherID]
}
