package resilience_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// wantRefusal starts an instance that must end at once, without waiting for a better store.
func wantRefusal(t *testing.T, instance *rig.Instance, reasons ...string) {
	t.Helper()
	instance.Start()
	testkit.Eventually(t, "the instance to refuse its stores", func() bool { return !instance.Running() })
	if exit := instance.Wait(); exit == 0 || strings.Contains(instance.Logs(), "waiting up to") {
		t.Errorf("it ended with status %d after:\n%s", exit, instance.Logs())
	}
	rig.Mentions(t, instance.Logs(), reasons...)
}

// oldNATS greets as version 2.9 does, and answers pings.
func oldNATS(t *testing.T) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprint(conn, `INFO {"server_id":"old","version":"2.9.10","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if lines.Text() == "PING" {
					fmt.Fprint(conn, "PONG\r\n")
				}
			}
			conn.Close()
		}
	})
	return "nats://" + listener.Addr().String()
}

func TestUnsuitableNATSIsRefused(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	wantRefusal(t, d.Prepare("--nats", oldNATS(t)), "2.9.10", "2.12 or later")
	wantRefusal(t, d.Prepare("--nats-replicas", "3"), "not in a cluster")

	js := d.JetStream()
	for reason, config := range map[string]natsjs.StreamConfig{
		"max_age":              {MaxAge: time.Hour},
		"max_msgs ":            {MaxMsgs: 1000},
		"max_bytes":            {MaxBytes: 1 << 20},
		"max_msgs_per_subject": {MaxMsgsPerSubject: 1000, Discard: natsjs.DiscardNew},
		"retention":            {Retention: natsjs.WorkQueuePolicy},
		"kept in memory":       {Storage: natsjs.MemoryStorage},
	} {
		config.Name, config.Subjects = "VOUCHERS", []string{"vouchers.>", "voucherd.>"}
		_, err := js.CreateStream(t.Context(), config)
		rig.Check(t, err)
		wantRefusal(t, d.Prepare(), "VOUCHERS", reason)
		rig.Check(t, js.DeleteStream(t.Context(), config.Name))
	}
}

func TestUnsuitableLogRedis(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	set := func(name, value string) { rig.Check(t, d.Redis(d.LogURL).ConfigSet(t.Context(), name, value).Err()) }

	// Another spelling and another database do not make another server.
	wantRefusal(t, d.Prepare("--log-redis", strings.Replace(d.RedisURL, "127.0.0.1", "localhost", 1)+"/1"), "the same server")
	if keys := d.Redis(d.RedisURL+"/1").Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("the refused start left %v on the gate's server", keys)
	}

	set("maxmemory-policy", "allkeys-lru")
	wantRefusal(t, d.Prepare(), "allkeys-lru", "noeviction")
	set("maxmemory-policy", "noeviction")

	const warning = "does not sync every write"
	if logs := d.Serve().Logs(); strings.Contains(logs, warning) {
		t.Errorf("a server that syncs is warned about:\n%s", logs)
	}
	set("appendfsync", "everysec")
	rig.Mentions(t, d.Serve().Logs(), warning, "appendfsync always")
}
