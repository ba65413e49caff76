package ordering_test

import (
	"errors"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/redisscripts"
)

func TestAppendWithUnknownFateTakesEffectOnce(t *testing.T) {
	for name, fault := range map[string]interceptor{
		"the log holds the mark and nothing more": func(func() error) error { return errLost },
		"the log holds a prefix of the outbox":    func(send func() error) error { return errors.Join(send(), errLost) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStores(t, 5)
			i := s.start(redisscripts.Rate{})
			i.nextAppend.set(fault)
			i.want(place("alice"), domain.Done)
			i.want(place("bob"), domain.Done)
			s.wantBuyers("alice", "bob")
			if n := i.reloads.Load(); n != 0 {
				t.Errorf("%d reloads of a gate that was right", n)
			}
		})
	}
}

func TestGateBehindTheLogIsReloaded(t *testing.T) {
	s := newStores(t, 2)
	rewind := s.snapshot(s.gateRedis)
	alice := s.other.want(place("alice"), domain.Done).Order
	s.other.settle()

	rewind()
	s.other.want(domain.Command{Action: domain.ReadOrder, OrderID: alice.ID}, domain.Unchanged)
	rewind()
	s.other.want(place("bob"), domain.Done)
	s.other.settle()
	rewind()
	s.other.want(place("carol"), domain.SoldOut)
	s.wantBuyers("alice", "bob")
}

func TestLogWithoutTheMarkHalts(t *testing.T) {
	s := newStores(t, 5)
	rollBack := s.snapshot(s.logRedis)
	s.other.want(place("alice"), domain.Done)
	s.other.settle()
	rollBack()

	var err error
	testkit.Eventually(t, "a decision", func() bool {
		_, err = s.other.Execute(voucherID, place("bob"))
		return !errors.Is(err, domain.ErrUnavailable)
	})
	if !errors.Is(err, domain.ErrHalted) {
		t.Errorf("got %v, want a halt", err)
	}
	s.wantBuyers()
}

func TestVersionGivenToSomebodyElseProvesNothing(t *testing.T) {
	s := newStores(t, 2)
	rewind := s.snapshot(s.gateRedis)
	i := s.start(redisscripts.Rate{})
	i.nextOrder.set(func(send func() error) error {
		s.abandon(place("nobody"), time.Second)
		err := send() // Alice gets version 3, and has to wait for the lease's holder.
		rewind()
		s.other.want(place("bob"), domain.Done)
		s.other.want(place("carol"), domain.Done) // Version 3 is now committed.
		return err
	})
	i.want(place("alice"), domain.SoldOut)
	s.wantBuyers("bob", "carol")
}
