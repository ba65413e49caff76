package domain

// The commands of a waiting list. Each names its buyer.
const (
	Enter     Action = "enter"
	Leave     Action = "leave"
	ReadEntry Action = "read_entry"
	// Serve gives a free unit to the buyer, if that is the first who waits.
	Serve Action = "serve"
)

// The events of an entry. A win has no event of its own: it is a VoucherOrdered with the entry's ticket.
const (
	EntryMade EventType = "EntryMade"
	EntryLeft EventType = "EntryLeft"
	// EntryLost passes over a buyer who is at the voucher's limit when their turn comes.
	EntryLost EventType = "EntryLost"
)

// The refusals of a waiting list.
const (
	NoWaitlist    Outcome = "no_waitlist"
	EntryNotFound Outcome = "entry_not_found"
	OfferPassed   Outcome = "offer_passed"
	HasEntries    Outcome = "has_entries"
)

func (s *Sale) enter(c *Command, given *circumstances) (Answer, []Event) {
	entry := s.Entries[c.UserID]
	if entry == nil {
		entry = new(Entry)
	}
	offer := s.ByID[entry.OrderID]
	switch {
	case entry.EnteredBy == c.ID:
		return s.answerSecondRunOfEnter(entry), nil
	case entry.Status == Waiting && !s.hasEnded(given):
		return answerAboutEntry(entry, Unchanged), nil
	case offer != nil && (offer.Status == Cancelled || offer.Status == Expired):
		return Answer{Outcome: OfferPassed, DependsOn: offer.Version}, nil
	case offer != nil && (offer.Status == Unpaid || s.isAtLimit(c.UserID)):
		// This may be a retry of the entry that has won. And if a buyer could enter while an offer is open,
		// they could let one offer after another expire.
		return answerAboutEntry(entry, Unchanged), nil
	}
	if refusal, refused := s.refusalOfEntry(c, given); refused {
		return refusal, nil
	}
	event := Event{Type: EntryMade, Actor: c.Actor, UserID: c.UserID, Ticket: c.NewTicket}
	if entry.Status == Left && s.AwaitsDraw() { // A new ticket would be a second chance.
		event.Ticket, event.InDraw = entry.Ticket, entry.InDraw
	}
	event.InDraw = event.InDraw || s.drawTakesTickets(given)
	return Answer{Outcome: Done}, []Event{event}
}

// answerSecondRunOfEnter says Done only if the answer has no position. With Done, a position must be the
// one at the entry's own event, and a second run knows only the current one.
func (s *Sale) answerSecondRunOfEnter(entry *Entry) Answer {
	hasPosition := entry.Status == Waiting && !s.AwaitsDraw()
	if hasPosition {
		return answerAboutEntry(entry, Unchanged)
	}
	return answerAboutEntry(entry, Done)
}

func (s *Sale) refusalOfEntry(c *Command, given *circumstances) (refusal Answer, refused bool) {
	refusal = Answer{DependsOn: s.TermsVersion}
	switch {
	case s.Visibility == Hidden:
		refusal.Outcome = VoucherNotFound
	case !s.Waitlist:
		refusal.Outcome = NoWaitlist
	case s.isAtLimit(c.UserID):
		refusal = s.refusalAtLimit(c.UserID)
	case !s.admits(c.Groups):
		refusal.Outcome = NotEligible
	default:
		refusal.Outcome = s.closedReason(given)
	}
	return refusal, refusal.Outcome != ""
}

