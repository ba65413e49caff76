package resilience_test

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/devstack"
	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const clusterSlots = 16384

type clusterNode struct {
	*devstack.Server
	client  redis.UniversalClient
	busPort string
}

func startClusterNode(d *rig.Deployment, start func(testing.TB, ...string) *devstack.Server) clusterNode {
	busPort := strconv.Itoa(testkit.FreePort(d.T))
	server := start(d.T, "cluster-enabled yes", "cluster-port "+busPort, "cluster-announce-ip 127.0.0.1",
		"cluster-node-timeout 3000", "repl-diskless-sync-delay 0")
	return clusterNode{Server: server, client: d.Redis(server.URL()), busPort: busPort}
}

func (n clusterNode) meet(t *testing.T, other clusterNode) {
	t.Helper()
	host, port, err := net.SplitHostPort(other.Addr())
	rig.Check(t, err)
	rig.Check(t, n.client.Do(t.Context(), "CLUSTER", "MEET", host, port, other.busPort).Err())
}

// formCluster shares the slots evenly, and returns the cluster's URL.
func formCluster(t *testing.T, nodes ...clusterNode) string {
	t.Helper()
	var addrs []string
	for i, node := range nodes {
		rig.Check(t, node.client.ClusterAddSlotsRange(t.Context(), i*clusterSlots/len(nodes), (i+1)*clusterSlots/len(nodes)-1).Err())
		for _, earlier := range nodes[:i] {
			node.meet(t, earlier)
		}
		addrs = append(addrs, node.Addr())
	}
	for _, node := range nodes {
		testkit.Eventually(t, "the cluster to form", func() bool {
			return strings.Contains(node.client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return "redis+cluster://" + strings.Join(addrs, ",")
}

// holdLocks keeps every instance from taking the named locks while work runs.
func holdLocks(t *testing.T, d *rig.Deployment, names []string, work func()) {
	t.Helper()
	locker := lock.New([]redis.UniversalClient{d.Redis(d.RedisURL)}, lock.Options{Lease: time.Hour})
	defer locker.Close()
	for _, name := range names {
		held, err := locker.Acquire(t.Context(), name)
		rig.Check(t, err)
		defer func() { rig.Check(t, held.Release(t.Context())) }()
	}
	work()
}

// holdReloadLock takes a voucher's gate away, and keeps every instance from reloading it while work runs.
func holdReloadLock(t *testing.T, d *rig.Deployment, voucherID string, work func()) {
	t.Helper()
	holdLocks(t, d, []string{"reload:" + voucherID}, func() {
		rig.Check(t, d.Redis(d.RedisURL).Del(t.Context(), rig.GateKey(voucherID, "gate")).Err())
		work()
	})
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	d := &rig.Deployment{T: t, Broker: rig.RedisStreams, PostgresURL: testkit.Database(t)}
	nodes := []clusterNode{startClusterNode(d, testkit.Redis), startClusterNode(d, testkit.Redis), startClusterNode(d, testkit.Redis)}
	logNode, spare := startClusterNode(d, testkit.LogRedis), startClusterNode(d, testkit.Redis)
	for _, node := range nodes {
		spare.meet(t, node)
	}
	d.RedisURL, d.LogURL = formCluster(t, nodes...), formCluster(t, logNode)
	testkit.Eventually(t, "the spare to follow the first node", func() bool {
		return spare.client.ClusterReplicate(t.Context(), fmt.Sprint(nodes[0].client.Do(t.Context(), "CLUSTER", "MYID").Val())).Err() == nil
	})
	instance := d.Serve("--reconcile-every", "off")

	var sales []*sale
	for i, id := range []string{"b", "c", "a"} { // These hash to the first, second and third node.
		s := newSale(t, instance.Client, id, ampleStock)
		s.sell(5)
		if gateVersion(t, nodes[i].client, id) == 0 {
			t.Fatalf("voucher %s is not on node %d", id, i)
		}
		sales = append(sales, s)
	}

	t.Log("each node forgets everything")
	for _, node := range nodes {
		rig.Check(t, node.client.FlushAll(t.Context()).Err())
	}
	for _, s := range sales {
		s.sell(5)
	}

	t.Log("a reload waits for the lock")
	buyer := sales[1].nextBuyer()
	holdReloadLock(t, d, "c", func() { sales[1].order(buyer).Want(t, "unavailable") })
	sales[1].insist(buyer).Want(t, "201")

	t.Log("reconcile finds and repairs damage on each node")
	for i, s := range sales {
		rig.Check(t, nodes[i].client.HIncrBy(t.Context(), rig.GateKey(s.id, "gate"), "remaining", 7).Err())
		d.MustRun(1, "reconcile")
		d.MustRun(0, "reconcile", "--repair")
	}

	t.Log("the first node fails over mid-sale")
	testkit.Eventually(t, "the spare to be in step", func() bool {
		return strings.Contains(spare.client.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	stop := sales[0].crowd(sales[0].insist)
	sales[0].awaitMore(20)
	rig.Check(t, nodes[0].Kill())
	testkit.Eventually(t, "the spare to take over", func() bool {
		return strings.Contains(spare.client.Info(t.Context(), "replication").Val(), "role:master") &&
			strings.Contains(nodes[1].client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") &&
			strings.Contains(nodes[2].client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	})
	promoted := time.Now()
	sales[0].sell(1)
	if took := time.Since(promoted); took > promised {
		t.Errorf("service came back %s after the failover", took)
	}
	stop()
	for _, s := range sales {
		s.verify(d)
	}
}

func TestVouchersSellWithoutTheNodeOfTheWatchListAndTheirLock(t *testing.T) {
	t.Parallel()
	start := func(t testing.TB, settings ...string) *devstack.Server {
		return testkit.Redis(t, append(settings, "cluster-require-full-coverage no")...)
	}
	d := &rig.Deployment{T: t, Broker: rig.JetStream, LogURL: testkit.NATS(t).URL(), PostgresURL: testkit.Database(t)}
	nodes := []clusterNode{startClusterNode(d, start), startClusterNode(d, start), startClusterNode(d, start)}
	d.RedisURL = formCluster(t, nodes...)
	nodeOf := func(key string) clusterNode {
		slot, err := nodes[0].client.ClusterKeySlot(t.Context(), key).Result()
		rig.Check(t, err)
		return nodes[int(slot)*len(nodes)/clusterSlots]
	}
	doomed := nodeOf("voucherd:watched")
	id := "sale"
	for n := 0; nodeOf(rig.GateKey(id, "gate")) == doomed || nodeOf("voucherd:lock:reload:"+id) != doomed; n++ {
		id = fmt.Sprint("sale-", n)
	}
	home := nodeOf(rig.GateKey(id, "gate"))
	instance := d.Serve()
	s := newSale(t, instance.Client, id, ampleStock)

	for _, fail := range []func() error{doomed.Freeze, doomed.Kill} {
		rig.Check(t, fail())
		// A reload needs the lock, and the first order after it the watch list.
		rig.Check(t, home.client.Del(t.Context(), rig.GateKey(id, "gate")).Err())
		s.sell(5)
		instance.AwaitReady()
	}
}
