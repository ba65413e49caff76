package draw

import (
	"maps"
	"slices"

	"voucherd/domain"
)

// lots is a voucher's history folded into the tickets of its draw. A whole [domain.Sale] would take
// twice the memory.
type lots struct {
	domain.History
	buyerOf map[domain.Ticket]string
}

func newLots() *lots { return &lots{buyerOf: map[domain.Ticket]string{}} }

func (l *lots) Apply(e *domain.Event) error {
	if err := l.History.Apply(e); err != nil {
		return err
	}
	switch {
	case e.InDraw:
		l.buyerOf[e.Ticket] = e.UserID
	case e.Type != domain.VoucherOrdered: // That does not repeat in_draw.
		delete(l.buyerOf, e.Ticket)
	}
	return nil
}

func (l *lots) tickets() []domain.Ticket {
	return slices.AppendSeq(make([]domain.Ticket, 0, len(l.buyerOf)), maps.Keys(l.buyerOf))
}

// closing is the body of the DrawClosed that these tickets give.
func (l *lots) closing() *domain.Draw {
	return &domain.Draw{Tickets: int64(len(l.buyerOf)), Digest: domain.DigestOf(l.tickets())}
}

// rankedBuyers has the best first.
func (l *lots) rankedBuyers(randomness string) []string {
	tickets := l.tickets()
	domain.Rank(tickets, randomness, func(ticket domain.Ticket) domain.Ticket { return ticket })
	buyers := make([]string, len(tickets))
	for i, ticket := range tickets {
		buyers[i] = l.buyerOf[ticket]
	}
	return buyers
}
