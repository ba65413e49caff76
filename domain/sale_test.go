package domain_test

import (
	"errors"
	"strings"
	"testing"

	"voucherd/domain"
)

const (
	opens, closes domain.Time = 1000_000000, 2000_000000
	payWithin                 = 60_000000
)

// shop runs commands on one voucher.
type shop struct {
	*testing.T
	domain.Sale
	now    domain.Time
	events []domain.Event
	lastID domain.ID
}

func newShop(t *testing.T, stock domain.Count) *shop {
	s := &shop{T: t, now: 1}
	s.run(domain.Done, domain.Command{Action: domain.Create, Terms: &domain.Terms{
		Kind: domain.Flash, Title: "t", Stock: stock, PerUserLimit: 1, BeginsAt: opens, EndsAt: closes, PayWithin: payWithin,
	}})
	s.now = opens
	return s
}

func (s *shop) run(want domain.Outcome, c domain.Command) domain.Order {
	s.Helper()
	s.lastID++
	c.ID = s.lastID
	answer, event, err := s.Decide("v", &c, s.now)
	if err != nil || answer.Outcome != want {
		s.Fatalf("%+v at %d: got %s, %v; want %s", c, s.now, answer.Outcome, err, want)
	}
	if event != nil {
		s.events = append(s.events, *event)
	}
	return answer.Order
}

func (s *shop) order(want domain.Outcome, user string) domain.ID {
	s.Helper()
	return s.run(want, domain.Command{Action: domain.Place, UserID: user}).ID
}

func TestTheWindowIncludesItsStartAndExcludesItsEnd(t *testing.T) {
	s := newShop(t, 2)
	s.now = opens - 1
	s.order(domain.NotStarted, "a")
	s.now = opens
	won := s.order(domain.Done, "a")
	s.now = closes - 1
	s.order(domain.Done, "b")
	s.order(domain.SoldOut, "c")
	s.now = closes
	s.order(domain.Ended, "c")
	if named := s.order(domain.AlreadyOrdered, "a"); named != won {
		t.Fatalf("the winner of %s is told %s", won, named)
	}
}

func TestEveryStepFromEveryStatus(t *testing.T) {
	steps := []domain.Action{domain.Pay, domain.Cancel, domain.Redeem, domain.Refund}
	const done, same, wrong = domain.Done, domain.Unchanged, domain.WrongStatus
	for _, row := range []struct {
		path      []domain.Action
		remaining domain.Count
		outcomes  [4]domain.Outcome
	}{
		{nil, 0, [...]domain.Outcome{done, done, wrong, wrong}},
		{[]domain.Action{domain.Pay}, 0, [...]domain.Outcome{same, wrong, done, done}},
		{[]domain.Action{domain.Cancel}, 1, [...]domain.Outcome{wrong, same, wrong, wrong}},
		{[]domain.Action{domain.Expire}, 1, [...]domain.Outcome{wrong, wrong, wrong, wrong}},
		{[]domain.Action{domain.Pay, domain.Redeem}, 0, [...]domain.Outcome{wrong, wrong, wrong, wrong}},
		{[]domain.Action{domain.Pay, domain.Refund}, 1, [...]domain.Outcome{wrong, wrong, wrong, same}},
	} {
		for i, step := range steps {
			s := newShop(t, 1)
			id := s.order(done, "a")
			for _, earlier := range row.path {
				if earlier == domain.Expire {
					s.now += payWithin
				}
				s.run(done, domain.Command{Action: earlier, OrderID: id})
			}
			before := s.Tally
			s.run(row.outcomes[i], domain.Command{Action: step, OrderID: id})
			if before.Remaining != row.remaining || (s.Tally == before) == (row.outcomes[i] == done) {
				t.Errorf("%s after %v: the tally went from %+v to %+v", step, row.path, before, s.Tally)
			}
		}
	}
}

func TestAReferenceMakesARepeatSafe(t *testing.T) {
	s := newShop(t, 1)
	id := s.order(domain.Done, "a")
	s.run(domain.Done, domain.Command{Action: domain.Pay, OrderID: id, Note: "payment"})
	s.run(domain.Done, domain.Command{Action: domain.Redeem, OrderID: id, Note: "till 1"})
	s.run(domain.Unchanged, domain.Command{Action: domain.Redeem, OrderID: id, Note: "till 1"})
	s.run(domain.WrongStatus, domain.Command{Action: domain.Redeem, OrderID: id, Note: "till 2"})
	s.run(domain.Unchanged, domain.Command{Action: domain.Pay, OrderID: id, Note: "payment"})
}

