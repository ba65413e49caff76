package ordering_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/redisscripts"
)

// behindAnAppend queues a flood behind an append that waits, and then one more buyer's order. It
// returns how many places the flood has taken.
func behindAnAppend(t *testing.T, i *instance, size int, send func(n int)) (places int) {
	var flood sync.WaitGroup
	defer flood.Wait()
	reached, resume := stop(t, &i.nextAppend)
	flood.Go(func() { i.decided(place("first")) })
	reached()
	var returned atomic.Int64
	for n := range size {
		flood.Go(func() {
			send(n)
			returned.Add(1)
		})
	}
	testkit.Eventually(t, "the flood to arrive", func() bool { return i.Queued()+i.Sharing()+int(returned.Load()) >= size })
	places = i.Queued()
	resume()
	i.want(place("last"), domain.Done)
	return places
}

func TestEqualReadsTakeOnePlaceInALongQueue(t *testing.T) {
	s := newStores(t, 5)
	order := s.other.want(place("alice"), domain.Done).Order
	s.other.settle()
	i := s.start(redisscripts.Rate{})
	places := behindAnAppend(t, i, 3000, func(n int) {
		switch n % 3 {
		case 0:
			if answer := i.decided(domain.Command{Action: domain.View}); answer.Voucher.Sold() < 2 {
				t.Errorf("a read got %+v", answer.Voucher)
			}
		case 1:
			if answer := i.decided(domain.Command{Action: domain.ReadOrder, OrderID: order.ID, UserID: "alice"}); answer.Order != order {
				t.Errorf("alice got %+v", answer)
			}
		default:
			i.want(domain.Command{Action: domain.ReadOrder, OrderID: order.ID, UserID: "mallory"}, domain.OrderNotFound)
		}
	})
	if places > 1003 {
		t.Errorf("three reads have taken %d places", places)
	}
}

func TestOneBuyerHasFewPlacesInALongQueue(t *testing.T) {
	i := newStores(t, 5).start(redisscripts.Rate{})
	read := func(n int) domain.Command {
		return domain.Command{Action: domain.ReadOrder, OrderID: domain.ID(n + 1), UserID: "mallory"}
	}
	places := behindAnAppend(t, i, 3000, func(n int) {
		if _, err := i.Execute(voucherID, read(n)); err != nil && !errors.Is(err, domain.ErrUnavailable) {
			t.Error(err)
		}
	})
	if places > 1100 {
		t.Errorf("one buyer has taken %d places", places)
	}
	i.want(read(0), domain.OrderNotFound)
}

func TestOrdersDoNotQueueBehindLargeCreations(t *testing.T) {
	const creations, slots = 60, 16
	s := newStores(t, 5)
	i := s.start(redisscripts.Rate{})
	i.want(place("alice"), domain.Done)
	terms := &domain.Terms{Kind: domain.Flash, Title: "Large", Rules: strings.Repeat("规", 20_000), Stock: 1, PerUserLimit: 1}
	outboxes := func() int { return len(s.gateRedis.Keys(t.Context(), "*large*outbox").Val()) }

	reached, resume := stop(t, &i.nextAppend)
	var creating sync.WaitGroup
	defer creating.Wait()
	defer resume()
	for n := range creations {
		creating.Go(func() { _, _ = i.Execute(fmt.Sprint("large-", n), domain.Command{Action: domain.Create, Terms: terms}) })
	}
	reached()
	testkit.Eventually(t, "every slot to be taken", func() bool { return outboxes() >= slots })
	// This needs a slot at the gate and one at the log, so the creations that wait hold neither.
	testkit.Eventually(t, "a look-up to pass", func() bool {
		answer, _ := i.Execute("made-up", domain.Command{Action: domain.View})
		return answer.Outcome == domain.VoucherNotFound
	})
	creating.Go(func() { i.want(place("bob"), domain.Done) })
	testkit.Eventually(t, "the order to be decided", func() bool {
		gate, err := i.Gate.Inspect(t.Context(), voucherID)
		return err == nil && gate.Orders == 2
	})
	if ahead := outboxes(); ahead != slots {
		t.Errorf("%d large events are ahead of the order, want %d", ahead, slots)
	}
}
