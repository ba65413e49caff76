package chaos

import (
	"encoding/hex"
	"time"

	"voucherd/internal/testkit/drand"
)

// This part of the model holds the events of a list and a draw to the rules.

// beaconMargin is the least time from the closing of a draw to its round.
const beaconMargin = 6 * time.Second

func (s *sale) list() list { return s.lists[s.last()] }

func (s *sale) awaitsDraw(version int) bool {
	return !s.drawTimes[version].IsZero() && !s.lists[version].draw.isHeld()
}

// hasPassedOffer says that the buyer's latest entry has won an order, which was cancelled or has expired.
func (s *sale) hasPassedOffer(user string, version int) bool {
	status := s.status(s.lists[version].of(user).Order, version)
	return status == "cancelled" || status == "expired"
}

func (s *sale) hasOpenOffer(user string, version int) bool {
	return s.status(s.lists[version].of(user).Order, version) == "unpaid"
}

func (s *sale) checkListEvent(e *event, found *violations) {
	switch {
	case e.Type == "EntryMade":
		s.checkEntering(e, found)
	case e.Type == "EntryLeft":
		s.checkLeaving(e, found)
	case e.Type == "DrawClosed":
		s.checkClosing(e, found)
	case e.Type == "DrawHeld":
		s.checkHolding(e, found)
	case e.Type == "EntryLost", e.Type == "VoucherOrdered" && e.Ticket != "":
		s.checkServing(e, found)
	case e.Type == "VoucherOrdered" && (s.awaitsDraw(s.last()) || len(s.list().waiting()) > 0):
		found.add(passedOver, "%+v is a direct order, before the draw or while %d wait", *e, len(s.list().waiting()))
	case e.Type == "VoucherChanged" && !e.Terms.DrawAt.Equal(s.terms.DrawAt) && !e.At.Before(s.terms.DrawAt):
		found.add(wrongDraw, "%+v moves a draw_at that has come, %s", *e, s.terms.DrawAt)
	case e.Type == "VoucherChanged" && e.Terms.Beacon != s.terms.Beacon:
		found.add(wrongDraw, "%+v changes the source of the draw", *e)
	}
}

func (s *sale) checkEntering(e *event, found *violations) {
	earlier := s.list().of(e.User)
	keepsTicket := earlier.Ticket != "" && s.awaitsDraw(s.last())
	isInDraw := e.At.Before(s.terms.DrawAt) || keepsTicket && earlier.InDraw
	switch {
	case earlier.Status == "waiting":
		found.add(twice, "%+v enters a buyer who waits with %s", *e, earlier.Ticket)
	case !s.terms.Waitlist || s.terms.Paused:
		found.add(brokenLog, "%+v enters in a pause, or without a list", *e)
	case s.hasPassedOffer(e.User, s.last()):
		found.add(offeredAgain, "%+v enters a buyer who has let the order %s go", *e, earlier.Order)
	case s.held(e.User, s.last()) >= s.terms.Limit:
		found.add(pastLimit, "%+v, with a limit of %d", *e, s.terms.Limit)
	case s.hasOpenOffer(e.User, s.last()):
		found.add(offeredAgain, "%+v enters a buyer who has yet to pay for the order %s", *e, earlier.Order)
	case keepsTicket && e.Ticket != earlier.Ticket:
		found.add(wrongTicket, "%+v is a second chance, after %s", *e, earlier.Ticket)
	case !keepsTicket && (e.Ticket == "" || s.list().withTicket(e.Ticket) != entry{}):
		found.add(wrongTicket, "%+v needs a new ticket", *e)
	case e.InDraw != isInDraw:
		found.add(wrongDraw, "%+v, with draw_at %s", *e, s.terms.DrawAt)
	}
}

