package loadtest

import (
	"slices"
	"testing"

	"voucherd/domain"
	"voucherd/internal/drawcheck"
)

// heldDraw is what judgeDraw is given.
type heldDraw struct {
	result Result
	buyers []buyer
	stored stored
	report drawcheck.Report
}

// soundDraw has two units for three buyers.
func soundDraw() *heldDraw {
	return &heldDraw{
		result: Result{Stock: 2, Draw: &DrawFigures{}},
		buyers: []buyer{{ticket: "a"}, {ticket: "b"}, {ticket: "c"}},
		stored: stored{orders: []reply{{UserID: userID(0)}, {UserID: userID(1)}}},
		report: drawcheck.Report{
			Findings: []drawcheck.Finding{{Level: drawcheck.Sound}, {Level: drawcheck.Note}},
			Tickets:  []drawcheck.Ticket{{Ticket: "a", Status: domain.Won}, {Ticket: "b", Status: domain.Won}, {Ticket: "c", Status: domain.Waiting}},
		},
	}
}

func TestEachFlawOfADrawFailsItsCheck(t *testing.T) {
	for _, c := range []struct {
		check string
		flaw  func(*heldDraw)
	}{
		{"", func(*heldDraw) {}},
		{"lost tickets", func(d *heldDraw) { d.report.Tickets = d.report.Tickets[:2] }},
		{"lost tickets", func(d *heldDraw) { d.report.Tickets[2].Status = domain.Left }},
		{"lost tickets", func(d *heldDraw) { d.buyers = append(d.buyers, buyer{ticket: "c"}) }},
		{"tickets that nobody was given", func(d *heldDraw) { d.buyers = d.buyers[:2] }},
		{"objections of the verifier", func(d *heldDraw) { d.report.Findings[0].Level = drawcheck.Fault }},
		{"objections of the verifier", func(d *heldDraw) { d.report.Findings[0].Level = drawcheck.Unchecked }},
		{"oversold units", func(d *heldDraw) { d.result.Stock = 1 }},
		{"missing winners", func(d *heldDraw) { d.result.Stock = 9 }},
		{"winners without an order", func(d *heldDraw) { d.stored.orders = d.stored.orders[:1] }},
		{"orders without a win", func(d *heldDraw) { d.stored.orders[1].UserID = userID(2) }},
		{"orders without a win", func(d *heldDraw) { d.stored.orders[1].UserID = userID(0) }},
		{"refused buyers", func(d *heldDraw) { d.result.Refused = 1 }},
		{"buyers without an answer", func(d *heldDraw) { d.result.Unanswered = 1 }},
	} {
		d := soundDraw()
		c.flaw(d)
		d.result.judgeDraw(d.buyers, d.stored, &d.report)
		isSound := c.check == ""
		if d.result.Passed != isSound || !isSound && !slices.Contains(d.result.Checks, Check{c.check, 1}) {
			t.Errorf("%q: got %+v", c.check, d.result.Checks)
		}
	}
}
