package ordering_test

import (
	"errors"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/testkit/rig"
	"voucherd/redisscripts"
)

func wantUndecided(t *testing.T, i *instance, command domain.Command) {
	t.Helper()
	if answer, err := i.Execute(voucherID, command); !errors.Is(err, domain.ErrUnavailable) {
		t.Fatalf("got %q and the error %v for a command that can still take effect", answer.Outcome, err)
	}
}

func TestNoRefusalWhileAnEarlierCallMayStillReachTheGate(t *testing.T) {
	s := newStores(t, 1)
	s.other.want(place("alice"), domain.Done)
	i := s.start(redisscripts.Rate{})
	// If this call is only late, and alice cancels before it arrives, bob has an order.
	i.nextOrder.set(func(func() error) error { return errLost })
	wantUndecided(t, i, place("bob"))
	i.want(place("bob"), domain.SoldOut)
}

func TestNoRefusalWhileAForgottenOutboxMayStillReachTheLog(t *testing.T) {
	s := newStores(t, 1)
	alice := s.other.want(place("alice"), domain.Done).Order
	s.other.settle()
	rewind := s.snapshot(s.gateRedis)
	i := s.start(redisscripts.Rate{})
	bringBack := make(chan func(), 1)
	i.nextOrder.set(func(send func() error) error {
		s.abandon(domain.Command{Action: domain.Cancel, OrderID: alice.ID}, time.Second)
		err := send()
		bringBack <- s.snapshot(s.gateRedis)
		rewind()
		return err
	})
	i.nextAppend.set(func(func() error) error { return errLost }) // In case the lease has run out.
	wantUndecided(t, i, place("bob"))

	(<-bringBack)()
	s.other.settle()
	s.wantBuyers("alice", "bob")
}

func TestRunningACommandAgainDoesNotWaiveItsRate(t *testing.T) {
	for name, disturb := range map[string]func(*stores, *instance){
		"the gate was missing": func(s *stores, _ *instance) {
			must(s.t, s.gateRedis.Del(s.t.Context(), rig.GateKey(voucherID, "gate")).Err())
		},
		"the append after its refusal failed": func(s *stores, i *instance) {
			s.abandon(place("bob"), 0)
			i.nextAppend.set(func(func() error) error { return errLost })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStores(t, 5)
			i := s.start(redisscripts.Rate{Requests: 1, Window: time.Hour})
			i.want(place("alice"), domain.Done)
			i.settle()
			disturb(s, i)
			i.want(domain.Command{Action: domain.Place, UserID: "alice"}, domain.RateLimited)
		})
	}
}

func TestFreezeDuringAnAppendDoesNotMakeAnOldRefusalFresh(t *testing.T) {
	s := newStores(t, 1)
	i := s.start(redisscripts.Rate{})
	thawed := make(chan struct{})
	i.nextAppend.set(func(send func() error) error {
		defer close(thawed)
		rewind := s.snapshot(s.gateRedis)
		err := send()
		alice := s.other.want(place("alice"), domain.Done).Order
		s.other.want(domain.Command{Action: domain.Cancel, OrderID: alice.ID}, domain.Done)
		time.Sleep(time.Second) // The age that a refusal may have.
		rewind()
		return err
	})
	i.want(place("alice"), domain.Done)
	<-thawed
	i.want(place("bob"), domain.Done)
}
