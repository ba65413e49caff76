package reconciler

import (
	"context"
	"maps"
	"slices"

	"voucherd/domain"
	"voucherd/internal/recovery"
)

// listEvidence is what the witnesses remember of a voucher's waiting list and its draw.
type listEvidence struct {
	logged *loggedTickets
	// lost has the furthest state of each ticket, if the fold lacks that.
	lost map[domain.Ticket]recovery.Entry
	// latest has each buyer's last ticket according to the gate and the log after a gap. Those may not show how
	// the buyer's previous ticket ended.
	latest map[string]ticketAt
	// afterGap has the version of each ticket's last event that the log holds and the fold lacks.
	afterGap map[domain.Ticket]int64
	// draw lacks its closing if only the DrawHeld has been seen.
	draw domain.Draw
	// completeUpTo is the highest lost version at which a witness has every entry.
	completeUpTo int64
}

type ticketAt struct {
	ticket  domain.Ticket
	version int64
}

func newListEvidence(logged *loggedTickets) listEvidence {
	return listEvidence{
		logged: logged, lost: map[domain.Ticket]recovery.Entry{}, latest: map[string]ticketAt{}, afterGap: map[domain.Ticket]int64{},
	}
}

// known returns the furthest state of a ticket so far, or the zero entry.
func (l *listEvidence) known(ticket domain.Ticket) domain.Entry {
	if entry, isLost := l.lost[ticket]; isLost {
		return entry.Entry
	}
	return l.logged.byTicket[ticket].Entry
}

// consider keeps the state with the higher version. If a loss has let a ticket take two paths, a win is kept
// whatever its version.
func (l *listEvidence) consider(entry domain.Entry, unconfirmed bool) {
	if known := l.known(entry.Ticket); known.Status != domain.Won && (entry.Status == domain.Won || entry.Version > known.Version) {
		l.keep(entry, unconfirmed)
	}
}

func (l *listEvidence) keep(entry domain.Entry, unconfirmed bool) {
	_, isLogged := l.logged.byTicket[entry.Ticket]
	l.lost[entry.Ticket] = recovery.Entry{Entry: entry, InLog: isLogged, Unconfirmed: unconfirmed}
}

func (l *listEvidence) considerAsLatest(entry domain.Entry, unconfirmed bool) {
	l.consider(entry, unconfirmed)
	if entry.Version > l.latest[entry.UserID].version {
		l.latest[entry.UserID] = ticketAt{entry.Ticket, entry.Version}
	}
}

// considerDraw keeps the first closing and the first randomness that it is given.
func (l *listEvidence) considerDraw(seen domain.Draw) {
	d := &l.draw
	isOther := d.ClosedAt != 0 && seen.ClosedAt != 0 && d.ClosedAt != seen.ClosedAt
	if isOther {
		return
	}
	if d.ClosedAt == 0 {
		d.ClosedAt, d.Tickets, d.Digest = seen.ClosedAt, seen.Tickets, seen.Digest
	}
	if d.Randomness == "" {
		d.Randomness, d.Round, d.Signature = seen.Randomness, seen.Round, seen.Signature
	}
}

// considerEvent takes any event, from the outbox or from after a gap.
func (l *listEvidence) considerEvent(event *domain.Event, unconfirmed bool) {
	if event.Draw != nil {
		seen := *event.Draw
		if event.Type == domain.DrawClosed {
			seen.ClosedAt = event.At
		}
		l.considerDraw(seen)
	}
	if event.Ticket == "" {
		return
	}
	entry := l.known(event.Ticket)
	entry.Apply(event)
	entry.InDraw = entry.InDraw || event.InDraw // Apply takes no in_draw from an EntryLost, which may be the only event left.
	l.considerAsLatest(entry, unconfirmed)
}

