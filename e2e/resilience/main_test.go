// Package resilience_test runs the built voucherd on clusters, through outages and under overload.
package resilience_test

import (
	"flag"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// promised is the contract's bound on a 503, and on the return to service.
const promised = 5 * time.Second

func TestMain(m *testing.M) {
	// These tests mostly wait for timeouts and elections, however many cores there are.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	testkit.Main(m)
}

// wantUnavailable is safe in any goroutine.
func wantUnavailable(t *testing.T, what string, call func() rig.Reply) {
	t.Helper()
	started := time.Now()
	reply := call()
	wantUnavailableReply(t, what, reply, time.Since(started))
}

func wantUnavailableReply(t *testing.T, what string, reply rig.Reply, took time.Duration) {
	t.Helper()
	if reply.Outcome() != "unavailable" || reply.Header.Get("Retry-After") == "" || took > promised {
		t.Errorf("%s: got %s after %s, want 503 with Retry-After within %s", what, reply, took, promised)
	}
}

// awaitUnready waits until /readyz blames the one store and not the other.
func awaitUnready(t *testing.T, client *rig.Client, store string) {
	t.Helper()
	testkit.Eventually(t, "/readyz to name only "+store, func() bool {
		reply := client.Do(rig.Request{Path: "/readyz"})
		return reply.Status == 503 && reply.Get("detail") == store+" is not available"
	})
}

const theGate, theLog = "the gate (Redis)", "the log"
