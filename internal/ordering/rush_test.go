package ordering_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

// rush is a crowd large enough for commands to be decided ahead, and for answers to be held.
type rush struct {
	*stores
	buying sync.WaitGroup
	mu     sync.Mutex
	told   map[domain.ID]string
}

func (r *rush) buy(i *instance, user string) domain.Outcome {
	answer := i.decided(place(user))
	if answer.Outcome == domain.Done {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.told[answer.Order.ID] = user
	}
	return answer.Outcome
}

func (r *rush) wantLogToHoldTheWinners(count int) {
	r.t.Helper()
	r.buying.Wait()
	var sale domain.Sale
	for record, err := range r.log.Read(r.t.Context(), voucherID, eventstore.Position{}) {
		if must(r.t, err); record.IsEvent() {
			must(r.t, errors.Join(sale.Permits(&record.Event), sale.Apply(&record.Event)))
		}
	}
	if len(sale.ByID) != count || len(r.told) != count {
		r.t.Fatalf("the log has %d orders and %d buyers were told so, want %d", len(sale.ByID), len(r.told), count)
	}
	for id, user := range r.told {
		if order := sale.ByID[id]; order == nil || order.UserID != user {
			r.t.Fatalf("%s was told of order %s, which the log has as %+v", user, id, order)
		}
	}
}

func TestARushSurvivesAGateThatKeepsGoingBack(t *testing.T) {
	const stock, buyers = 4000, 600
	r := &rush{stores: newStores(t, stock), told: map[domain.ID]string{}}
	instances := []*instance{r.other, r.start(redisscripts.Rate{})}
	rewinds := []func(){r.snapshot(r.gateRedis), func() { r.gateRedis.FlushAll(t.Context()) }}

	// Each append is slow, and every fourth finds that the gate has forgotten what was decided meanwhile.
	var appends atomic.Int64
	for _, i := range instances {
		var disturb interceptor
		disturb = func(send func() error) error {
			i.nextAppend.set(disturb)
			time.Sleep(30 * time.Millisecond)
			if count := appends.Add(1); count%4 == 0 && count <= 24 {
				rewinds[count/4%2]()
			}
			return send()
		}
		i.nextAppend.set(disturb)
	}
	for worker := range buyers {
		r.buying.Go(func() {
			for n := 0; r.buy(instances[min(worker%8, 1)], fmt.Sprint(worker, "-", n)) == domain.Done; n++ {
				time.Sleep(time.Duration(worker*n%40) * time.Millisecond) // So that some arrive during each append.
			}
		})
	}
	r.wantLogToHoldTheWinners(stock)
	if instances[0].reloads.Load()+instances[1].reloads.Load() == 0 {
		t.Fatal("the gate was never reloaded")
	}
}
