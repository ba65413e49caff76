package chaos

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// entry is one ticket, as the log or an answer has it.
type entry struct {
	Ticket, Status string
	User           string `json:"user_id"`
	Order          string `json:"order_id"`
	InDraw         bool   `json:"in_draw"`
}

// list is the model of a waiting list at one version. It only records what the events say.
// listrules_test.go judges them.
type list struct {
	// entries has every ticket, in the order of its latest arrival.
	entries []entry
	draw    draw
}

var entryStatusAfter = map[string]string{"EntryMade": "waiting", "EntryLeft": "left", "EntryLost": "lost", "VoucherOrdered": "won"}

func foldList(log []event) (l list) {
	for i := range log {
		l = l.after(&log[i])
	}
	return l
}

// after leaves the earlier list as it was.
func (l list) after(e *event) list {
	switch e.Type {
	case "DrawClosed":
		l.draw = draw{ClosedAt: e.At, Entries: e.Draw.Entries, Digest: e.Draw.Digest}
	case "DrawHeld":
		l.draw.Randomness, l.draw.Round, l.draw.Signature = e.Draw.Randomness, e.Draw.Round, e.Draw.Signature
	case "DrawRestated":
		l.draw = e.Draw
	}
	if e.Ticket == "" {
		return l
	}
	changed := entry{
		Ticket: e.Ticket, User: e.User, InDraw: e.InDraw,
		Status: cmp.Or(e.Entry.Status, entryStatusAfter[e.Type]), Order: cmp.Or(e.Entry.Order, e.Order),
	}
	if e.Type == "VoucherOrdered" {
		changed.InDraw = l.withTicket(e.Ticket).InDraw
	}
	// Whoever starts to wait goes to the end, and the place of the others does not matter.
	l.entries = slices.DeleteFunc(slices.Clone(l.entries), func(n entry) bool { return n.Ticket == e.Ticket })
	l.entries = append(l.entries, changed)
	return l
}

// withTicket is empty for a ticket that was never given.
func (l list) withTicket(ticket string) entry {
	return l.lastThat(func(n entry) bool { return n.Ticket == ticket })
}

// of is the buyer's latest entry, or an empty one.
func (l list) of(user string) entry {
	return l.lastThat(func(n entry) bool { return n.User == user })
}

func (l list) lastThat(matches func(entry) bool) entry {
	for _, n := range slices.Backward(l.entries) {
		if matches(n) {
			return n
		}
	}
	return entry{}
}

func (l list) waiting() []entry {
	return slices.DeleteFunc(slices.Clone(l.entries), func(n entry) bool { return n.Status != "waiting" })
}

// queue has those who wait: the tickets of the draw by their lots, and then the others as they came.
// Until the draw is held, the order of the former means nothing.
func (l list) queue() []entry {
	var ranked, later []entry
	lots := map[string]string{}
	for _, n := range l.waiting() {
		if n.InDraw {
			ranked, lots[n.Ticket] = append(ranked, n), hashOf(l.draw.Randomness+":"+n.Ticket)
		} else {
			later = append(later, n)
		}
	}
	slices.SortFunc(ranked, func(a, b entry) int { return strings.Compare(lots[a.Ticket], lots[b.Ticket]) })
	return append(ranked, later...)
}

// position is zero for a ticket that does not wait, or whose draw has not been held.
func (l list) position(ticket string) int {
	if l.withTicket(ticket).InDraw && !l.draw.isHeld() {
		return 0
	}
	return 1 + slices.IndexFunc(l.queue(), func(n entry) bool { return n.Ticket == ticket })
}

func (l list) ticketsInDraw() (tickets []string) {
	for _, n := range l.entries {
		if n.InDraw {
			tickets = append(tickets, n.Ticket)
		}
	}
	return tickets
}

func digestOf(tickets []string) string {
	return hashOf(strings.Join(slices.Sorted(slices.Values(tickets)), "\n"))
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
