package maintenance

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"voucherd/internal/pause"
	"voucherd/internal/testkit/rig"
)

const (
	loadPause = 20 * time.Millisecond
	// Each pass folds its voucher's whole history. These keep that short, however slow the machine is.
	ordersPerPass, passesPerVoucher = 100, 10
)

func TestUnderLoadReconcileSeesNoDriftAndReplayFailsNoRequest(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := d.Serve("--reconcile-every", "1s")
		vouchers := make([]string, 100/passesPerVoucher)
		for i := range vouchers {
			vouchers[i] = fmt.Sprint("sale-", i)
			create(api, vouchers[i], 1_000_000)
		}
		oldest := buy(t, api, vouchers[0], "ann")[0]
		d.AwaitProjected(vouchers[0])

		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		turns := make(chan string, ordersPerPass)
		for _, next := range []string{"pay", "cancel"} {
			load.Go(func() { keepBuying(ctx, t, api, next, turns) })
		}
		load.Go(func() { keepReading(ctx, t, api, oldest) })

		var version, passesWithSales int
		for pass := range len(vouchers) * passesPerVoucher {
			voucher := vouchers[pass/passesPerVoucher]
			offerTurns(turns, voucher)
			var flags []string
			if pass%passesPerVoucher == passesPerVoucher-1 {
				flags = []string{"--deep"}
			}
			if pass%40 != 9 {
				before := version
				version = reconcile(d, 0, voucher, flags...).Log.Version
				if version > before {
					passesWithSales++
				}
				continue
			}
			replay, output := start(d, "replay")
			reconcile(d, 0, voucher, flags...)
			if exitOf(replay) != 0 {
				t.Fatalf("replay: %s", output)
			}
		}
		stop()
		load.Wait()
		if passesWithSales < len(vouchers) {
			t.Errorf("only %d passes met new orders", passesWithSales)
		}
		for _, voucher := range vouchers {
			d.AwaitProjected(voucher)
			rig.MustEqual(t, "verdict", reconcile(d, 0, voucher, "--deep").Verdict, "ok")
		}
	})
}

// offerTurns replaces the turns that are left with a full set on one voucher.
func offerTurns(turns chan string, voucher string) {
	for len(turns) > 0 {
		select {
		case <-turns:
		default:
		}
	}
	for range cap(turns) {
		turns <- voucher
	}
}

func keepBuying(ctx context.Context, t *testing.T, api *rig.Instance, next string, turns <-chan string) {
	for i := 0; pause.For(ctx, loadPause); i++ {
		var voucher string
		select {
		case voucher = <-turns:
		case <-ctx.Done():
			return
		}
		reply := order(api, voucher, fmt.Sprint(next, i))
		if id := reply.Get("id"); reply.Status == 201 {
			reply = rig.Retry(func() rig.Reply { return api.Step(voucher, id, next) })
		}
		if reply.Status != 200 {
			t.Errorf("order and %s: %s", next, reply)
			return
		}
	}
}

// keepReading retries nothing. A busy machine explains only a refusal that has taken long.
func keepReading(ctx context.Context, t *testing.T, api *rig.Instance, orderID string) {
	for pause.For(ctx, loadPause) {
		started := time.Now()
		reply := api.Do(rig.Request{Path: "/v1/orders/" + orderID, Key: rig.AdminKey})
		if timedOut := reply.Undecided() && time.Since(started) > time.Second; reply.Status != 200 && !timedOut {
			t.Errorf("read from Postgres: %s", reply)
			return
		}
	}
}
