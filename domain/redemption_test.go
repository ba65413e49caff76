package domain_test

import (
	"strconv"
	"testing"

	"voucherd/domain"
)

const (
	code                           domain.Code  = "7K3Q-9XWD-1M0B-TZ4H"
	till, otherTill, helpDesk      domain.Actor = "till:1", "till:2", "support:desk"
	minute, useFrom, useBy, during domain.Time  = 60_000000, 3000_000000, 9000_000000, 5000_000000
)

// newPaidOrder gives a voucher with codes, and one order that was paid when the sale opened.
func newPaidOrder(t *testing.T, validFor domain.Duration) (*shop, domain.ID) {
	s := &shop{T: t, now: opens}
	s.run(domain.Done, domain.Command{Action: domain.Create, Terms: &domain.Terms{
		Kind: domain.Flash, Title: "t", ShopID: "A", Stock: 1, PerUserLimit: 1,
		Codes: domain.GeneratedCodes, UseFrom: useFrom, UseBy: useBy, ValidFor: validFor,
	}})
	id := s.order(domain.Done, "a")
	s.run(domain.Done, domain.Command{Action: domain.Pay, OrderID: id, NewCode: code})
	return s, id
}

func redeem(by domain.Actor, reference string) domain.Command {
	return domain.Command{Action: domain.Redeem, ShownCode: code, Actor: by, Note: reference}
}

func undo(by domain.Actor, reference string) domain.Command {
	return domain.Command{Action: domain.Unredeem, ShownCode: code, Actor: by, Note: reference, AsTill: by != helpDesk}
}

func TestWhatMayFollowARedemption(t *testing.T) {
	undone := []domain.Command{undo(till, "r1")}
	redeemedAgain := []domain.Command{undo(till, "r1"), redeem(till, "r2")}
	for name, row := range map[string]struct {
		before  []domain.Command
		later   domain.Time
		command domain.Command
		outcome domain.Outcome
		status  domain.Status
	}{
		"the till's retry":             {nil, 0, redeem(till, "r1"), domain.Unchanged, domain.Redeemed},
		"another receipt":              {nil, 0, redeem(till, "r2"), domain.WrongStatus, domain.Redeemed},
		"another till's equal receipt": {nil, 0, redeem(otherTill, "r1"), domain.WrongStatus, domain.Redeemed},
		"the till's undo, in time":     {nil, 15*minute - 1, undo(till, "r1"), domain.Done, domain.Paid},
		"the till's undo, too late":    {nil, 15 * minute, undo(till, "r1"), domain.Forbidden, domain.Redeemed},
		"another till's undo":          {nil, 0, undo(otherTill, "r1"), domain.Forbidden, domain.Redeemed},
		"a late undo by support":       {nil, 60 * minute, undo(helpDesk, "r1"), domain.Done, domain.Paid},
		"an undo of another receipt":   {nil, 0, undo(helpDesk, "r2"), domain.WrongStatus, domain.Redeemed},
		"a retry after the undo":       {undone, 0, redeem(till, "r1"), domain.RedemptionUndone, domain.Paid},
		"a new receipt after the undo": {undone, 0, redeem(otherTill, "r2"), domain.Done, domain.Redeemed},
		"a late retry of the undo":     {redeemedAgain, 20 * minute, undo(till, "r1"), domain.Unchanged, domain.Redeemed},
	} {
		t.Run(name, func(t *testing.T) {
			s, id := newPaidOrder(t, 0)
			s.now = during
			s.run(domain.Done, redeem(till, "r1"))
			for _, command := range row.before {
				s.run(domain.Done, command)
			}
			s.now += row.later
			s.run(row.outcome, row.command)
			if status := s.ByID[id].Status; status != row.status {
				t.Fatalf("the order is %s, want %s", status, row.status)
			}
		})
	}
}

func TestAnOrderRemembersFiftyUndos(t *testing.T) {
	s, _ := newPaidOrder(t, 0)
	s.now = during
	for i := range 50 {
		s.run(domain.Done, redeem(till, strconv.Itoa(i)))
		s.run(domain.Done, undo(till, strconv.Itoa(i)))
	}
	s.run(domain.RedemptionUndone, redeem(till, "0"))
	s.run(domain.Done, redeem(till, "last"))
	s.run(domain.TooManyUndos, undo(helpDesk, "last"))
}

func TestACodeDoesNotExistForAnotherShop(t *testing.T) {
	s, _ := newPaidOrder(t, 0)
	s.now = during
	command := redeem(till, "r1")
	command.ShopID = "B"
	s.run(domain.OrderNotFound, command)
	command.ShopID = "A"
	s.run(domain.Done, command)
}

func TestValidityIncludesItsStartAndExcludesTheEarlierEnd(t *testing.T) {
	const short, long = domain.Duration(during - opens), domain.Duration(2 * useBy)
	for _, row := range []struct {
		validFor domain.Duration
		now      domain.Time
		outcome  domain.Outcome
		status   domain.Status
	}{
		{0, useFrom - 1, domain.NotValidYet, domain.Paid},
		{0, useFrom, domain.Done, domain.Redeemed},
		{0, useBy - 1, domain.Done, domain.Redeemed},
		{0, useBy, domain.WrongStatus, domain.Lapsed},
		{short, during - 1, domain.Done, domain.Redeemed},
		{short, during, domain.WrongStatus, domain.Lapsed},
		{long, useBy, domain.WrongStatus, domain.Lapsed},
	} {
		s, id := newPaidOrder(t, row.validFor)
		s.now = row.now
		s.run(row.outcome, redeem(till, "r1"))
		if status := s.ByID[id].Status; status != row.status {
			t.Errorf("%+v: the order is %s", row, status)
		}
	}
}

func TestALapsedOrderKeepsItsUnitUntilItIsRefunded(t *testing.T) {
	s, id := newPaidOrder(t, 0)
	s.now = useBy - 1
	s.run(domain.WrongStatus, domain.Command{Action: domain.Lapse, OrderID: id})
	s.now = useBy
	s.run(domain.Done, domain.Command{Action: domain.Lapse, OrderID: id})
	afterLapse := s.Remaining
	s.run(domain.Done, domain.Command{Action: domain.Refund, OrderID: id})
	if afterLapse != 0 || s.Remaining != 1 {
		t.Fatalf("%d remain after the lapse, and %d after the refund", afterLapse, s.Remaining)
	}
}

func TestAPaymentIsRefusedFromUseByOn(t *testing.T) {
	s, first := newPaidOrder(t, 0)
	s.run(domain.Done, domain.Command{Action: domain.Refund, OrderID: first})
	s.now = useBy - 1
	late := s.order(domain.Done, "b")
	s.now = useBy
	if order := s.run(domain.WrongStatus, domain.Command{Action: domain.Pay, OrderID: late}); order.Status != domain.Expired {
		t.Fatalf("the order is %s", order.Status)
	}
}
