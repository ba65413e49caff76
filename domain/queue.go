package domain

import "cmp"

// List is a voucher's entries, and the order in which they are served.
type List struct {
	// Entries has each buyer's latest entry.
	Entries map[string]*Entry
	// WaitingSince is the version from which somebody has waited without a break, or zero.
	WaitingSince int64
	// queue has those who wait, in order. Void slots are removed only from its front, so the first slot is never
	// void.
	queue []slot
	// closed has the entries of a draw that is closed, even those whose buyers have another by now.
	closed []*Entry
}

// slot is one place in the queue. It is void once its entry has moved to another place, or no longer waits.
type slot struct {
	entry *Entry
	place int64
}

// first returns the entry to serve next. It is nil if nobody waits, or if all who do still lack their place in the
// draw.
func (l *List) first() *Entry {
	if len(l.queue) == 0 {
		return nil
	}
	return l.queue[0].entry
}

// SetFirst makes a buyer the first who waits. It is for a partial sale, which lacks the other entries and so
// cannot tell.
func (l *List) SetFirst(userID string) {
	if entry := l.Entries[userID]; entry != nil && entry.Place != 0 {
		l.queue = []slot{{entry, entry.Place}}
	}
}

func (l *List) dropVoidSlots() {
	for len(l.queue) > 0 && l.queue[0].entry.Place != l.queue[0].place {
		l.queue = l.queue[1:]
	}
}

func (s *Sale) checkEntryFollows(e *Event) error {
	from, _ := e.EntryTransition()
	entry := s.Entries[e.UserID]
	hasTicket := entry != nil && entry.Ticket == e.Ticket
	wasInDraw := hasTicket && entry.InDraw
	switch {
	case from == "" && entry != nil && entry.Status == Waiting:
		return broken(e, "buyer %q waits already", e.UserID)
	case from != "" && (!hasTicket || entry.Status != from):
		return broken(e, "buyer %q has no ticket %s that is %s", e.UserID, e.Ticket, from)
	case s.Draw.ClosedAt != 0 && e.Type != VoucherOrdered && e.InDraw != wasInDraw:
		return broken(e, "it changes the tickets of a draw that is closed")
	}
	return nil
}

func (s *Sale) applyToEntry(e *Event) {
	entry := s.Entries[e.UserID]
	if entry == nil || entry.Ticket != e.Ticket { // A draw may still need the entry that this one replaces.
		entry = s.replaceEntry(entry, e.UserID)
	}
	entry.Apply(e)
	if entry.Status == Waiting && entry.Place == 0 && s.Draw.Randomness != "" { // A repair has restored it after the draw, so it goes to the end.
		entry.Place = e.Version
	}
	if entry.Place != 0 {
		s.queue = append(s.queue, slot{entry, entry.Place})
	}
	s.dropVoidSlots()
	s.WaitingSince = cmp.Or(s.WaitingSince, e.Version)
	if s.Waiting == 0 {
		s.WaitingSince = 0
	}
}

func (l *List) replaceEntry(earlier *Entry, userID string) *Entry {
	entry := new(Entry)
	if earlier != nil {
		entry.LeftBy = earlier.LeftBy
	}
	if l.Entries == nil {
		l.Entries = map[string]*Entry{}
	}
	l.Entries[userID] = entry
	return entry
}
