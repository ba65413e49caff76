package recovery

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"voucherd/domain"
)

// Entry is a ticket as a witness remembers it.
type Entry struct {
	domain.Entry
	// InLog says that the log has the ticket, in an earlier state.
	InLog bool
	// Unconfirmed says that its last step was still in the gate's outbox.
	Unconfirmed bool
}

// The reasons why a ticket is restored in another state than it had, or not at all.
var (
	errEnteredAgain = errors.New("its buyer has entered again since the loss")
	errWaitsAgain   = errors.New("its order is not restored, so it waits again")
	errWinIsVoid    = errors.New("its order is not restored, and its buyer has a later ticket")
	errMissedDraw   = errors.New("the draw has been closed without it since the loss")
)

// restateList needs the orders to have been restated.
func (p *Plan) restateList() error {
	buyers := p.ticketsByBuyer()
	for i, tickets := range buyers {
		if p.isSettledByDraw(&tickets[0]) {
			p.restateEntry(&tickets[0])
			buyers[i] = tickets[1:]
		}
	}
	for _, tickets := range buyers {
		for i := range tickets {
			// The draw takes each buyer's latest ticket. So it is restated before a new ticket replaces one that
			// is in the draw.
			if current := p.sale.Entries[tickets[i].UserID]; current != nil && current.InDraw && current.Ticket != tickets[i].Ticket {
				if err := p.restateDraw(); err != nil {
					return err
				}
			}
			p.restateEntry(&tickets[i])
		}
	}
	return p.restateDraw()
}

// ticketsByBuyer returns each buyer's tickets oldest first, and the buyers in the order of the list. Winners come
// first: if a winner's order is not restored, they wait again ahead of the others.
func (p *Plan) ticketsByBuyer() [][]Entry {
	byBuyer := map[string][]Entry{}
	for _, entry := range p.repair.Entries {
		byBuyer[entry.UserID] = append(byBuyer[entry.UserID], entry)
	}
	buyers := slices.Collect(maps.Values(byBuyer))
	for _, tickets := range buyers {
		slices.SortFunc(tickets, func(a, b Entry) int { return cmp.Compare(a.Version, b.Version) })
	}
	statusRank := func(latest *Entry) int {
		return slices.Index([]domain.EntryStatus{domain.Won, domain.Waiting, domain.Left, domain.Lost}, latest.Status)
	}
	slices.SortFunc(buyers, func(first, second []Entry) int {
		a, b := &first[len(first)-1], &second[len(second)-1]
		return cmp.Or(cmp.Compare(statusRank(a), statusRank(b)), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Ticket, b.Ticket))
	})
	for _, tickets := range buyers {
		p.voidUnbackedWins(tickets)
	}
	return buyers
}

// voidUnbackedWins takes back the wins among one buyer's tickets whose orders were not restored. The latest ticket
// waits again, and an earlier one is lost.
func (p *Plan) voidUnbackedWins(tickets []Entry) {
	for i := range tickets {
		entry := &tickets[i]
		if entry.Status != domain.Won || p.sale.ByID[entry.OrderID] != nil {
			continue
		}
		entry.Status, entry.OrderID, p.Altered[entry.Ticket] = domain.Waiting, 0, errWaitsAgain
		if i < len(tickets)-1 {
			entry.Status, p.Altered[entry.Ticket] = domain.Lost, errWinIsVoid
		}
	}
}

// isSettledByDraw says that the ticket joins the draw, or leaves it and needs no place in the list.
func (p *Plan) isSettledByDraw(entry *Entry) bool {
	logged := p.entryInLog(entry)
	wasInDraw := logged != nil && logged.InDraw
	if p.sale.Draw.ClosedAt != 0 {
		return wasInDraw
	}
	return entry.InDraw || wasInDraw && entry.Status != domain.Waiting
}

// entryInLog returns nil unless the ticket is its buyer's latest.
func (p *Plan) entryInLog(entry *Entry) *domain.Entry {
	if current := p.sale.Entries[entry.UserID]; current != nil && current.Ticket == entry.Ticket {
		return current
	}
	return nil
}

