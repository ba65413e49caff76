package resilience_test

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const ampleStock = 1_000_000

// sale is a voucher, and what its buyers have been told.
type sale struct {
	t      *testing.T
	client *rig.Client
	id     string
	stock  int
	buyers atomic.Int64

	mu sync.Mutex
	// winners maps an order's id to its buyer.
	winners map[string]string
}

// newSale lets a buyer hold several units, so that an order which ran twice would show.
func newSale(t *testing.T, client *rig.Client, id string, stock int) *sale {
	t.Helper()
	client.Create(fmt.Sprintf(`{"id":%q,"title":"A sale","stock":%d,"per_user_limit":5}`, id, stock))
	return &sale{t: t, client: client, id: id, stock: stock, winners: map[string]string{}}
}

func (s *sale) nextBuyer() string { return "buyer-" + strconv.FormatInt(s.buyers.Add(1), 10) }

// order asks once, with a key that makes asking again safe.
func (s *sale) order(buyer string) rig.Reply {
	return s.note(buyer, s.client.Order(s.id, buyer, "key-of-"+buyer))
}

func (s *sale) note(buyer string, reply rig.Reply) rig.Reply {
	if reply.Outcome() == "201" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.winners[reply.Get("id")] = buyer
	}
	return reply
}

// insist asks until the order is decided.
func (s *sale) insist(buyer string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.order(buyer) })
}

// sell sells to new buyers and returns the last order's id.
func (s *sale) sell(count int) (orderID string) {
	s.t.Helper()
	for range count {
		orderID = s.insist(s.nextBuyer()).Want(s.t, "201").Get("id")
	}
	return orderID
}

func (s *sale) sold() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.winners)
}

func (s *sale) awaitMore(count int) {
	s.t.Helper()
	target := s.sold() + count
	testkit.Eventually(s.t, fmt.Sprint(count, " more orders"), func() bool { return s.sold() >= target })
}

// crowd keeps new buyers coming, each of whom must win, until the returned function is called.
func (s *sale) crowd(buy func(buyer string) rig.Reply) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for pause.For(ctx, 10*time.Millisecond) {
				if buyer := s.nextBuyer(); !s.won(buyer, buy(buyer)) {
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		workers.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

func (s *sale) won(buyer string, reply rig.Reply) bool {
	if reply.Outcome() != "201" {
		s.t.Errorf("%s got %s", buyer, reply)
	}
	return reply.Outcome() == "201"
}

// verify demands that the log, the gate and Postgres hold the winners' orders and no others.
func (s *sale) verify(d *rig.Deployment) {
	s.t.Helper()
	remaining := rig.Retry(func() rig.Reply {
		return s.client.Do(rig.Request{Path: "/v1/vouchers/" + s.id, Key: rig.AdminKey})
	}).Want(s.t, "200").Get("remaining")
	if want := strconv.Itoa(s.stock - s.sold()); remaining != want {
		s.t.Errorf("%s has %s left, want %s", s.id, remaining, want)
	}
	logged := map[string]string{}
	for i, event := range d.Events(s.id) {
		if event.Version != int64(i+1) {
			s.t.Fatalf("event %d of %s has version %d", i+1, s.id, event.Version)
		}
		if event.Type == domain.VoucherOrdered {
			logged[event.OrderID.String()] = event.UserID
		}
	}
	if !maps.Equal(logged, s.winners) {
		s.t.Errorf("the log's %d orders of %s are not those of the %d winners", len(logged), s.id, s.sold())
	}
	d.AwaitProjected(s.id)
	var rows int
	rig.Check(s.t, d.DB().Get(&rows, `SELECT count(*) FROM voucherd.orders WHERE voucher_id = $1`, s.id))
	if rows != s.sold() {
		s.t.Errorf("Postgres has %d orders of %s, want %d", rows, s.id, s.sold())
	}
	d.MustRun(0, "reconcile", "--deep", "--voucher", s.id)
}
