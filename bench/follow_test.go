package bench

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

// deadEndpoint has a port on which nothing listens.
func deadEndpoint(b *testing.B) []string {
	return []string{"--webhook-url", "http://" + testkit.FreeAddress(b) + "/hooks", "--webhook-secret", receiver.Secret}
}

// oweHistory makes an endpoint known, and owes it the whole log. No instance is left running.
func oweHistory(b *testing.B, d *rig.Deployment, endpoint []string) {
	i := d.Serve(endpoint...)
	testkit.Eventually(b, "the endpoint to be known", func() bool { return strings.Contains(d.Run("webhooks", "status").Stdout, endpoint[1]) })
	i.Stop()
	d.MustRun(0, "webhooks", "resend", "--since", "2020-01-01T00:00:00Z")
}

// measureDrain times from the first webhook of a backlog to the last.
func measureDrain(b *testing.B, f figures) {
	const events, receiverTakes = 30_000, 50 * time.Millisecond
	d, r := newDeployment(b, rig.JetStream), receiver.New(b)
	r.Answer(func(receiver.Hook, http.Header) int {
		time.Sleep(receiverTakes)
		return http.StatusNoContent
	})
	importHistory(b, d, events-1)
	d.MustRun(0, "replay")
	oweHistory(b, d, r.Flags())
	d.Serve(r.Flags()...)
	testkit.Eventually(b, "the first webhook", func() bool { return r.Tries() > 0 })
	had, started := len(r.Accepted()), time.Now()
	for len(r.Accepted()) < events && time.Since(started) < 2*time.Minute {
		time.Sleep(10 * time.Millisecond)
	}
	f.add(b, "webhooks", eventsPerSecond, float64(len(r.Accepted())-had)/time.Since(started).Seconds())
}

// measureDeadEndpoint sells by turns on two deployments, of which one has a dead endpoint.
func measureDeadEndpoint(b *testing.B, f figures, name string) {
	flags := [][]string{deadEndpoint(b), nil}
	if len(f[name+" ratio"])%2 == 1 { // Each goes first in turn.
		slices.Reverse(flags)
	}
	prepared := 0
	rates := inTurns(func(b *testing.B, d *rig.Deployment) func() burst {
		prepare := orderBursts(1, 1, flags[prepared]...)
		prepared++
		return prepare(b, d)
	})(b, []string{testkit.Binary(b), testkit.Binary(b)})
	if flags[0] == nil {
		slices.Reverse(rates)
	}
	f.add(b, name, "ratio", rates[0][answered]/rates[1][answered])
}

// measureFollowing takes a log with so many orders, which Postgres has too.
func measureFollowing(b *testing.B, f figures, name string, d *rig.Deployment, orders int) {
	const watchFor = 15 * time.Second
	endpoint := deadEndpoint(b)
	oweHistory(b, d, endpoint)
	i := d.Serve(append(endpoint, "--roles", "webhooks")...)
	peak := watchMemory(i.PID())
	time.Sleep(watchFor)
	f.add(b, name, "dead-"+megabytes, peak())
	i.Stop()

	i = d.Serve("--roles", "api")
	defer i.Stop()
	started := time.Now()
	for read, cursor := 0, ""; read <= orders; {
		page := i.Do(rig.Request{Path: "/v1/events?limit=1000&cursor=" + cursor, Key: rig.ServiceKey}).Want(b, "200")
		if page.Get("next") == cursor {
			b.Fatalf("the feed ends after %d events", read)
		}
		read, cursor = read+bytes.Count(page.Body, []byte(`"version":`)), page.Get("next")
	}
	f.add(b, name, "feed-"+eventsPerSecond, float64(orders)/time.Since(started).Seconds())
}
