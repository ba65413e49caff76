package domain

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// Ticket names an entry in public, and says nothing about its buyer.
type Ticket string

// NewTicket returns 80 random bits in hex, which sorts alike in every language.
func NewTicket() Ticket {
	var random [10]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return Ticket(hex.EncodeToString(random[:]))
}

// EntryStatus is where an entry stands.
type EntryStatus string

// The statuses of an entry.
const (
	Waiting EntryStatus = "waiting"
	Won     EntryStatus = "won"
	Left    EntryStatus = "left"
	Lost    EntryStatus = "lost"
)

// EntryStatuses lists the statuses that an entry can have.
func EntryStatuses() []EntryStatus { return []EntryStatus{Waiting, Won, Left, Lost} }

// Entry is one buyer's claim to a place in a voucher's waiting list.
type Entry struct {
	UserID string
	Ticket Ticket
	// Status stays Waiting when the sale ends. [Terms.StatusOfEntry] then reports it as Lost.
	Status EntryStatus
	// InDraw says that the ticket takes part in the draw. From draw_at on it does not change.
	InDraw bool
	// Place orders those who wait, lowest first. For a ticket in the draw it is zero until the draw,
	// and then negative. For any other it is the version of the event that has put it in the list.
	Place int64
	// Version is that of the entry's latest event.
	Version int64
	// OrderID is set once it has won.
	OrderID ID
	// EnteredBy and LeftBy are the buyer's last commands of each kind, to recognise a second run.
	EnteredBy, LeftBy ID
}

// Apply moves the entry by one of its own events, or begins it anew with another ticket of its
// buyer. It does not check that the step is allowed.
func (n *Entry) Apply(e *Event) {
	if n.Ticket != e.Ticket {
		*n = Entry{UserID: e.UserID, Ticket: e.Ticket, LeftBy: n.LeftBy}
	}
	_, n.Status = e.EntryTransition()
	n.Version, n.Place = e.Version, 0
	switch e.Type { //nolint:exhaustive // Only these change more.
	case EntryMade:
		n.InDraw, n.EnteredBy = e.InDraw, e.CommandID
	case EntryLeft:
		n.InDraw, n.LeftBy = e.InDraw, e.CommandID
	case EntryRestated:
		n.InDraw, n.OrderID = e.InDraw, e.Entry.OrderID
	case VoucherOrdered:
		n.OrderID = e.OrderID
	}
	if n.Status == Waiting && !n.InDraw {
		n.Place = e.Version
	}
}

// StatusOfEntry is the status that a buyer is told: those who still wait when the sale ends have lost.
func (t *Terms) StatusOfEntry(stored EntryStatus, now Time) EntryStatus {
	given := newCircumstances(now, nil)
	if stored == Waiting && t.hasEnded(&given) {
		return Lost
	}
	return stored
}

// EntryTransition returns the status that the event's entry needs and the one that it gets. Both
// are empty for an event without a ticket. An empty from stands for an entry that does not wait.
func (e *Event) EntryTransition() (from, to EntryStatus) {
	switch {
	case e.Ticket == "":
		return "", ""
	case e.Entry != nil:
		return e.Entry.Was, e.Entry.Status
	case e.Type == EntryMade:
		return "", Waiting
	default:
		return Waiting, e.Type.row().entryTo
	}
}

func (e *Event) checkEntryBody() error {
	switch {
	case e.Terms != nil || e.OrderID != 0:
		return fmt.Errorf("%s takes neither terms nor an order_id", e.Type)
	case e.UserID == "":
		return errors.New("user_id is missing")
	case e.Ticket == "":
		return errors.New("ticket is missing")
	case e.Entry == nil:
	case !slices.Contains(EntryStatuses(), e.Entry.Status), e.Entry.Was != "" && !slices.Contains(EntryStatuses(), e.Entry.Was):
		return errors.New("status or was is unknown")
	}
	return checkCharacters("user_id", e.UserID, oneLine)
}