// gatherListFromPostgres is for a Postgres that is ahead of the log.
func (c *comparison) gatherListFromPostgres(l *listEvidence) {
	for i := range c.postgres.Entries {
		l.consider(c.postgres.Entries[i].Entry, false)
	}
	l.considerDraw(c.postgres.Voucher.Draw)
	if entryRowsMismatch(c.postgres) == "" {
		l.completeUpTo = max(l.completeUpTo, c.postgres.Voucher.Version)
	}
}

func (c *comparison) gatherListFromGate(ctx context.Context, e *evidence, trustOutbox bool) error {
	l, mark := &e.list, c.gate.Mark.Tally
	statuses := map[string]domain.EntryStatus{}
	err := c.Reconciler.Gate.Entries(ctx, c.VoucherID, func(entry domain.Entry) {
		statuses[entry.UserID] = entry.Status
		if inOutbox := entry.Version > mark.Version; entry.Version > 0 && (trustOutbox || !inOutbox) {
			l.considerAsLatest(entry, inOutbox)
		}
	})
	if err := ignoreDamage(err); err != nil {
		return err
	}
	l.considerDraw(mark.Draw)
	proposed := mark
	for _, chunk := range c.gate.Outbox {
		for i := range chunk.Events {
			_ = proposed.Apply(&chunk.Events[i]) // If an event does not follow, fitsTally fails below.
			if trustOutbox {
				l.considerEvent(&chunk.Events[i], true)
			}
		}
	}
	if e.isLost(mark.Mark) && fitsTally(statuses, &proposed) {
		l.completeUpTo = max(l.completeUpTo, mark.Version)
	}
	return nil
}

// fitsTally says whether these statuses agree with the counts, and so can be those of all buyers. An unreadable
// entry has the empty status.
func fitsTally(statuses map[string]domain.EntryStatus, tally *domain.Tally) bool {
	counts := map[domain.EntryStatus]int64{}
	for _, status := range statuses {
		counts[status]++
	}
	return counts[""] == 0 && counts[domain.Waiting] == tally.Waiting && (len(statuses) > 0 || tally.EntriesMade == 0)
}

// endStaleTickets ends the tickets that seem to wait only because no witness has the event that ended them. Nobody
// can order directly while anyone waits, so a later order of the same buyer means that the ticket has won. A later
// ticket without such an order means that it has left.
func (e *evidence) endStaleTickets() {
	l, unclaimed := &e.list, e.ordersWithoutTicket()
	tickets := slices.AppendSeq(slices.Collect(maps.Keys(l.lost)), maps.Keys(l.logged.byTicket))
	for _, ticket := range tickets {
		entry := l.known(ticket)
		if entry.Status != domain.Waiting {
			continue
		}
		latest, waitedUntil := l.latest[entry.UserID], entry.Version
		isReplaced := latest.ticket != ticket && latest.version > entry.Version
		if !isReplaced {
			waitedUntil = max(waitedUntil, l.completeUpTo)
		}
		orders := unclaimed[entry.UserID]
		switch at := slices.IndexFunc(orders, func(id domain.ID) bool { return e.firstSeen[id] > waitedUntil }); {
		case at >= 0:
			entry.Status, entry.OrderID = domain.Won, orders[at]
			unclaimed[entry.UserID] = slices.Delete(orders, at, at+1)
			l.keep(entry, e.orders[entry.OrderID].Unconfirmed)
		case isReplaced:
			entry.Status = domain.Left
			l.keep(entry, false)
		}
	}
}

// ordersWithoutTicket has, by buyer and oldest first, the lost orders that no ticket is known to have won.
func (e *evidence) ordersWithoutTicket() map[string][]domain.ID {
	claimed := map[domain.ID]bool{}
	for _, entry := range e.list.lost {
		claimed[entry.OrderID] = true
	}
	byBuyer := map[string][]domain.ID{}
	for _, id := range slices.Sorted(maps.Keys(e.orders)) {
		if buyer := e.orders[id].UserID; !claimed[id] && e.fold.State.ByID[id] == nil {
			byBuyer[buyer] = append(byBuyer[buyer], id)
		}
	}
	return byBuyer
}
