package logfile

import (
	"slices"

	"voucherd/domain"
)

// compactEntry is what decides whether an event follows from a buyer's latest entry.
type compactEntry struct {
	ticketHash uint32
	status     uint8
	inDraw     bool
}

var entryStatuses = domain.EntryStatuses()

// lendEntry gives the Sale the entry of the event's buyer. An audited Sale keeps its whole list instead,
// which it needs to rank a draw and to know who is first.
func (s *compactSale) lendEntry(e *domain.Event) {
	if s.audited {
		if entry := s.Entries[e.UserID]; entry != nil && e.Type == domain.EntryMade {
			s.lendOrder(entry.OrderID, e.UserID) // An offer that has passed bars its buyer.
		}
		return
	}
	clear(s.Entries)
	s.List = domain.List{Entries: s.Entries}
	if e.Ticket == "" {
		return
	}
	kept, found := s.entries.get(e.UserID)
	if !found {
		return
	}
	entry := &domain.Entry{UserID: e.UserID, Status: entryStatuses[kept.status], InDraw: kept.inDraw}
	if kept.ticketHash == hashText(string(e.Ticket)) {
		entry.Ticket = e.Ticket
	}
	s.Entries[e.UserID] = entry
}

func (s *compactSale) keepEntry(e *domain.Event) {
	if s.audited || e.Ticket == "" {
		return
	}
	entry := s.Entries[e.UserID]
	status := uint8(slices.Index(entryStatuses, entry.Status))
	s.entries.set(e.UserID, compactEntry{ticketHash: hashText(string(entry.Ticket)), status: status, inDraw: entry.InDraw})
}
