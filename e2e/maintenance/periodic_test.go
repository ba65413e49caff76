package maintenance

import (
	"bytes"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"voucherd/eventstore"
	"voucherd/internal/reconciler"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/redisscripts"
)

// behindProxy is the deployment as one sees it who reaches the log through a proxy.
func behindProxy(d *rig.Deployment) (*rig.Deployment, *testkit.Proxy) {
	proxy, proxied := testkit.NewProxy(d.T, d.Log.Addr()), *d
	proxied.LogURL = strings.Replace(d.LogURL, d.Log.Addr(), proxy.Addr(), 1)
	return &proxied, proxy
}

// killAt lets nothing reach the log from the first request on that has the text, and then calls kill.
func killAt(t testing.TB, proxy *testkit.Proxy, text string, begin, kill func()) {
	t.Helper()
	var once sync.Once
	reached, released := make(chan struct{}), make(chan struct{})
	defer close(released)
	proxy.OnRequest(func(request []byte) {
		if bytes.Contains(request, []byte(text)) {
			once.Do(func() { close(reached) })
			<-released
		}
	})
	begin()
	testkit.Eventually(t, "a request with "+text, func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	})
	kill()
	proxy.Cut()
}

func TestThePeriodicPassFlushesAForgottenOutbox(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		proxied, proxy := behindProxy(d)
		api := serve(proxied, "--roles", "api")
		create(api, "sale", 10)
		var ordering sync.WaitGroup
		killAt(t, proxy, "VoucherOrdered", func() { ordering.Go(func() { api.Order("sale", "ann") }) }, api.Kill)
		ordering.Wait()
		rig.MustEqual(t, "events in the log", len(d.Events("sale")), 1)
		rig.Mentions(t, d.MustRun(0, "reconcile").Stdout, "1 in the outbox")

		d.Serve("--roles", "reconciler", "--reconcile-every", "100ms")
		testkit.Eventually(t, "the order to reach the log", func() bool { return len(d.Events("sale")) == 2 })
		rig.MustEqual(t, "the buyer", d.Events("sale")[1].UserID, "ann")
	})
}

func TestThePeriodicPassReloadsAStaleGateAndReportsDrift(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api, gate := d.Serve("--reconcile-every", "100ms"), d.Redis(d.RedisURL)
		create(api, "sale", 10)
		unknownToTheGate := nextOrder(d.Events("sale")[0], "ann")
		d.Publish("sale", eventstore.Encode(&unknownToTheGate))
		testkit.Eventually(t, "the gate to be reloaded", func() bool {
			return gate.HGet(t.Context(), rig.GateKey("sale", "gate"), "remaining").Val() == "9"
		})

		d.AwaitProjected("sale")
		execute(t, d.DB(), `DELETE FROM voucherd.orders`)
		api.AwaitLogs(t, "it has 0 order rows at version 2")
	})
}

func TestThePeriodicPassKeepsItsPlaceWhilePostgresIsDown(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	d.PostgresURL = "postgres://ann@" + testkit.FreeAddress(t) + "/shop"
	gate := redisscripts.NewGate(d.Redis(d.RedisURL))
	rig.Check(t, gate.SetLastPass(t.Context(), []byte(`{"cursor":"halfway"}`)))

	d.Serve("--roles", "reconciler", "--reconcile-every", "100ms")
	var pass reconciler.Pass
	testkit.Eventually(t, "a pass", func() bool {
		stored, err := gate.LastPass(t.Context())
		return err == nil && json.Unmarshal(stored, &pass) == nil && pass.At != 0
	})
	rig.MustEqual(t, "the last idle voucher to have had its turn", pass.Cursor, "halfway")
}

func TestLocksOnThreeServers(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	first, second, third := testkit.Redis(t), testkit.Redis(t), testkit.Redis(t)
	flags := []string{"--lock-redis", first.URL(), "--lock-redis", second.URL(), "--lock-redis", third.URL()}
	api := serve(d, flags...)
	create(api, "sale", 10)
	buy(t, api, "sale", "ann")

	// With one server down, a lock on one other leaves no majority.
	rig.Check(t, third.Kill())
	const lockKey = "voucherd:lock:reload:sale"
	holder := d.Redis(first.URL())
	rig.Check(t, holder.Set(t.Context(), lockKey, "another-instance", 0).Err())
	d.FlushGate()
	api.Order("sale", "bob", "key-of-bob").Want(t, "unavailable")
	rig.Check(t, holder.Del(t.Context(), lockKey).Err())
	rig.Check(t, holder.Publish(t.Context(), "voucherd:lock-releases", lockKey).Err())
	buy(t, api, "sale", "bob")

	rig.Check(t, second.Kill())
	d.FlushGate()
	buy(t, api, "sale", "cy")
	wantRemaining(t, api, "sale", 7)
	api.AwaitLogs(t, "too few of --lock-redis answer")
	reconcile(d, 0, "sale", append(flags, "--repair")...)
}
