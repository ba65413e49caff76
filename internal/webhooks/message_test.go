package webhooks

import (
	"strings"
	"testing"

	"voucherd/domain"
)

func TestOnlyTheEventsOfOneOrderOrTicketWaitForEachOther(t *testing.T) {
	lanes := [][]domain.Event{
		{{Type: domain.VoucherChanged}, {Type: domain.DrawClosed}, {Type: domain.DrawHeld}},
		{{Type: domain.EntryMade, Ticket: "7"}, {Type: domain.EntryLeft, Ticket: "7"}},
		{{Type: domain.EntryMade, Ticket: "a"}, {Type: domain.EntryLost, Ticket: "a"}},
		{{Type: domain.VoucherOrdered, Ticket: "b", OrderID: 7}, {Type: domain.OrderPaid, OrderID: 7}},
	}
	taken := map[string]bool{}
	for _, events := range lanes {
		lane := messageOf(&events[0], nil).Lane
		if taken[lane] {
			t.Errorf("%+v waits for the events of another", events[0])
		}
		taken[lane] = true
		for i := range events {
			if got := messageOf(&events[i], nil).Lane; got != lane {
				t.Errorf("%s is in the lane %s, and may pass the %s in %s", events[i].Type, got, events[0].Type, lane)
			}
		}
	}
}

func TestRestatementsAreSentOnlyOnRequest(t *testing.T) {
	for _, eventType := range domain.EventTypes() {
		isRestatement := strings.HasSuffix(string(eventType), "Restated")
		if Types(nil).includes(eventType) == isRestatement {
			t.Errorf("the default is wrong for %s", eventType)
		}
		if !(Types{eventType}).includes(eventType) {
			t.Errorf("%s is not sent on request", eventType)
		}
	}
}
