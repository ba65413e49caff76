package domain_test

import (
	"testing"

	"voucherd/domain"
)

func TestADecisionSaysHowFarItHolds(t *testing.T) {
	s := newShop(t, 5)
	id := s.order(domain.Done, "a")
	s.order(domain.Done, "b")
	propose := func(c domain.Command, now domain.Time) domain.Bounds {
		var sale domain.Sale
		for i := range s.events {
			if err := sale.Apply(&s.events[i]); err != nil {
				t.Fatal(err)
			}
		}
		c.ID = 99
		decision, err := sale.Propose("v", &c, now)
		if err != nil {
			t.Fatal(err)
		}
		return decision.Bounds
	}
	restock := func(stock domain.Count) domain.Command {
		terms := s.Terms
		terms.Stock = stock
		return domain.Command{Action: domain.Change, Terms: &terms, TermsVersion: 1}
	}
	const payBy = opens + payWithin
	pay := domain.Command{Action: domain.Pay, OrderID: id}
	always := propose(domain.Command{Action: domain.ReadOrder, OrderID: id}, opens)
	for name, row := range map[string]struct {
		got    domain.Bounds
		narrow func(*domain.Bounds)
	}{
		"a payment":      {propose(pay, opens), func(b *domain.Bounds) { b.Latest = payBy - 1 }},
		"a late payment": {propose(pay, payBy), func(b *domain.Bounds) { b.Earliest = payBy }},
		"a cut in stock": {propose(restock(3), opens), func(b *domain.Bounds) { b.MostSold = 3 }},
		"a cut too deep": {propose(restock(1), opens), func(b *domain.Bounds) { b.LeastSold = 2 }},
		"an order": {
			propose(domain.Command{Action: domain.Place, UserID: "c"}, opens),
			func(b *domain.Bounds) { b.Earliest, b.Latest, b.MostSold = opens, closes-1, 4 },
		},
	} {
		want := always
		row.narrow(&want)
		if row.got != want || want == always {
			t.Errorf("%s holds within %+v, want %+v", name, row.got, want)
		}
	}
}
