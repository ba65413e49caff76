package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"voucherd/internal/pause"
	"voucherd/internal/testkit/receiver"
)

// everyType includes the restatements of a recovery, which are not sent by default.
const everyType = "VoucherCreated,VoucherChanged,VoucherRepaired,VoucherOrdered,OrderPaid,OrderCancelled,OrderExpired," +
	"OrderRedeemed,OrderUnredeemed,OrderRefunded,OrderLapsed,OrderRestated," +
	"EntryMade,EntryLeft,EntryLost,EntryRestated,DrawClosed,DrawHeld,DrawRestated"

// newFlakyReceiver fails one request in six, and all of them for a moment every few seconds. It fails
// no event often enough to get it parked, so each order's events have to arrive in order.
func newFlakyReceiver(t *testing.T) *receiver.Receiver {
	const mostFailures, outageEvery, outageLasts = 3, 5 * time.Second, 300 * time.Millisecond
	ways := []int{0, http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusFound}
	var mu sync.Mutex
	failures, began := map[string]int{}, time.Now()
	r := receiver.New(t)
	r.Answer(func(hook receiver.Hook, _ http.Header) int {
		time.Sleep(rand.N(20 * time.Millisecond))
		mu.Lock()
		defer mu.Unlock()
		isDown := time.Since(began)%outageEvery > outageEvery-outageLasts
		if failures[hook.ID] == mostFailures || !isDown && rand.N(6) > 0 {
			return http.StatusOK
		}
		failures[hook.ID]++
		return ways[rand.N(len(ways))]
	})
	return r
}

// awaitWebhooks needs a log that is at rest.
func (r *run) awaitWebhooks(found *violations) {
	ctx, cancel := context.WithTimeout(r.T.Context(), settleTime)
	defer cancel()
	log := r.readLog()
	wrong := checkWebhooks(log, r.receiver.Accepted())
	for len(wrong) > 0 && pause.For(ctx, 200*time.Millisecond) {
		wrong = checkWebhooks(log, r.receiver.Accepted())
	}
	if len(wrong) > 0 {
		r.T.Log(r.Run("webhooks", "status"))
	}
	*found = append(*found, wrong...)
}

// checkWebhooks lets the receiver have more than the log: what it got before the log was lost.
func checkWebhooks(log []event, hooks []receiver.Hook) (found violations) {
	first, owners := map[string]receiver.Hook{}, map[string]string{}
	for _, hook := range hooks {
		name := fmt.Sprint(hook.Event.Voucher, " ", hook.Event.Version)
		if _, had := first[name]; !had {
			first[name] = hook
		}
		if owner, had := owners[hook.ID]; had && owner != name || hook.ID != first[name].ID || string(hook.Data) != string(first[name].Data) {
			found.add(wrongWebhook, "%s has the id %s, after %s had %s", hook.Data, hook.ID, first[name].Data, first[name].ID)
		}
		owners[hook.ID] = name
	}
	for _, e := range log {
		if got := first[fmt.Sprint(e.Voucher, " ", e.Version)].Event; got.Type != e.Type || got.Order != e.Order {
			found.add(wrongWebhook, "the receiver lacks %+v", e)
		}
	}
	if hook, isLate := receiver.OutOfOrder(hooks); isLate {
		found.add(wrongWebhook, "%s came after a later event of its order", hook.Data)
	}
	return found
}

func TestTheCheckOfWebhooksCatchesDoctoredDeliveries(t *testing.T) {
	log := []event{{Type: "VoucherOrdered", Voucher: "v", Version: 2, Order: "7"}, {Type: "OrderPaid", Voucher: "v", Version: 3, Order: "7"}}
	hookOf := func(e event, id string) receiver.Hook {
		return receiver.Hook{ID: id, Event: receiver.Event{Type: e.Type, Voucher: e.Voucher, Version: e.Version, Order: e.Order}}
	}
	ordered, paid := hookOf(log[0], "a"), hookOf(log[1], "b")
	if found := checkWebhooks(log, []receiver.Hook{ordered, paid, ordered, paid}); len(found) > 0 {
		t.Errorf("repeats are allowed, but it found %v", found)
	}
	for name, hooks := range map[string][]receiver.Hook{
		"a missing event":        {ordered},
		"the wrong order":        {paid, ordered},
		"a repeat with a new id": {ordered, paid, hookOf(log[1], "c")},
		"one id for two events":  {ordered, hookOf(log[1], "a")},
	} {
		if len(checkWebhooks(log, hooks)) == 0 {
			t.Errorf("%s is not found", name)
		}
	}
}
