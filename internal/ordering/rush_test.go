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
	"voucherd/internal/testkit"
	"voucherd/redisscripts"
)

// rush is a crowd of buyers, and what they were told.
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
		must(r.t, err)
		if record.IsEvent() {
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
			for n := 0; r.buy(instances[min(worker%4, 1)], fmt.Sprint(worker, "-", n)) == domain.Done; {
				n++
			}
		})
	}
	r.wantLogToHoldTheWinners(stock)
	if instances[0].reloads.Load()+instances[1].reloads.Load() == 0 {
		t.Fatal("the gate was never reloaded")
	}
}

// stop makes the next call through a trap wait, before it is sent, until resume is called.
func stop(t *testing.T, at *trap) (reached func(), resume func()) {
	var waiting atomic.Bool
	resumed := make(chan struct{})
	at.set(func(send func() error) error {
		waiting.Store(true)
		select {
		case <-resumed:
		case <-t.Context().Done():
		}
		return send()
	})
	return func() { testkit.Eventually(t, "the call", waiting.Load) }, func() { close(resumed) }
}

func TestCommandsDecidedDuringAnAppendAreAnsweredOnlyFromTheLog(t *testing.T) {
	const crowd = 150
	for name, meanwhile := range map[string]func(r *rush, rewind func()){
		"undisturbed":      func(*rush, func()) {},
		"the gate forgets": func(r *rush, _ func()) { r.gateRedis.FlushAll(r.t.Context()) },
		"their versions go to somebody else": func(r *rush, rewind func()) {
			rewind()
			r.buy(r.other, "somebody else")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rush{stores: newStores(t, 1000), told: map[domain.ID]string{}}
			i, rewind := r.start(redisscripts.Rate{}), r.snapshot(r.gateRedis)
			arrive := func(wave string) {
				for n := range crowd {
					r.buying.Go(func() { r.buy(i, fmt.Sprint(wave, n)) })
				}
				testkit.Eventually(t, "the wave to queue", func() bool { return i.Queued() >= crowd })
			}
			// A lone order's append gathers the first wave, and that wave's call gathers the second.
			loneAppend, resumeLone := stop(t, &i.nextAppend)
			r.buying.Go(func() { r.buy(i, "lone") })
			loneAppend()
			arrive("first")
			firstCall, resumeCall := stop(t, &i.nextOrder)
			firstAppend, resumeAppend := stop(t, &i.nextAppend)
			resumeLone()
			firstCall()
			arrive("second")
			resumeCall()
			firstAppend()
			testkit.Eventually(t, "the second wave to be decided ahead", func() bool {
				gate, err := i.Gate.Inspect(t.Context(), voucherID)
				return err == nil && gate.Version == 2+2*crowd
			})
			meanwhile(r, rewind)
			resumeAppend()
			r.buying.Wait()
			r.wantLogToHoldTheWinners(len(r.told))
			if len(r.told) < 1+2*crowd {
				t.Fatalf("only %d buyers have won", len(r.told))
			}
		})
	}
}
