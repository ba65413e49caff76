package ordering_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/testkit"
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

func TestAnEntryThatRunsTwiceDoesNotPassOffALaterPositionAsItsFirst(t *testing.T) {
	s := newStores(t, 1)
	s.other.patch(domain.Patch{Waitlist: new(true), PayWithin: new(domain.Duration(time.Hour / time.Microsecond))})
	s.other.want(domain.Command{Action: domain.Enter, UserID: "alice"}, domain.Done)
	i := s.start(redisscripts.Rate{})
	i.nextProposal.set(func(send func() error) error {
		err := send()
		s.other.want(domain.Command{Action: domain.Leave, UserID: "alice"}, domain.Done)
		return errors.Join(err, errLost)
	})
	if answer := i.want(domain.Command{Action: domain.Enter, UserID: "bob"}, domain.Unchanged); answer.Position != 1 {
		t.Errorf("bob is at position %d after alice has left", answer.Position)
	}
}

func TestAPatchThatChangesNothingShowsTheTermsThatItAskedFor(t *testing.T) {
	s := newStores(t, 100)
	i := s.start(redisscripts.Rate{})
	for round := range 20 {
		i.patch(domain.Patch{Paused: new(false)})
		var callers sync.WaitGroup
		// While the worker is held up, the patches queue for one batch.
		i.nextAppend.set(func(send func() error) error {
			callers.Go(func() { i.patch(domain.Patch{Paused: new(true)}) })
			testkit.Eventually(t, "the pause to queue", func() bool { return i.Queued() == 1 })
			callers.Go(func() {
				if answer := i.patch(domain.Patch{Paused: new(false)}); answer.Voucher.Paused {
					t.Errorf("round %d: a request to resume is answered with a paused voucher", round)
				}
			})
			callers.Go(func() { i.decided(place(fmt.Sprint("second ", round))) })
			testkit.Eventually(t, "all to queue", func() bool { return i.Queued() == 3 })
			return send()
		})
		i.want(place(fmt.Sprint("first ", round)), domain.Done)
		callers.Wait()
	}
}