func (s *Sale) readOrLeave(c *Command, given *circumstances) (Answer, []Event) {
	entry := s.Entries[c.UserID]
	switch {
	case entry == nil && s.Visibility == Hidden:
		return Answer{Outcome: VoucherNotFound, DependsOn: s.TermsVersion}, nil
	case entry == nil && !s.Waitlist:
		return Answer{Outcome: NoWaitlist, DependsOn: s.TermsVersion}, nil
	case entry == nil:
		return Answer{Outcome: EntryNotFound}, nil
	case c.Action == ReadEntry:
		return answerAboutEntry(entry, Unchanged), nil
	case entry.LeftBy == c.ID:
		return answerAboutEntry(entry, Done), nil
	case entry.Status == Won:
		return answerAboutEntry(entry, WrongStatus), nil
	case entry.Status != Waiting || s.hasEnded(given):
		return answerAboutEntry(entry, Unchanged), nil
	}
	staysInDraw := entry.InDraw && !s.drawTakesTickets(given)
	return Answer{Outcome: Done}, []Event{{Type: EntryLeft, Actor: c.Actor, UserID: c.UserID, Ticket: entry.Ticket, InDraw: staysInDraw}}
}

func (s *Sale) serve(c *Command, given *circumstances) (Answer, []Event) {
	if order := s.ByID[c.ID]; order != nil {
		return answerAbout(order, Done), nil
	}
	entry := s.first()
	switch reason := s.closedReason(given); {
	case reason != "":
		return Answer{Outcome: reason}, nil
	case s.AwaitsDraw():
		return Answer{Outcome: DrawOnly}, nil
	case entry == nil || entry.UserID != c.UserID:
		return Answer{Outcome: WrongStatus}, nil
	case s.isSoldOut(given):
		return Answer{Outcome: SoldOut, DependsOn: max(s.TermsVersion, s.TakenVersion)}, nil
	}
	given.bounds.WhileFirst = true
	if s.isAtLimit(c.UserID) {
		return Answer{Outcome: Done}, []Event{{Type: EntryLost, Actor: c.Actor, UserID: c.UserID, Ticket: entry.Ticket, InDraw: entry.InDraw}}
	}
	events := s.orderEvents(c, given)
	events[0].Ticket = entry.Ticket
	return Answer{Outcome: Done}, events
}

func answerAboutEntry(entry *Entry, outcome Outcome) Answer {
	return Answer{Outcome: outcome, DependsOn: entry.Version, Entry: new(*entry)}
}

// refusalOfListChange keeps a change of terms from taking away what those who have entered were promised.
func (s *Sale) refusalOfListChange(terms *Terms, given *circumstances) (refusal Answer, refused bool) {
	movesDraw := terms.DrawAt != s.DrawAt
	addsDraw, endsDraw := movesDraw && s.DrawAt == 0, movesDraw && terms.DrawAt == 0
	switch {
	case movesDraw && !addsDraw && !s.drawTakesTickets(given): // The old draw_at has come.
		return Answer{Outcome: DrawHasCome, DependsOn: s.TermsVersion}, true
	case movesDraw && !endsDraw && given.reached(terms.DrawAt): // The new one has.
		return Answer{Outcome: DrawHasCome, DependsOn: s.TermsVersion}, true
	case addsDraw && given.atLeast(OrdersPlaced, 1):
		return Answer{Outcome: HasOrders, DependsOn: s.TakenVersion}, true
	case addsDraw && given.atLeast(EntriesMade, 1):
		return Answer{Outcome: HasEntries, DependsOn: s.Version}, true
	case (endsDraw || s.Waitlist && !terms.Waitlist) && given.atLeast(BuyersWaiting, 1):
		return Answer{Outcome: HasEntries, DependsOn: s.WaitingSince}, true
	}
	return Answer{}, false
}

func (t *Terms) checkListLimits() error {
	term := "waitlist"
	if t.DrawAt != 0 {
		term = "draw_at"
	}
	switch {
	case t.DrawAt != 0 && !t.Waitlist:
		return Errorf(ErrInvalid, "waitlist cannot be false beside a draw_at, since a draw orders the waiting list")
	case !t.Waitlist:
		return nil
	case t.Kind != Flash:
		return Errorf(ErrInvalid, "%s needs a voucher with a stock, of kind %q", term, Flash)
	case t.PayWithin == 0 && t.Payment != NoPayment:
		return Errorf(ErrInvalid, `%s needs pay_within, so that an unclaimed unit passes to the next who waits, or "payment": %q`, term, NoPayment)
	}
	return t.checkDrawTime()
}
