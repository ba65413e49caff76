package logfile

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
)

func creation(perUserLimit domain.Count) *domain.Event {
	terms := &domain.Terms{Kind: domain.Ordinary, Title: "Sale", Stock: domain.Unlimited, PerUserLimit: perUserLimit, PayWithin: 20, ValidFor: 20}
	return &domain.Event{Type: domain.VoucherCreated, VoucherID: "v", Version: 1, Remaining: domain.Unlimited, At: 1, CommandID: 1, Terms: terms}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var orderEvents = append(slices.DeleteFunc(domain.EventTypes(), func(t domain.EventType) bool {
	_, to := t.Transition()
	return to == ""
}), domain.OrderRestated)

// anyEvent has the next version, and may be right or wrong in all that concerns an order.
func anyEvent(random *rand.Rand, sale *domain.Sale) *domain.Event {
	e := &domain.Event{
		Type:      pick(random, orderEvents...),
		VoucherID: "v", Version: sale.Version + 1, Remaining: domain.Unlimited, At: sale.At + domain.Time(random.IntN(8)),
		CommandID: domain.ID(1000 + sale.Version), OrderID: domain.ID(1 + random.IntN(12)), UserID: pick(random, "ann", "bob", "cy"),
	}
	if e.Type == domain.VoucherOrdered {
		e.CommandID, e.PayBy, e.IdempotencyKey = pick(random, e.OrderID, e.OrderID, 1), e.At+20, pick(random, "", "a", "b")
	}
	if e.Type == domain.OrderRedeemed || e.Type == domain.OrderUnredeemed {
		e.Reference = pick(random, "", "a", "b")
	}
	if order := sale.ByID[e.OrderID]; order != nil && e.Type == domain.OrderLapsed {
		e.UseBy = sale.UseByOf(order)
	}
	if e.Type == domain.OrderRestated {
		e.Restatement = &domain.Restatement{Was: pick(random, "", domain.Unpaid, domain.Paid), Status: pick(random, statuses...), CreatedAt: 1}
	}
	return e
}

func TestACompactSaleJudgesAsAWholeOneDoes(t *testing.T) {
	verdicts := map[string]int{}
	for seed := range uint64(400) {
		random, whole, compact := rand.New(rand.NewPCG(seed, 0)), &domain.Sale{}, newCompactSale()
		if seed%2 == 0 {
			compact = newAuditedSale()
		}
		e := creation(pick(random, 1, 2, domain.Unlimited))
		for range 600 {
			var want error
			if compact.audited {
				want = whole.Permits(e)
			}
			if want == nil {
				want = whole.Apply(e)
			}
			if got := compact.Apply(e); (got == nil) != (want == nil) {
				t.Fatalf("seed %d, %+v:\n got %v\nwant %v", seed, e, got, want)
			}
			words := strings.Fields(fmt.Sprint(want))
			verdicts[words[len(words)-1]]++
			if want == nil && compact.audited {
				verdicts[string(e.Type)]++
			}
			e = anyEvent(random, whole)
		}
	}
	for _, accepted := range orderEvents {
		if verdicts[string(accepted)] == 0 {
			t.Errorf("no audit has accepted an %s", accepted)
		}
	}
	for _, verdict := range []string{"<nil>", "already_ordered", "done", "wrong_status", "order_not_found", "already", "paid", "redemption_undone"} {
		if verdicts[verdict] == 0 {
			t.Errorf("no verdict has ended in %q: %v", verdict, verdicts)
		}
	}
}

func TestAnAuditKeepsNoRecordsInItsSale(t *testing.T) {
	sale := newAuditedSale()
	err := sale.Apply(creation(1))
	for id := domain.ID(2); id < 1000 && err == nil; id++ {
		err = sale.Apply(&domain.Event{
			Type: domain.VoucherOrdered, VoucherID: "v", Version: int64(id), Remaining: domain.Unlimited, At: 1, PayBy: 21,
			CommandID: id, OrderID: id, UserID: id.String(), IdempotencyKey: "key",
		})
	}
	if records := len(sale.ByID) + len(sale.Buyers) + len(sale.Keys); err != nil || records > 3 {
		t.Fatalf("it holds %d records, %v", records, err)
	}
}

func TestATableKeepsKeysThatShareABucket(t *testing.T) {
	const keys = 100_000 // More than there are buckets.
	squares := table[int, int]{}
	for key := range keys {
		squares.set(key, 0)
		squares.set(key, key*key)
	}
	for key := range keys + 100 {
		if square, found := squares.get(key); found != (key < keys) || found && square != key*key {
			t.Fatalf("%d: got %d, %v", key, square, found)
		}
	}
}
