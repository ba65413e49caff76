package loadtest

import (
	"voucherd/domain"
	"voucherd/internal/drawcheck"
)

// judgeDraw compares the tickets that the buyers were given with the public list, and its winners with the orders.
func (r *Result) judgeDraw(buyers []buyer, s stored, report *drawcheck.Report) {
	for _, finding := range report.Findings {
		if finding.Level == drawcheck.Fault || finding.Level == drawcheck.Unchecked {
			r.Draw.Objections = append(r.Draw.Objections, finding.Text)
		}
	}
	unclaimed := make(map[domain.Ticket]domain.EntryStatus, len(report.Tickets))
	for _, t := range report.Tickets {
		unclaimed[t.Ticket] = t.Status
		if t.Status == domain.Won {
			r.Draw.Winners++
		}
	}
	ordersOf := make(map[string]int, len(s.orders))
	for i := range s.orders {
		ordersOf[s.orders[i].UserID]++
	}
	var lostTickets, winnersWithoutOrder, unearnedOrders int
	for i := range buyers {
		ticket, orders := buyers[i].ticket, ordersOf[userID(i)]
		if ticket == "" {
			continue
		}
		status := unclaimed[ticket]
		delete(unclaimed, ticket) // If two buyers were given one ticket, the second has lost theirs.
		switch {
		case status == "" || status == domain.Left:
			lostTickets++
		case status != domain.Won:
			unearnedOrders += orders
		case orders == 0:
			winnersWithoutOrder++
		default:
			unearnedOrders += orders - 1
		}
	}
	due := min(r.Stock, len(report.Tickets))
	r.conclude([]Check{
		{"lost tickets", lostTickets},
		{"tickets that nobody was given", max(0, len(unclaimed)-r.Unanswered)},
		{"objections of the verifier", len(r.Draw.Objections)},
		{"oversold units", max(0, max(r.Draw.Winners, len(s.orders)+s.remaining)-r.Stock)},
		{"missing winners", max(0, due-r.Draw.Winners)},
		{"winners without an order", winnersWithoutOrder},
		{"orders without a win", max(unearnedOrders, len(s.orders)-r.Draw.Winners)},
		{"refused buyers", r.Refused},
		{"buyers without an answer", r.Unanswered},
	})
}