func (p *Plan) restateEntry(entry *Entry) {
	logged, current := p.entryInLog(entry), p.sale.Entries[entry.UserID]
	if logged == nil && current != nil && (entry.InLog || current.Status == domain.Waiting) {
		p.Altered[entry.Ticket] = errEnteredAgain
		return
	}
	body, inDraw := &domain.EntryRestatement{Status: entry.Status, OrderID: entry.OrderID}, entry.InDraw
	if logged != nil {
		body.Was = logged.Status
	}
	if p.sale.Draw.ClosedAt != 0 {
		inDraw = logged != nil && logged.InDraw
	}
	if entry.InDraw && !inDraw {
		p.Altered[entry.Ticket] = errMissedDraw
	}
	isUnchanged := body.Was == body.Status && logged.InDraw == inDraw
	if isUnchanged && (inDraw || p.Altered[entry.Ticket] != nil) { // An event would cost it its place.
		return
	}
	if err := p.add(&domain.Event{
		Type: domain.EntryRestated, Version: p.sale.Version + 1, UserID: entry.UserID, Ticket: entry.Ticket, InDraw: inDraw, Entry: body,
	}); err != nil {
		p.Altered[entry.Ticket] = err
	}
}

// restateDraw restates the draw if the log lacks it. Later calls do nothing.
func (p *Plan) restateDraw() error {
	seen, logged := p.pendingDraw, p.sale.Draw
	p.pendingDraw = domain.Draw{}
	if !LacksDraw(logged, seen) {
		if p.repair.Resumes && seen.ClosedAt != 0 { // The earlier repair may have ended before its pause.
			p.checkDigest(seen)
		}
		return nil
	}
	if seen.ClosedAt == 0 {
		seen = p.withClosing(seen)
	}
	if logged.ClosedAt != 0 && (logged.Randomness != "" || logged.ClosedAt != seen.ClosedAt || logged.Digest != seen.Digest) {
		p.DrawFault = fmt.Errorf("the draw that was closed at %s has been replaced since the loss by a second one, which stands", seen.ClosedAt)
		return nil
	}
	p.checkDigest(seen)
	p.DrawRestated = true
	return p.add(&domain.Event{Type: domain.DrawRestated, Version: p.sale.Version + 1, Draw: &seen})
}

func (p *Plan) checkDigest(seen domain.Draw) {
	if restored := p.sale.ClosingOfDraw(); restored.Digest != seen.Digest {
		p.DrawFault = fmt.Errorf("the draw keeps its digest of %d tickets, and the %d that the log has now do not give it, so it can no longer be verified",
			seen.Tickets, restored.Tickets)
	}
}

// withClosing completes a draw of which only the DrawHeld is known, since a second draw would be worse.
func (p *Plan) withClosing(held domain.Draw) domain.Draw {
	closing := p.sale.Draw
	if closing.ClosedAt == 0 {
		closing = *p.sale.ClosingOfDraw()
		closing.ClosedAt = p.standInForClosing(held.Round)
		p.DrawFault = errors.New("no store has the closing of the draw, so its closed_at is a stand-in and its digest is that of the restored tickets")
	}
	held.ClosedAt, held.Tickets, held.Digest = closing.ClosedAt, closing.Tickets, closing.Digest
	return held
}

// standInForClosing is a time from draw_at on for which the round is the due one.
func (p *Plan) standInForClosing(round int64) domain.Time {
	at, chain := p.sale.DrawAt, p.sale.Beacon
	if round == 0 || chain == (domain.Beacon{}) {
		return at
	}
	return at + chain.DueAt(round) - chain.DueAt(chain.RoundFor(at))
}

// LacksDraw says whether a witness has seen a step of the draw that the log does not have.
func LacksDraw(logged, seen domain.Draw) bool {
	lacksClosing := seen.ClosedAt != 0 && (seen.ClosedAt != logged.ClosedAt || seen.Digest != logged.Digest)
	return lacksClosing || seen.Randomness != "" && seen.Randomness != logged.Randomness
}
