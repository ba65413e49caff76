package domain_test

import (
	"reflect"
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
		"a cut in stock": {propose(restock(3), opens), func(b *domain.Bounds) { b.Counts = []domain.CountBound{{Counter: domain.UnitsSold, Most: 3}} }},
		"a cut too deep": {propose(restock(1), opens), func(b *domain.Bounds) {
			b.Counts = []domain.CountBound{{Counter: domain.UnitsSold, Least: 2, Most: 1<<53 - 1}}
		}},
		"an order": {
			propose(domain.Command{Action: domain.Place, UserID: "c"}, opens),
			func(b *domain.Bounds) {
				b.Earliest, b.Latest = opens, closes-1
				b.Counts = []domain.CountBound{{Counter: domain.UnitsSold, Most: 4}, {Counter: domain.BuyersWaiting}}
			},
		},
	} {
		want := always
		row.narrow(&want)
		if !reflect.DeepEqual(row.got, want) || reflect.DeepEqual(want, always) {
			t.Errorf("%s holds within %+v, want %+v", name, row.got, want)
		}
	}
}
