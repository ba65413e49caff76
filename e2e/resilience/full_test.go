package resilience_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// sellThroughFullStore keeps a crowd ordering while a store runs out of room and is given more.
func sellThroughFullStore(t *testing.T, d *rig.Deployment, s *sale, store string, fill, makeRoom func()) {
	t.Helper()
	stop := s.crowd(s.insist)
	s.awaitMore(20)
	fill()
	awaitUnready(t, s.client, store)
	// What room is left may yet take a small write.
	var buyer string
	testkit.Eventually(t, "an order to be refused", func() bool {
		buyer = s.nextBuyer()
		started := time.Now()
		reply := s.order(buyer)
		if took := time.Since(started); took > promised || reply.Outcome() != "201" && reply.Outcome() != "unavailable" {
			t.Fatalf("got %s after %s", reply, took)
		}
		return reply.Undecided()
	})
	makeRoom()
	s.insist(buyer).Want(t, "201")
	s.awaitMore(20)
	stop()
	s.verify(d)
}

func TestRedisAtMaxmemory(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := newSale(t, d.Serve().Client, "sale", ampleStock)
		urls := map[string]string{theGate: d.RedisURL}
		if d.Broker == rig.RedisStreams {
			urls[theLog] = d.LogURL
		}
		for store, url := range urls {
			server := d.Redis(url)
			limit := func(bytes string) func() {
				return func() { rig.Check(t, server.ConfigSet(t.Context(), "maxmemory", bytes).Err()) }
			}
			sellThroughFullStore(t, d, s, store, limit("1"), limit("0"))
		}
	})
}

func TestNATSAtItsStorageLimit(t *testing.T) {
	t.Parallel()
	const limit = "max_file_store: 128KB"
	d := rig.New(t, rig.JetStream)
	reconfigure := func(old, replacement string) {
		path := filepath.Join(d.Log.Dir(), "nats.conf")
		config, err := os.ReadFile(path)
		rig.Check(t, err)
		rig.Check(t, os.WriteFile(path, []byte(strings.Replace(string(config), old, replacement, 1)), 0o600))
		rig.Check(t, d.Log.Stop())
		rig.Check(t, d.Log.Start(t.Context()))
	}
	reconfigure("jetstream {", "jetstream {\n"+limit)
	s := newSale(t, d.Serve().Client, "sale", ampleStock)
	sellThroughFullStore(t, d, s, theLog, func() {}, func() { reconfigure(limit, "") })
}

func TestStreamAtItsOwnLimit(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	s := newSale(t, d.Serve().Client, "sale", ampleStock)
	js := d.JetStream()
	stream, err := js.Stream(t.Context(), "VOUCHERS")
	rig.Check(t, err)
	limit := func(messages int64) {
		config := stream.CachedInfo().Config
		config.MaxMsgs = messages
		_, err := js.UpdateStream(t.Context(), config)
		rig.Check(t, err)
	}
	limit(150)
	sellThroughFullStore(t, d, s, theLog, func() {}, func() { limit(-1) })
}
