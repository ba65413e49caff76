package resilience_test

import (
	"bytes"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// backFromSilence is the bound that docs/guarantees.md gives.
const backFromSilence = 15 * time.Second

// proxyPostgres puts a proxy in front of the deployment's database, and returns the URL through it.
func proxyPostgres(t *testing.T, d *rig.Deployment) (*testkit.Proxy, *url.URL) {
	address, err := url.Parse(d.PostgresURL)
	rig.Check(t, err)
	proxy := testkit.NewProxy(t, address.Host)
	address.Host = proxy.Addr()
	return proxy, address
}

func showsMetric(instance *rig.Instance, pattern string) bool {
	return regexp.MustCompile(`(?m)^voucherd_` + pattern).Match(instance.Do(rig.Request{Path: "/metrics", Key: rig.AdminKey}).Body)
}

func awaitMetricLine(t *testing.T, instance *rig.Instance, pattern string) {
	t.Helper()
	testkit.Eventually(t, "the metric "+pattern, func() bool { return showsMetric(instance, pattern) })
}

func awaitErrorLine(t *testing.T, instance *rig.Instance, pattern string) {
	t.Helper()
	line := regexp.MustCompile(`"level":"error".*` + pattern)
	testkit.Eventually(t, "an error line with "+pattern, func() bool { return line.MatchString(instance.Logs()) })
}

func statusSaysPostgresIs(instance *rig.Instance, up string) bool {
	return strings.Contains(instance.Do(rig.Request{Path: "/v1/status", Key: rig.AdminKey}).Get("stores"), `"postgres":`+up)
}

func TestProjectorExpiryAndListsGoOnWhenPostgresConnectionsGoSilent(t *testing.T) {
	t.Parallel()
	for _, moment := range []struct {
		name, broker string
		// lostRequest is a part of the first request that does not arrive.
		lostRequest string
	}{
		{"at rest", rig.JetStream, ""},
		{"at a commit", rig.RedisStreams, "COMMIT"},
		{"among the rows of a COPY", rig.JetStream, "\tann\tunpaid\t"},
	} {
		t.Run(moment.name, func(t *testing.T) {
			t.Parallel()
			d := rig.New(t, moment.broker)
			proxy, proxied := proxyPostgres(t, d)
			instance := d.Serve("--postgres", proxied.String(), "--reconcile-every", "off")
			instance.Create(`{"id":"brief","title":"Pay at once","stock":5,"pay_within":"1s"}`)
			d.AwaitProjected("brief")
			fillListPool(t, d, instance)

			var silencedAt atomic.Pointer[time.Time]
			silence := sync.OnceFunc(func() {
				proxy.Silence()
				silencedAt.Store(new(time.Now()))
			})
			if moment.lostRequest == "" {
				silence()
				// Either this ping or the instance's own is the one that meets the silence.
				testkit.Eventually(t, "Postgres to be shown as down", func() bool {
					return statusSaysPostgresIs(instance, "false") || showsMetric(instance, `store_up{store="postgres"} 0`)
				})
			}
			proxy.OnRequest(func(request []byte) {
				if bytes.Contains(request, []byte(moment.lostRequest)) {
					silence()
				}
			})
			mustOrder(t, instance.Client, "brief", "ann")
			testkit.Eventually(t, "the connections to be silenced", func() bool { return silencedAt.Load() != nil })

			awaitListed(t, instance.Client, "voucher_id=brief", "brief/ann/expired")
			took := time.Since(*silencedAt.Load())
			t.Logf("the order was listed as expired %s after the silence began", took)
			if took > backFromSilence {
				t.Errorf("that is more than %s", backFromSilence)
			}
			awaitErrorLine(t, instance, "no answer from Postgres")
			awaitMetricLine(t, instance, `failed_passes_total\S+ [1-9]`)
			testkit.Eventually(t, "Postgres to be shown as up", func() bool { return statusSaysPostgresIs(instance, "true") })
		})
	}
}

// fillListPool has the instance open all eight of its connections for lists.
func fillListPool(t *testing.T, d *rig.Deployment, instance *rig.Instance) {
	db := d.DB()
	blocker := db.MustBegin()
	blocker.MustExec(`LOCK TABLE voucherd.orders`)
	var lists sync.WaitGroup
	for range 8 {
		lists.Go(func() {
			rig.Retry(func() rig.Reply { return instance.Do(rig.Request{Path: "/v1/orders", Key: rig.AdminKey}) })
		})
	}
	testkit.Eventually(t, "eight lists to wait", func() bool {
		var waiting int
		rig.Check(t, db.Get(&waiting, `SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND query NOT LIKE '%pay_by <=%'`))
		return waiting >= 8
	})
	rig.Check(t, blocker.Rollback())
	lists.Wait()
}

func TestRefusedLoginsLeaveNoSocketOpen(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	proxy, proxied := proxyPostgres(t, d)
	proxied.Path, proxied.RawQuery = "/no_such_database", "" // The default sslmode asks for TLS first.
	instance := d.Prepare("--postgres", proxied.String())
	instance.Env = []string{"GOGC=off"} // The collector closes forgotten sockets.
	instance.Start()
	instance.AwaitReady()
	const lists = 40
	for range lists {
		instance.Do(rig.Request{Path: "/v1/vouchers"}).Want(t, "unavailable")
	}
	// The workers keep trying too, each on one connection at a time.
	if open := proxy.Connections(); open >= lists/2 {
		t.Errorf("%d sockets are open after %d lists", open, lists)
	}
}

func TestPostgresURLsThatPsqlTakesWorkOrNameTheirParameter(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	address, err := url.Parse(d.PostgresURL)
	rig.Check(t, err)
	password, _ := address.User.Password()
	after := func(firstHost string) string {
		return strings.Replace(d.PostgresURL, address.Host, firstHost+","+address.Host, 1)
	}
	mute := testkit.NewProxy(t, address.Host)
	mute.LoseReplies(true)

	instance := d.Serve("--postgres", after(mute.Addr()))
	instance.Create(`{"id":"sale","title":"Sale","stock":5}`)
	mustOrder(t, instance.Client, "sale", "ann")
	awaitListed(t, instance.Client, "", "sale/ann/unpaid")

	for _, works := range []string{
		after(testkit.FreeAddress(t)),
		d.PostgresURL + "&channel_binding=prefer&gssencmode=disable&keepalives=1&keepalives_idle=30",
	} {
		if result := rig.Run(t, d.Dir, append(append([]string{"reconcile"}, d.Flags()...), "--postgres", works)...); result.Exit != 0 {
			t.Errorf("%s: exit %d\n%s", works, result.Exit, result)
		}
	}
	for refused, reason := range map[string]string{
		strings.Replace(d.PostgresURL, "sslmode=disable", "sslmode=requre", 1): `wrong value for "sslmode": "requre"`,
		d.PostgresURL + "&channel_binding=require":                             "channel_binding is supported only as prefer or disable",
		d.PostgresURL + "&connect_timeout=soon":                                `"connect_timeout"`,
		d.PostgresURL + "&sslmod=require":                                      `"sslmod"`,
	} {
		result := rig.Run(t, d.Dir, append(append([]string{"reconcile"}, d.Flags()...), "--postgres", refused)...)
		if result.Exit != 2 || strings.Contains(result.String(), password) {
			t.Errorf("%s: exit %d\n%s", refused, result.Exit, result)
		}
		rig.Mentions(t, result.String(), "--postgres", reason)
	}
}
