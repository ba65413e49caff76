package reconciler

import (
	"testing"

	"voucherd/domain"
	"voucherd/internal/history"
	"voucherd/internal/recovery"
)

func TestATicketWhoseEndNoWitnessHasDoesNotWaitOn(t *testing.T) {
	logged := &loggedTickets{byTicket: map[domain.Ticket]loggedTicket{}}
	for _, buyer := range []string{"ann", "bob", "cy", "dee", "eve"} {
		entry := domain.Entry{UserID: buyer, Ticket: domain.Ticket(buyer), Status: domain.Waiting, Version: 2}
		logged.byTicket[entry.Ticket] = loggedTicket{Entry: entry}
	}
	e := &evidence{
		fold:   &history.Verified{Fold: &history.Fold[*domain.Sale]{State: &domain.Sale{}}},
		orders: map[domain.ID]recovery.Order{}, firstSeen: map[domain.ID]int64{}, list: newListEvidence(logged),
	}
	// A witness has the whole list at version 20. Bob and Cy have another ticket there, and Dee waits beside her order.
	e.list.completeUpTo = 20
	e.list.considerAsLatest(domain.Entry{UserID: "bob", Ticket: "bob2", Status: domain.Waiting, Version: 15}, false)
	e.list.considerAsLatest(domain.Entry{UserID: "cy", Ticket: "cy2", Status: domain.Waiting, Version: 16}, false)
	e.consider(&domain.Order{ID: 1, UserID: "ann", Status: domain.Unpaid, Version: 25}, false)
	e.consider(&domain.Order{ID: 2, UserID: "bob", Status: domain.Unpaid, Version: 10}, false)
	e.consider(&domain.Order{ID: 3, UserID: "dee", Status: domain.Unpaid, Version: 11}, false)
	e.endStaleTickets()
	for ticket, want := range map[domain.Ticket]domain.Entry{
		"ann": {Status: domain.Won, OrderID: 1}, "bob": {Status: domain.Won, OrderID: 2}, "cy": {Status: domain.Left},
		"bob2": {Status: domain.Waiting}, "cy2": {Status: domain.Waiting}, "dee": {Status: domain.Waiting}, "eve": {Status: domain.Waiting},
	} {
		if got := e.list.known(ticket); got.Status != want.Status || got.OrderID != want.OrderID {
			t.Errorf("ticket %s is %s with order %d, want %s with %d", ticket, got.Status, got.OrderID, want.Status, want.OrderID)
		}
	}
}
