package chaos

import (
	"cmp"
	"slices"
)

// This part of the model holds the answers about entries and draws to the log.

var entryActions = map[string]action{"EntryMade": enter, "EntryLeft": leave}

func (o *operation) isAboutEntry() bool {
	return o.Action == enter || o.Action == leave || o.Action == readEntry
}

// isAboutList is false for the answers that an order could get as well.
func (o *operation) isAboutList() bool {
	switch o.Outcome {
	case ok, "wrong_status", "entry_not_found", "offer_passed":
		return o.isAboutEntry() || o.Action == readDraw || o.Action == readTickets
	default:
		return o.Outcome == "draw_only"
	}
}

// checkListAnswers looks for what each answer reports in the log, at whatever time.
func checkListAnswers(s *sale, history []*operation, found *violations) {
	made := map[string]int{}
	for _, e := range s.events {
		if e.Type == "EntryMade" {
			made[e.Ticket]++
		}
	}
	for _, o := range history {
		if o.IsNew {
			made[o.Ticket]--
		}
		switch final := s.list().draw; {
		case o.Outcome != ok:
		case o.isAboutEntry() && s.list().withTicket(o.Ticket).User != o.User:
			found.add(notInLog, "%s", o)
		case o.IsNew && made[o.Ticket] < 0:
			found.add(notInLog, "%s is one more acknowledged entry than its ticket has events", o)
		case o.Action == readTickets && (o.Draw.Digest != final.Digest || o.Draw.Entries != final.Entries):
			found.add(wrongDraw, "%s lists other tickets than those of %+v", o, final)
		}
	}
}

// givesAboutList is gives for the answers of isAboutList. It leaves out the position.
func (s *sale) givesAboutList(o *operation, version int) bool {
	n := s.lists[version].of(o.User)
	switch {
	case o.Action == readDraw:
		return o.Draw == s.viewOfDraw(version)
	case o.Outcome == "draw_only":
		return s.awaitsDraw(version)
	case o.Outcome == "offer_passed":
		return s.hasPassedOffer(o.User, version)
	case o.Outcome == "entry_not_found":
		return n == entry{}
	case o.Outcome == "wrong_status":
		return n.Status == "won" && n.Order == o.Order
	case n.Ticket != o.Ticket || n.Status != o.EntryStatus || n.Order != o.Order:
		return false
	case o.Action == enter && !o.IsNew:
		return n.Status == "waiting" || s.hasOpenOffer(o.User, version) || n.Status == "won" && s.held(o.User, version) >= s.terms.Limit
	case o.Action == leave: // One that has run twice shows what the buyer has done since.
		return n.Status == "lost" || s.hasLeft(o.User, version)
	default:
		return true
	}
}

func (s *sale) hasLeft(user string, version int) bool {
	return slices.ContainsFunc(s.buyers[user], func(v int) bool { return v <= version && s.events[v].Type == "EntryLeft" })
}

func (s *sale) viewOfDraw(version int) drawView {
	view := drawView{draw: s.lists[version].draw, Status: "drawn", Source: "local", DrawAt: s.drawTimes[version], Chain: s.terms.Beacon.Chain}
	switch {
	case !view.isClosed():
		view.Status, view.Entries = "open", int(s.standings[version].Waiting)
	case !view.isHeld():
		view.Status, view.Round = "closed", s.terms.Beacon.roundAfter(view.ClosedAt)
	}
	if view.Chain != "" {
		view.Source = "drand"
	}
	return view
}

// attributeToEntrant has no token to go by. But a buyer's nth event of a kind needs n such requests,
// so it takes the earliest that is left. The answers themselves give the end of the span.
func attributeToEntrant(e *event, requests []*operation, spent map[*operation]bool, found *violations) span {
	for _, o := range requests {
		if !spent[o] && (o.Outcome == ok || o.undecided()) {
			spent[o] = true
			return span{o.Call, never}
		}
	}
	found.add(unasked, "every request for %+v was refused, or is behind another event", *e)
	return span{0, never}
}

// checkPositions wants a new entry to be told its place. Any other answer counts those ahead at the
// gate, where some steps are still provisional, so it is only held to having a position or none.
func checkPositions(s *sale, history []*operation, spans []span, found *violations) {
	ordered := inLogOrder(spans)
	for _, o := range history {
		if !o.isAboutEntry() || o.Outcome != ok {
			continue
		}
		fits := func(version int) bool {
			l := s.lists[version]
			switch position := l.position(o.Ticket); {
			case !s.gives(o, version):
				return false
			case o.Position == 0: // The places of a draw are written a moment after it.
				return position == 0 || s.awaitsDraw(version) || l.withTicket(o.Ticket).InDraw
			case o.IsNew:
				return position == o.Position && !s.awaitsDraw(version) && s.events[version].Ticket == o.Ticket
			default:
				return position != 0
			}
		}
		if !someVersion(s, o, ordered, 0, fits) {
			found.add(wrongPosition, "%s", o)
		}
	}
}

// checkEntriesAtRest holds the gate to the log. It needs a read of each buyer's entry.
func checkEntriesAtRest(s *sale, reads []*operation, found *violations) {
	for _, o := range reads {
		n := s.list().of(o.User)
		if position := s.list().position(n.Ticket); o.Outcome != ok || !s.gives(o, s.last()) || o.Position != position {
			found.add(gateDiffers, "%s, where the log has %+v at position %d", o, n, position)
		}
	}
}

// checkListRecovery wants every ticket back as it was, the draw too, and those who wait in their order.
func checkListRecovery(want, got list, found *violations) {
	for _, n := range slices.Concat(want.entries, got.entries) {
		if was, is := want.withTicket(n.Ticket), got.withTicket(n.Ticket); was != is || want.of(n.User) != got.of(n.User) {
			found.add(notInLog, "the entry of %s was %+v, and is recovered as %+v; the latest is %+v", cmp.Or(was.User, is.User), was, is, got.of(n.User))
		}
	}
	if got.draw != want.draw {
		found.add(wrongDraw, "the draw was %+v, and is recovered as %+v", want.draw, got.draw)
	}
	if !slices.Equal(got.queue(), want.queue()) {
		found.add(passedOver, "the list was %+v, and is recovered as %+v", want.queue(), got.queue())
	}
}