func (s *sale) checkLeaving(e *event, found *violations) {
	n := s.list().of(e.User)
	staysInDraw := n.InDraw && !e.At.Before(s.terms.DrawAt)
	switch {
	case n.Ticket != e.Ticket || n.Status != "waiting":
		found.add(brokenLog, "%+v meets the entry %+v", *e, n)
	case e.InDraw != staysInDraw:
		found.add(wrongDraw, "%+v, with draw_at %s", *e, s.terms.DrawAt)
	}
}

// checkServing leaves the stock, the pause and a winner's limit to the rules of any order.
func (s *sale) checkServing(e *event, found *violations) {
	n := s.list().withTicket(e.Ticket)
	switch {
	case n.Status == "won":
		found.add(offeredAgain, "%+v serves a ticket that has won the order %s", *e, n.Order)
	case n.Status != "waiting" || n.User != e.User:
		found.add(brokenLog, "%+v meets the entry %+v", *e, n)
	case s.awaitsDraw(s.last()):
		found.add(passedOver, "%+v comes before the draw", *e)
	case s.list().position(e.Ticket) != 1:
		found.add(passedOver, "%+v goes ahead of %+v", *e, s.list().queue()[0])
	case e.Type == "EntryLost" && s.held(e.User, s.last()) < s.terms.Limit:
		found.add(passedOver, "%+v drops a buyer who is below the limit", *e)
	}
}

func (s *sale) checkClosing(e *event, found *violations) {
	tickets := s.list().ticketsInDraw()
	switch {
	case s.list().draw.isClosed():
		found.add(drawnTwice, "%+v closes the draw again", *e)
	case s.terms.DrawAt.IsZero() || e.At.Before(s.terms.DrawAt):
		found.add(wrongDraw, "%+v, with draw_at %s", *e, s.terms.DrawAt)
	case e.Draw.Entries != len(tickets) || e.Draw.Digest != digestOf(tickets):
		found.add(wrongDraw, "%+v does not cover the tickets %v", *e, tickets)
	}
}

func (s *sale) checkHolding(e *event, found *violations) {
	before := s.list().draw
	signature, _ := hex.DecodeString(e.Draw.Signature) // One that is not hex then fails to give the randomness.
	switch due := s.terms.Beacon.roundAfter(before.ClosedAt); {
	case before.isHeld():
		found.add(drawnTwice, "%+v holds the draw again", *e)
	case !before.isClosed() || e.Draw.Randomness == "":
		found.add(wrongDraw, "%+v has no closing before it, or no randomness", *e)
	case e.Draw.Round != due:
		found.add(wrongDraw, "%+v, where round %d is due", *e, due)
	case due != 0 && e.Draw.Randomness != hashOf(string(signature)):
		found.add(wrongDraw, "%+v has a randomness that is not its signature's", *e)
	}
}

// roundAfter is zero without a beacon or a closing.
func (c chain) roundAfter(closedAt time.Time) int64 {
	if c.Period == 0 || closedAt.IsZero() {
		return 0
	}
	round := int64(1)
	for c.timeOf(round).Before(closedAt.Add(beaconMargin)) {
		round++
	}
	return round
}

func (c chain) timeOf(round int64) time.Time { return time.Unix(c.Genesis+(round-1)*c.Period, 0) }

// checkSignature asks the beacon itself. Without one the draw must have none.
func checkSignature(held draw, beacon *drand.Beacon, found *violations) {
	var want string
	if beacon != nil {
		want, _ = beacon.Sign(held.Round)
	}
	if held.Signature != want {
		found.add(wrongDraw, "%+v, where the beacon's signature is %q", held, want)
	}
}

func checkListAtRest(s *sale, found *violations) {
	switch now := s.standings[s.last()]; {
	case s.awaitsDraw(s.last()):
		found.add(notServed, "the draw of %s is not held: %+v", s.id, s.list().draw)
	case now.Remaining > 0 && now.Waiting > 0:
		found.add(notServed, "%s has free units while buyers wait: %+v", s.id, now)
	}
}
