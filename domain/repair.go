package domain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The events of a repair. No command gives them: `voucherd reconcile` writes them after a loss.
const (
	// VoucherRepaired is the only event that may skip versions, set the time back, or open a history
	// without a creation.
	VoucherRepaired EventType = "VoucherRepaired"
	// OrderRestated gives an order the state that a lost event had given it.
	OrderRestated EventType = "OrderRestated"
	// EntryRestated and DrawRestated do the same for an entry and for the draw. An entry that waits outside
	// the draw goes to the end of the list.
	EntryRestated EventType = "EntryRestated"
	DrawRestated  EventType = "DrawRestated"
)

// Repair is the body of a VoucherRepaired. The JSON names are part of the stored event format.
type Repair struct {
	// PassesFrom and PassesTo are the first and the last version that no longer count. Both are zero
	// if the repair skips none.
	PassesFrom int64 `json:"passes_from,omitempty"`
	PassesTo   int64 `json:"passes_to,omitempty"`
	// FollowedBy is the number of further events that belong to the repair, and have its command id.
	FollowedBy int64 `json:"followed_by"`
}

// Restatement is the body of an OrderRestated, with the times that the order's steps really had.
type Restatement struct {
	// Was is the order's status before this event, or empty if the history lacked the order.
	Was              Status `json:"was,omitempty"`
	Status           Status `json:"status"`
	CreatedAt        Time   `json:"created_at"`
	PaidAt           Time   `json:"paid_at,omitempty"`
	PaymentReference string `json:"payment_reference,omitempty"`
	ClosedAt         Time   `json:"closed_at,omitempty"`
	ClosingReference string `json:"closing_reference,omitempty"`
	Code             Code   `json:"code,omitempty"`
	RedeemedBy       Actor  `json:"redeemed_by,omitempty"`
	Undos            Undos  `json:"undos,omitempty"`
	// LapsedAt and UseBy are set if the order has lapsed.
	LapsedAt Time `json:"lapsed_at,omitempty"`
	UseBy    Time `json:"use_by,omitempty"`
}

// EntryRestatement is the body of an EntryRestated.
type EntryRestatement struct {
	// Was is the entry's status before this event, or empty if the history lacked its ticket.
	Was     EntryStatus `json:"was,omitempty"`
	Status  EntryStatus `json:"status"`
	OrderID ID          `json:"order_id,omitempty"`
}

// Restate returns the body of an OrderRestated for the order. was is the status that the log has for it, if any.
func (o *Order) Restate(was Status) *Restatement {
	r := &Restatement{
		Was: was, Status: o.Status, CreatedAt: o.CreatedAt,
		PaidAt: o.Payment.At, PaymentReference: o.Payment.Reference, ClosedAt: o.Closing.At, ClosingReference: o.Closing.Reference,
		Code: o.Code, RedeemedBy: o.RedeemedBy, Undos: o.Undos,
	}
	if o.LapsedAt != 0 {
		r.LapsedAt, r.UseBy = o.LapsedAt, o.UseBy
	}
	return r
}

// PassesOver says whether the event is a repair that has voided the given version.
func (e *Event) PassesOver(version int64) bool {
	return e.Repair != nil && version > 0 && e.Repair.PassesFrom <= version && version <= e.Repair.PassesTo
}

// After is the version that the event builds on: the one before its own, unless it skips some.
func (e *Event) After() int64 {
	if e.Repair != nil && e.Repair.PassesFrom > 0 {
		return e.Repair.PassesFrom - 1
	}
	return e.Version - 1
}

// RepairEnd names the last event of the repair that this VoucherRepaired begins. A history without
// that event has an unfinished repair.
func (e *Event) RepairEnd() Mark {
	return Mark{Version: e.Version + e.Repair.FollowedBy, CommandID: e.CommandID}
}

// Transition is [EventType.Transition] that also knows the statuses which an event names itself.
func (e *Event) Transition() (from, to Status) {
	if e.Restatement != nil {
		return e.Restatement.Was, e.Restatement.Status
	}
	from, to = e.Type.Transition()
	return cmp.Or(e.Was, from), to
}

// mayOpenHistory says whether the event may be a voucher's first.
func (e *Event) mayOpenHistory() bool { return e.Type == VoucherCreated || e.Type == VoucherRepaired }

func (e *Event) checkRepairBodies() error {
	switch {
	case (e.Type == VoucherRepaired) != (e.Repair != nil):
		return fmt.Errorf("repair belongs to %s, which needs it", VoucherRepaired)
	case (e.Type == OrderRestated) != (e.Restatement != nil):
		return fmt.Errorf("restatement belongs to %s, which needs it", OrderRestated)
	case (e.Type == EntryRestated) != (e.Entry != nil):
		return fmt.Errorf("entry belongs to %s, which needs it", EntryRestated)
	case e.Repair != nil:
		return e.Repair.check(e.Version)
	case e.Restatement != nil:
		return e.Restatement.check()
	}
	return nil
}

func (r *Repair) check(version int64) error {
	skipsNone := r.PassesFrom == 0 && r.PassesTo == 0
	switch {
	case !skipsNone && (r.PassesFrom < 1 || r.PassesFrom > r.PassesTo || r.PassesTo != version-1):
		return errors.New("the versions that it passes over must end just before its own")
	case r.FollowedBy < 0 || r.FollowedBy > maxCount || version > maxCount:
		return errors.New("version or followed_by is out of range")
	}
	return nil
}

func (r *Restatement) check() error {
	known := Statuses()
	switch {
	case !slices.Contains(known, r.Status), r.Was != "" && !slices.Contains(known, r.Was):
		return errors.New("status or was is unknown")
	case r.CreatedAt == 0 || !r.CreatedAt.inRange() || !r.PaidAt.inRange() || !r.ClosedAt.inRange() || !r.LapsedAt.inRange() || !r.UseBy.inRange():
		return errors.New("the order's times must be in the years 1970 to 9999")
	case (r.ClosedAt == 0) != (r.Status == Unpaid || r.Status == Paid):
		return errors.New("closed_at does not fit the status")
	}
	for _, undo := range r.Undos.List() {
		if err := checkCharacters("undos", undo.Reference+string(undo.RedeemedBy), oneLine); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkCharacters("payment_reference", r.PaymentReference, oneLine),
		checkCharacters("closing_reference", r.ClosingReference, oneLine),
		checkCharacters("code", string(r.Code), oneLine),
		checkCharacters("redeemed_by", string(r.RedeemedBy), oneLine),
	)
}

func restatedOrder(e *Event) Order {
	r := e.Restatement
	return Order{
		ID: e.OrderID, VoucherID: e.VoucherID, UserID: e.UserID, CreatedAt: r.CreatedAt, PayBy: e.PayBy,
		Payment: Step{At: r.PaidAt, Reference: r.PaymentReference},
		Closing: Step{At: r.ClosedAt, Reference: r.ClosingReference},
		Code:    r.Code, RedeemedBy: r.RedeemedBy, Undos: r.Undos, LapsedAt: r.LapsedAt, UseBy: r.UseBy,
	}
}

func (s *Sale) applyRestated(e *Event) {
	order := s.ByID[e.OrderID]
	if order == nil {
		order = new(Order)
		s.ByID[e.OrderID] = order
	}
	order.Apply(e)
	was, is := e.Transition()
	switch {
	case is.HoldsUnit() && !was.HoldsUnit():
		s.takeUnit(e)
	case was.HoldsUnit() && !is.HoldsUnit():
		s.releaseUnit(e.UserID)
	}
	s.rememberKey(e)
	s.rememberCode(order)
}
