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
	// ordersPerPass keeps a slow machine from growing the history, and with it the time of each later pass.
	ordersPerPass = 100
)

func TestUnderLoadReconcileSeesNoDriftAndReplayFailsNoRequest(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := d.Serve("--reconcile-every", "1s")
		create(api, "sale", 1_000_000)
		oldest := buy(t, api, "sale", "ann")[0]
		d.AwaitProjected("sale")

		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		turns := make(chan struct{}, ordersPerPass)
		for _, next := range []string{"pay", "cancel"} {
			load.Go(func() { keepBuying(ctx, t, api, next, turns) })
		}
		load.Go(func() { keepReading(ctx, t, api, oldest) })

		versions := map[int]bool{}
		for pass := range 100 {
			for len(turns) < cap(turns) {
				turns <- struct{}{}
			}
			var flags []string
			if pass%10 == 0 {
				flags = []string{"--deep"}
			}
			if pass%40 != 10 {
				versions[reconcile(d, 0, "sale", flags...).Log.Version] = true
				continue
			}
			replay, output := start(d, "replay")
			reconcile(d, 0, "sale", flags...)
			if exitOf(replay) != 0 {
				t.Fatalf("replay: %s", output)
			}
		}
		stop()
		load.Wait()
		if len(versions) < 2 {
			t.Error("nothing was sold during the passes")
		}
		d.AwaitProjected("sale")
		equal(t, "verdict", reconcile(d, 0, "sale", "--deep").Verdict, "ok")
	})
}

func keepBuying(ctx context.Context, t *testing.T, api *rig.Instance, next string, turns <-chan struct{}) {
	for i := 0; pause.For(ctx, loadPause); i++ {
		select {
		case <-turns:
		case <-ctx.Done():
			return
		}
		reply := order(api, "sale", fmt.Sprint(next, i))
		if id := reply.Get("id"); reply.Status == 201 {
			reply = rig.Retry(func() rig.Reply { return api.Step("sale", id, next) })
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
