package resilience_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// gateVersion is a voucher's version as one Redis has it, or 0.
func gateVersion(t *testing.T, server redis.UniversalClient, voucherID string) int {
	t.Helper()
	version, _ := server.HGet(t.Context(), rig.GateKey(voucherID, "gate"), "mark_version").Int()
	return version
}

func spaced(addr string) string { return strings.Replace(addr, ":", " ", 1) }

func TestSentinelFailoverThatLosesWrites(t *testing.T) {
	t.Parallel()
	const stock = 60
	secured := []string{"requirepass data-secret", "masterauth data-secret", "repl-diskless-sync-delay 0"}
	masterServer := testkit.Redis(t, secured...)
	replicaServer := testkit.Redis(t, append(secured, "replicaof "+spaced(masterServer.Addr()))...)
	d := &rig.Deployment{T: t, Broker: rig.JetStream, LogURL: testkit.NATSProcess(t).URL(), PostgresURL: testkit.Database(t)}
	master, replica := d.Redis(":data-secret@"+masterServer.Addr()), d.Redis(":data-secret@"+replicaServer.Addr())
	testkit.Eventually(t, "the replica to be in step", func() bool {
		return strings.Contains(master.Info(t.Context(), "replication").Val(), "state=online")
	})

	// A replica stays eligible for ten times down-after-milliseconds without its master.
	config := testkit.Config(t, "requirepass sentinel-secret", "sentinel monitor gate "+spaced(masterServer.Addr())+" 1",
		"sentinel auth-pass gate data-secret", "sentinel down-after-milliseconds gate 4000", "sentinel failover-timeout gate 10000")
	config.Args = []string{"--sentinel"}
	sentinel, err := devstack.StartRedis(t.Context(), config)
	rig.Check(t, err)
	testkit.KillAtEnd(t, sentinel)
	// Nothing listens on the first address.
	d.RedisURL = fmt.Sprintf("redis+sentinel://:data-secret@127.0.0.1:%d,%s/gate?sentinel_password=sentinel-secret", testkit.FreePort(t), sentinel.Addr())

	// With the reconciler off, only the commit protocol can notice the loss.
	s := newSale(t, d.Serve("--reconcile-every", "off").Client, "sale", stock)
	s.sell(20)
	testkit.Eventually(t, "the replica to have 20 orders", func() bool { return gateVersion(t, replica, s.id) == 21 })
	rig.Check(t, master.Do(t.Context(), "ACL", "SETUSER", "default", "-psync", "-sync").Err())
	rig.Check(t, master.ClientKillByFilter(t.Context(), "TYPE", "replica").Err())
	forgotten := s.sell(20)
	rig.Check(t, masterServer.Kill())
	testkit.Eventually(t, "the replica to be promoted", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "role:master")
	})
	if version := gateVersion(t, replica, s.id); version != 21 {
		t.Fatalf("the new master is at version %d, so it has not lost the last 20 orders", version)
	}

	s.sell(20)
	s.insist(s.nextBuyer()).Want(t, "sold_out")
	if again := s.insist(s.winners[forgotten]); again.Get("id") != forgotten {
		t.Errorf("the buyer of order %s asked again and got %s", forgotten, again)
	}
	s.verify(d)
}