func TestAPaymentIsRefusedFromPayByOn(t *testing.T) {
	s := newShop(t, 2)
	early, late := s.order(domain.Done, "a"), s.order(domain.Done, "b")
	s.now += payWithin - 1
	s.run(domain.WrongStatus, domain.Command{Action: domain.Expire, OrderID: early})
	s.run(domain.Done, domain.Command{Action: domain.Pay, OrderID: early})
	s.now++
	if order := s.run(domain.WrongStatus, domain.Command{Action: domain.Pay, OrderID: late}); order.Status != domain.Expired || s.Remaining != 1 {
		t.Fatalf("the order is %s, and %d remain", order.Status, s.Remaining)
	}
	s.order(domain.Done, "b")
}

func TestAFoldRefusesWhatDoesNotFollow(t *testing.T) {
	s := newShop(t, 1)
	s.run(domain.Done, domain.Command{Action: domain.Cancel, OrderID: s.order(domain.Done, "a")})
	for want, spoil := range map[string]func(*domain.Event){
		"version 3 was due": func(e *domain.Event) { e.Version++ },
		"is before":         func(e *domain.Event) { e.At-- },
		"where 1 follows":   func(e *domain.Event) { e.Remaining = 0 },
		"has no order":      func(e *domain.Event) { e.UserID = "b" },
		"is unpaid":         func(e *domain.Event) { e.Type = domain.OrderRefunded },
		"exists already":    func(e *domain.Event) { e.Type = domain.VoucherOrdered },
		"more units sold":   func(e *domain.Event) { e.Type, e.OrderID, e.Remaining = domain.VoucherOrdered, 99, domain.Unlimited },
		"has it once":       func(e *domain.Event) { e.Type, e.Terms = domain.VoucherCreated, s.events[0].Terms },
	} {
		var fold domain.Sale
		if err := errors.Join(fold.Apply(&s.events[0]), fold.Apply(&s.events[1])); err != nil {
			t.Fatal(err)
		}
		spoilt := s.events[2]
		spoil(&spoilt)
		if err := fold.Apply(&spoilt); !errors.Is(err, domain.ErrBroken) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := fold.Apply(&s.events[2]); err != nil || !fold.Holds(&s.events[2]) || fold.Holds(&spoilt) {
			t.Errorf("after the refusal of %q: %v", want, err)
		}
	}
}

func TestPermitsKnowsTheRulesThatAFoldDoesNot(t *testing.T) {
	s := newShop(t, 5)
	s.order(domain.Done, "a")
	next := s.events[1]
	next.Version, next.Remaining, next.CommandID, next.OrderID, next.UserID = 3, 3, 99, 99, "b"
	overLimit, tooLate := next, next
	overLimit.UserID, tooLate.At, tooLate.PayBy = "a", closes, closes+payWithin
	if s.Permits(&next) != nil || s.Permits(&overLimit) == nil || s.Permits(&tooLate) == nil {
		t.Fatalf("got %v, %v and %v", s.Permits(&next), s.Permits(&overLimit), s.Permits(&tooLate))
	}
}

func TestAVoidedSaleIsResumedOnlyOnceItsOrdersAreCancelled(t *testing.T) {
	s := newShop(t, 1)
	id := s.order(domain.Done, "a")
	change := func(want domain.Outcome, patch domain.Patch) {
		terms, err := patch.Apply(s.Terms)
		if err != nil {
			t.Fatal(err)
		}
		s.run(want, domain.Command{Action: domain.Change, Terms: &terms, TermsVersion: s.TermsVersion})
	}
	change(domain.Done, domain.Patch{Void: true})
	change(domain.HasOrders, domain.Patch{Paused: new(false)})
	s.run(domain.Done, domain.Command{Action: domain.Void, OrderID: id})
	change(domain.Done, domain.Patch{Paused: new(false)})
	s.order(domain.Done, "b")
}
