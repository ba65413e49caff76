package maintenance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/pairing"
	"voucherd/internal/reconciler"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/redisscripts"
)

// A search for one voucher's event makes NATS walk through the others' messages, so its gets are what
// grows with the square of the vouchers.
func TestSoundVouchersCostTheBrokerAGetOrTwoEach(t *testing.T) {
	t.Parallel()
	const vouchers, orders, spare = 30, 9, 20
	d := rig.New(t, rig.JetStream)
	var lines, ids []string
	for n := range vouchers {
		ids = append(ids, fmt.Sprint("sale-", n))
		lines = append(lines, saleLines(t, ids[n], orders)[:orders+1]...)
	}
	lines = append(lines, fmt.Sprintf(`{"end":true,"events":%d}`, len(lines)))
	d.MustRun(0, "log", "import", writeLines(t, lines))
	api := serve(d)
	for _, id := range ids { // Each gets a gate, and terms in the middle of its history.
		rig.Retry(func() rig.Reply { return api.Patch(id, `{"title":"Changed"}`) }).Want(t, "200")
		buy(t, api, id, "ann")
	}
	d.AwaitProjected(ids[vouchers-1])
	api.Stop()

	proxied, logProxy := behindProxy(d)
	var gets atomic.Int64
	logProxy.OnRequest(func(request []byte) { gets.Add(int64(bytes.Count(request, []byte("STREAM.MSG.GET")))) })
	rig.MustEqual(t, "sound vouchers", strings.Count(proxied.MustRun(0, "reconcile").Stdout, " ok\n"), vouchers)
	if made := gets.Load(); made > vouchers+spare {
		t.Errorf("reconcile made %d gets for %d vouchers", made, vouchers)
	}

	gateProxy := testkit.NewProxy(t, d.Gate.Addr())
	proxied.RedisURL = strings.Replace(d.RedisURL, d.Gate.Addr(), gateProxy.Addr(), 1)
	getsOfPasses := make(chan int64, 2)
	gateProxy.OnRequest(func(request []byte) {
		if bytes.Contains(request, fmt.Appendf(nil, `"checked":%d,"drifting":0`, vouchers)) && len(getsOfPasses) < cap(getsOfPasses) {
			getsOfPasses <- gets.Swap(0)
		}
	})
	proxied.Serve("--roles", "reconciler", "--reconcile-every", "100ms")
	testkit.Eventually(t, "two passes", func() bool { return len(getsOfPasses) == cap(getsOfPasses) })
	<-getsOfPasses // The first has had to search for the terms.
	if made := <-getsOfPasses; made > 2*vouchers+spare {
		t.Errorf("a periodic pass made %d gets for %d vouchers", made, vouchers)
	}
}

func TestAWholeReconcileFindsEachFaultAmongSoundVouchers(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		want := map[string]string{
			"sound": "ok", "list": "ok", "copy": "ok",
			"gate": "drift", "rows": "drift", "terms": "drift", "entries": "drift", "unknown-event": "drift",
			"gap": "halted", "end": "halted", "rival": "halted", "forgotten-halt": "halted",
		}
		api, gate := serve(d), d.Redis(d.RedisURL)
		for id := range want {
			if id == "list" || id == "entries" {
				api.Create(fmt.Sprintf(`{"id":%q,"title":"Sale","stock":0,"pay_within":"1h","waitlist":true}`, id))
				rig.Retry(func() rig.Reply { return api.Enter(id, "ann") })
			} else {
				create(api, id, 10)
				buy(t, api, id, "ann", "bob", "cy")
			}
			d.AwaitProjected(id)
		}
		api.Stop()

		rig.Check(t, gate.HSet(t.Context(), rig.GateKey("gate", "gate"), "remaining", 50).Err())
		execute(t, d.DB(), `DELETE FROM voucherd.orders WHERE voucher_id = 'rows' AND user_id = 'bob';
			UPDATE voucherd.vouchers SET title = 'Edited' WHERE id = 'terms'; DELETE FROM voucherd.entries WHERE voucher_id = 'entries'`)
		d.RemoveMessage(positionOf(d, "gap", 2))
		d.RemoveMessage(positionOf(d, "end", 4))
		unknown, rival := nextOrder(d.Events("unknown-event")[3], "eve"), nextOrder(d.Events("rival")[2], "eve")
		d.Publish("unknown-event", eventstore.Encode(&unknown))
		d.Publish("rival", eventstore.Encode(&rival))
		d.Publish("copy", eventstore.Encode(&d.Events("copy")[1]))
		rig.Check(t, gate.Del(t.Context(), rig.GateKey("copy", "gate")).Err())
		log, err := d.OpenLog()
		rig.Check(t, err)
		defer log.Close()
		rig.Check(t, log.(pairing.Log).SetHaltNote(t.Context(), "forgotten-halt", []byte(`{"halted":"a test"}`)))

		var output struct{ Vouchers []report }
		rig.Check(t, json.Unmarshal([]byte(d.MustRun(1, "reconcile", "--json").Stdout), &output))
		rig.MustEqual(t, "vouchers", len(output.Vouchers), len(want))
		for _, got := range output.Vouchers {
			rig.MustEqual(t, "verdict on "+got.VoucherID, got.Verdict, want[got.VoucherID])
		}
	})
}

func TestThePeriodicPassNoticesLostTermsOfAVoucherThatHasNotMoved(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := d.Serve("--reconcile-every", "100ms")
		create(api, "sale", 10)
		api.Patch("sale", `{"title":"Changed"}`).Want(t, "200")
		buy(t, api, "sale", "ann")
		d.AwaitProjected("sale")
		gate, since := redisscripts.NewGate(d.Redis(d.RedisURL)), time.Now()
		awaitPass := func(what string, holds func(*reconciler.Pass) bool) {
			testkit.Eventually(t, what, func() bool {
				var pass reconciler.Pass
				stored, err := gate.LastPass(t.Context())
				return err == nil && json.Unmarshal(stored, &pass) == nil && holds(&pass)
			})
		}
		awaitPass("a pass that finds it sound", func(pass *reconciler.Pass) bool { return pass.At.UTC().After(since) && len(pass.Troubles) == 0 })

		d.RemoveMessage(positionOf(d, "sale", 2))
		awaitPass("a pass that halts it", func(pass *reconciler.Pass) bool { return pass.Halted == 1 })
	})
}
