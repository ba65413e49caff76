package domain

import "fmt"

// Tally is a voucher's history folded into counts. The zero value is a voucher that does not exist.
type Tally struct {
	// Mark and At describe the latest event.
	Mark
	At Time `json:"at"`
	// TermsVersion is the version of the event that set the current terms.
	TermsVersion int64 `json:"terms_version"`
	Remaining    Count `json:"remaining"`
	Unpaid       int64 `json:"unpaid"`
	Paid         int64 `json:"paid"`
	Redeemed     int64 `json:"redeemed"`
	Lapsed       int64 `json:"lapsed,omitempty"`
	// Orders counts all orders, also those that gave their unit back.
	Orders int64 `json:"orders"`

	// Waiting counts the entries that wait, or did when the sale ended.
	Waiting int64 `json:"waiting,omitempty"`
	// EntriesMade counts each time that somebody has entered.
	EntriesMade int64 `json:"entries_made,omitempty"`
	Draw        Draw  `json:"draw,omitzero"`
}

// Sold is the number of units that orders hold.
func (t *Tally) Sold() int64 { return t.Unpaid + t.Paid + t.Redeemed + t.Lapsed }

// Apply adds the next event. If the event does not follow, Apply returns an ErrBroken and changes
// nothing.
func (t *Tally) Apply(e *Event) error {
	switch {
	case e.Type.row() == &unknownType:
		return broken(e, "its type is unknown")
	case e.After() != t.Version:
		return broken(e, "version %d was due", t.Version+1)
	case t.Version == 0 && !e.mayOpenHistory(), t.Version > 0 && e.Type == VoucherCreated:
		return broken(e, "a history begins with %s, and has it once", VoucherCreated)
	case e.At < t.At && e.Type != VoucherRepaired:
		return broken(e, "its time %s is before that of its predecessor, %s", e.At, t.At)
	}
	next := *t
	if err := next.count(e); err != nil {
		return err
	}
	if e.Remaining != next.Remaining {
		return broken(e, "it says remaining %s where %s follows", e.Remaining, next.Remaining)
	}
	next.Mark, next.At = e.Mark(), e.At
	*t = next
	return nil
}

func (t *Tally) count(e *Event) error {
	if err := t.countList(e); err != nil {
		return err
	}
	limited := t.Remaining != Unlimited
	if e.Terms != nil {
		if t.Version > 0 && limited != (e.Terms.Kind == Flash) {
			return broken(e, "it changes the voucher's kind")
		}
		limited = e.Terms.Kind == Flash
		t.TermsVersion = e.Version
	}
	from, to := e.Transition()
	sold := t.Sold()
	t.add(from, -1)
	t.add(to, +1)
	if from == "" && to != "" {
		t.Orders++
	}
	switch {
	case t.Unpaid < 0 || t.Paid < 0 || t.Redeemed < 0 || t.Lapsed < 0:
		return broken(e, "there is no %s order", from)
	case !limited:
		t.Remaining = Unlimited
	case e.Terms != nil:
		t.Remaining = e.Terms.Stock - Count(sold)
	default:
		t.Remaining -= Count(t.Sold() - sold)
	}
	if limited && t.Remaining < 0 {
		return broken(e, "it leaves more units sold than there are")
	}
	return nil
}

func (t *Tally) countList(e *Event) error {
	if e.Draw != nil {
		return t.Draw.apply(e)
	}
	from, to := e.EntryTransition()
	if from == "" && to != "" {
		t.EntriesMade++
	}
	if to == Waiting {
		t.Waiting++
	}
	if from == Waiting {
		t.Waiting--
	}
	if t.Waiting < 0 {
		return broken(e, "nobody waits")
	}
	return nil
}

func (t *Tally) add(status Status, delta int64) {
	switch status { //nolint:exhaustive // Only the statuses that hold a unit are counted.
	case Unpaid:
		t.Unpaid += delta
	case Paid:
		t.Paid += delta
	case Redeemed:
		t.Redeemed += delta
	case Lapsed:
		t.Lapsed += delta
	}
}

func broken(e *Event, format string, args ...any) error {
	return Errorf(ErrBroken, "%s of voucher %s with version %d does not follow: %s",
		e.Type, e.VoucherID, e.Version, fmt.Sprintf(format, args...))
}

// Voucher is the terms and the counts at one version.
type Voucher struct {
	ID string
	Terms
	Tally
}

// Apply adds the next event, as [Tally.Apply] does, and keeps the terms.
func (v *Voucher) Apply(e *Event) error {
	if err := v.Tally.Apply(e); err != nil {
		return err
	}
	v.ID = e.VoucherID
	if e.Terms != nil {
		v.Terms = *e.Terms
	}
	return nil
}

// Status is hidden, paused, scheduled, ended, sold_out or open: the first that applies.
func (v *Voucher) Status(now Time) string {
	given := newCircumstances(now, nil)
	reason := v.closedReason(&given)
	switch {
	case reason == VoucherNotFound:
		return string(Hidden)
	case reason == NotStarted:
		return "scheduled"
	case reason != "":
		return string(reason)
	case v.Remaining == 0, v.Waiting > 0 && !v.AwaitsDraw():
		return string(SoldOut)
	default:
		return "open"
	}
}

// VoucherQuery selects vouchers, in the order of their ids. Empty fields select everything.
type VoucherQuery struct {
	ShopID string
	// IDs and Status may be several, separated by commas. Status is that at the time Now.
	IDs, Status string
	Now         Time
	// Text is looked for in the id and the title, in any case.
	Text string
	// OnlyListed leaves out the vouchers that are not public, except those of OwnShopID.
	OnlyListed bool
	OwnShopID  string
	// NewestFirst orders them by the time of their creation instead.
	NewestFirst bool
	// After continues a listing behind this id.
	After string
	Limit int
}
