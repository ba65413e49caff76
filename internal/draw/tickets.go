package draw

import (
	"maps"
	"slices"

	"voucherd/domain"
)

// ticketFold is a voucher's history folded into the tickets of its draw. A whole [domain.Sale] would take twice
// the memory.
type ticketFold struct {
	domain.History
	buyerOf map[domain.Ticket]string
	// digest is set when the fold has ended.
	digest string
}

func newTicketFold() *ticketFold { return &ticketFold{buyerOf: map[domain.Ticket]string{}} }

func (f *ticketFold) Apply(e *domain.Event) error {
	if err := f.History.Apply(e); err != nil {
		return err
	}
	switch {
	case e.InDraw:
		f.buyerOf[e.Ticket] = e.UserID
	case e.Type != domain.VoucherOrdered: // A winning ticket stays in the draw, though its order has no in_draw.
		delete(f.buyerOf, e.Ticket)
	}
	return nil
}

func (f *ticketFold) tickets() []domain.Ticket {
	return slices.AppendSeq(make([]domain.Ticket, 0, len(f.buyerOf)), maps.Keys(f.buyerOf))
}

// rankedBuyers returns the tickets' buyers, the best first.
func (f *ticketFold) rankedBuyers(randomness string) []string {
	tickets := f.tickets()
	domain.Rank(tickets, randomness, func(ticket domain.Ticket) domain.Ticket { return ticket })
	buyers := make([]string, len(tickets))
	for i, ticket := range tickets {
		buyers[i] = f.buyerOf[ticket]
	}
	return buyers
}
