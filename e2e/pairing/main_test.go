// Package pairing gives the built binary stores that do not belong together, and stores that have
// been restored or moved and still do.
package pairing

import (
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for servers to start and for marks to lapse, however many cores there are.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	testkit.Main(m)
}

const (
	different = "belong to different deployments"
	inUse     = "a running instance is using"
)

// waysOut are what the refusal of a lost log has to name.
var waysOut = []string{"voucherd log import", "nats backup restore stream", "voucherd reconcile --recover", "FLUSHDB", "DROP SCHEMA voucherd CASCADE"}

// openShop starts an instance, and has the voucher "sale" of 10 with one order in all three stores.
func openShop(d *rig.Deployment, buyer string, flags ...string) *rig.Instance {
	d.T.Helper()
	api := d.Serve(slices.Concat([]string{"--reconcile-every", "200ms"}, flags)...)
	create(api, "sale")
	order(api, "sale", buyer).Want(d.T, "201")
	d.AwaitProjected("sale")
	return api
}

func create(api *rig.Instance, voucherID string) {
	api.Create(fmt.Sprintf(`{"id":%q,"title":"Sale","stock":10}`, voucherID))
}

func order(api *rig.Instance, voucherID, buyer string) rig.Reply {
	return rig.Retry(func() rig.Reply { return api.Order(voucherID, buyer, "key-of-"+buyer) })
}

func withLogOf(d, other *rig.Deployment) *rig.Deployment {
	mixed := *d
	mixed.Broker, mixed.Log, mixed.LogURL = other.Broker, other.Log, other.LogURL
	return &mixed
}

func withPostgres(d *rig.Deployment, address string) *rig.Deployment {
	mixed := *d
	mixed.PostgresURL = address
	return &mixed
}

// withLatePostgres cannot reach its Postgres until arrive is called.
func withLatePostgres(d *rig.Deployment) (late *rig.Deployment, arrive func()) {
	address, err := url.Parse(d.PostgresURL)
	rig.Check(d.T, err)
	proxy := testkit.NewProxy(d.T, address.Host)
	proxy.Refuse(true)
	address.Host = proxy.Addr()
	return withPostgres(d, address.String()), func() { proxy.Refuse(false) }
}

// onTheOtherBroker has the same gate and Postgres, and a server that holds no log.
func onTheOtherBroker(d *rig.Deployment) *rig.Deployment {
	moved := *d
	if d.Broker == rig.JetStream {
		moved.Broker, moved.Log = rig.RedisStreams, testkit.LogRedis(d.T)
	} else {
		moved.Broker, moved.Log = rig.JetStream, testkit.NATSProcess(d.T)
	}
	moved.LogURL = moved.Log.URL()
	return &moved
}

// importAlone gives the import only the log's flags.
func importAlone(d *rig.Deployment, file string) {
	d.T.Helper()
	if result := rig.Run(d.T, d.Dir, slices.Concat([]string{"log", "import", file}, d.LogFlags())...); result.Exit != 0 {
		d.T.Fatalf("import: %s", result)
	}
}

// wantRefusal starts an instance that must end without having served.
func wantRefusal(t testing.TB, instance *rig.Instance, reasons ...string) {
	t.Helper()
	instance.Start()
	testkit.Eventually(t, "the instance to refuse its stores", func() bool {
		if instance.Do(rig.Request{Path: "/healthz"}).Err == nil {
			t.Fatal("the instance serves")
		}
		return !instance.Running()
	})
	if exit := instance.Wait(); exit != 1 {
		t.Fatalf("it ended with status %d", exit)
	}
	rig.Mentions(t, instance.Logs(), reasons...)
}

// wantEveryCommandRefused covers the commands that could sell or halt.
func wantEveryCommandRefused(d *rig.Deployment, reasons ...string) {
	d.T.Helper()
	wantRefusal(d.T, d.Prepare(), reasons...)
	rig.Mentions(d.T, d.MustRun(2, "reconcile", "--repair").Stderr, reasons...)
	rig.Mentions(d.T, d.MustRun(1, "replay").Stderr, reasons...)
	rig.Mentions(d.T, d.MustRun(1, "doctor").Stdout, reasons...)
}

func wantNothingHalted(d *rig.Deployment, api *rig.Instance, buyer string) {
	d.T.Helper()
	order(api, "sale", buyer).Want(d.T, "201")
	d.AwaitProjected("sale")
	d.MustRun(0, "reconcile", "--deep")
}

func wantBuyersInPostgres(d *rig.Deployment, want ...string) {
	d.T.Helper()
	var got []string
	rig.Check(d.T, d.DB().Select(&got, `SELECT user_id FROM voucherd.orders ORDER BY 1`))
	if !slices.Equal(got, want) {
		d.T.Fatalf("Postgres has orders of %v, want %v", got, want)
	}
}

func awaitUnready(t testing.TB, api *rig.Instance) {
	t.Helper()
	testkit.Eventually(t, "the instance not to be ready", func() bool { return api.Do(rig.Request{Path: "/readyz"}).Outcome() == "unavailable" })
}

func lacks(t testing.TB, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Fatalf("%q is in:\n%s", part, text)
	}
}
