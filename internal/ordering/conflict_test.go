package ordering_test

import (
	"errors"
	"testing"

	"voucherd/domain"
	"voucherd/redisscripts"
)

func TestACommandWhoseOrderMovesMeanwhileIsDecidedAgain(t *testing.T) {
	s := newStores(t, 1)
	order := s.other.want(place("alice"), domain.Done).Order
	i := s.start(redisscripts.Rate{})
	i.nextProposal.set(func(send func() error) error {
		s.other.want(domain.Command{Action: domain.Cancel, OrderID: order.ID}, domain.Done)
		return send()
	})
	if answer := i.want(domain.Command{Action: domain.Pay, OrderID: order.ID}, domain.WrongStatus); answer.Order.Status != domain.Cancelled {
		t.Errorf("the order is %s", answer.Order.Status)
	}
	i.want(place("bob"), domain.Done)
	s.wantBuyers("alice", "bob")
	if n := i.reloads.Load(); n != 0 {
		t.Errorf("%d reloads of a gate that was right", n)
	}
}

func TestAProposalWhoseReplyIsLostTakesEffectOnce(t *testing.T) {
	s := newStores(t, 1)
	order := s.other.want(place("alice"), domain.Done).Order
	s.other.want(domain.Command{Action: domain.Pay, OrderID: order.ID}, domain.Done)
	i := s.start(redisscripts.Rate{})
	i.nextProposal.set(func(send func() error) error { return errors.Join(send(), errLost) })
	// A second redemption would be refused, so only its command id can make this a success.
	if answer := i.want(domain.Command{Action: domain.Redeem, OrderID: order.ID}, domain.Done); answer.Order.Version != 4 {
		t.Errorf("got %+v", answer.Order)
	}
	s.wantBuyers("alice")
}
