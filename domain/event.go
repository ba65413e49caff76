package domain

import (
	"cmp"
	"errors"
	"fmt"
)

// Event is one fact in a voucher's history.
type Event struct {
	Type      EventType
	VoucherID string
	// Version counts the voucher's events from 1. Only a VoucherRepaired skips some.
	Version int64
	// Remaining is the stock after the event.
	Remaining Count
	At        Time
	CommandID ID
	// Actor and Price are empty in the events of the first release.
	Actor Actor

	// Terms is set for VoucherCreated, VoucherChanged and VoucherRepaired. Reason is set at most for the
	// last two, and for OrderUnredeemed.
	Terms  *Terms
	Reason string

	// OrderID, UserID and Price are set for the events of an order, and UserID also for those of an entry.
	OrderID ID
	UserID  string
	Price   Price
	// PayBy and IdempotencyKey belong to VoucherOrdered, Reference to the later steps.
	PayBy          Time
	IdempotencyKey string
	Reference      string
	// Code belongs to OrderPaid, and UseBy to OrderLapsed.
	Code  Code
	UseBy Time
	// Was is Lapsed in the OrderRefunded of a lapsed order, and else empty.
	Was Status

	// Ticket belongs to the events of an entry, and to a VoucherOrdered that serves one. InDraw is the
	// entry's after the event, and false in a VoucherOrdered.
	Ticket Ticket
	InDraw bool
	// Draw belongs to the events of a draw.
	Draw *Draw

	// Repair belongs to VoucherRepaired. Restatement belongs to OrderRestated, which also has the
	// order's PayBy and IdempotencyKey. Entry belongs to EntryRestated.
	Repair      *Repair
	Restatement *Restatement
	Entry       *EntryRestatement
}

// Check says whether the event is well formed, taken alone: whether it can be folded and stored.
// It does not apply the limits on input, which may have been different when the event was written.
func (e *Event) Check() error {
	switch {
	case e.Type.row() == &unknownType:
		return fmt.Errorf("type %.40q is unknown", e.Type)
	case e.Version < 1:
		return errors.New("version must be 1 or more")
	case e.At == 0 || !e.At.inRange():
		return errors.New("at must be a time in the years 1970 to 9999")
	case e.CommandID == 0:
		return errors.New("command_id is missing")
	}
	if err := cmp.Or(CheckVoucherID("voucher_id", e.VoucherID), checkCharacters("actor", string(e.Actor), oneLine), e.checkRepairBodies()); err != nil {
		return err
	}
	switch row := e.Type.row(); {
	case (row.about == aboutDraw) != (e.Draw != nil):
		return errors.New("draw belongs to the events of a draw, which need it")
	case e.Ticket != "" && row.about != aboutEntry && row.entryTo == "":
		return fmt.Errorf("%s takes no ticket", e.Type)
	case row.about == aboutTerms:
		return e.checkTermsBody()
	case row.about == aboutDraw:
		return e.checkDrawBody()
	case row.about == aboutEntry:
		return cmp.Or(e.checkEntryBody(), checkCharacters("ticket", string(e.Ticket), oneLine))
	default:
		return e.checkOrderBody()
	}
}

func (e *Event) checkTermsBody() error {
	if e.Terms == nil {
		return errors.New("terms are missing")
	}
	return cmp.Or(e.Terms.checkStored(), checkCharacters("reason", e.Reason, oneLine))
}

func (e *Event) checkOrderBody() error {
	switch {
	case e.Terms != nil:
		return fmt.Errorf("%s takes no terms", e.Type)
	case e.OrderID == 0:
		return errors.New("order_id is missing")
	case e.UserID == "":
		return errors.New("user_id is missing")
	case !e.PayBy.inRange() || !e.UseBy.inRange():
		return errors.New("pay_by and use_by must be times in the years 1970 to 9999")
	case e.Was != "" && (e.Was != Lapsed || e.Type != OrderRefunded):
		return fmt.Errorf("was belongs to the %s of a lapsed order", OrderRefunded)
	}
	return cmp.Or(
		checkCharacters("user_id", e.UserID, oneLine),
		checkCharacters("idempotency_key", e.IdempotencyKey, oneLine),
		checkCharacters("reference", e.Reference, oneLine),
		checkCharacters("code", string(e.Code), oneLine),
		checkCharacters("ticket", string(e.Ticket), oneLine),
	)
}

// Mark returns the event's name in any copy of the log.
func (e *Event) Mark() Mark { return Mark{Version: e.Version, CommandID: e.CommandID} }

// Mark names one event of a voucher. The version alone would not do: after a loss of data that
// nobody has noticed, it is given to another command.
type Mark struct {
	Version   int64 `json:"version"`
	CommandID ID    `json:"command_id,omitempty"`
}
