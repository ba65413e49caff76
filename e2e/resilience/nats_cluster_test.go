package resilience_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// startNATSCluster returns three nodes by name, and their URLs as --nats takes them.
func startNATSCluster(t *testing.T) (map[string]*devstack.Server, string) {
	t.Helper()
	var listens, routes, urls []string
	for range 3 {
		listen := testkit.FreeAddress(t)
		listens, routes = append(listens, listen), append(routes, `"nats://`+listen+`"`)
	}
	nodes := map[string]*devstack.Server{}
	for i, listen := range listens {
		name := fmt.Sprint("node", i)
		nodes[name] = testkit.NATSProcess(t, "server_name: "+name,
			fmt.Sprintf(`cluster { name: log, listen: %q, routes: [%s] }`, listen, strings.Join(routes, ", ")))
		urls = append(urls, nodes[name].URL())
	}
	return nodes, strings.Join(urls, ",")
}

// awaitReplicas returns the stream's leader once both followers are current.
func awaitReplicas(t *testing.T, js natsjs.JetStream) (leader string) {
	t.Helper()
	testkit.Eventually(t, "the stream to have a leader and two current followers", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, "VOUCHERS")
		if err != nil {
			return false
		}
		cluster := stream.CachedInfo().Cluster
		leader = cluster.Leader
		return leader != "" && len(cluster.Replicas) == 2 && cluster.Replicas[0].Current && cluster.Replicas[1].Current
	})
	return leader
}

func TestNATSClusterLosesItsLeaderMidSale(t *testing.T) {
	t.Parallel()
	nodes, urls := startNATSCluster(t)
	d := &rig.Deployment{T: t, Broker: rig.JetStream, LogURL: urls, RedisURL: testkit.Redis(t).URL(), PostgresURL: testkit.Database(t)}
	s := newSale(t, d.Serve("--nats-replicas", "3").Client, "sale", ampleStock)
	js := d.JetStream()
	leader := nodes[awaitReplicas(t, js)]
	stop := s.crowd(s.insist)
	s.awaitMore(100)

	rig.Check(t, leader.Kill())
	s.awaitMore(100)
	d.FlushGate() // Two nodes have to serve a reload too.
	s.awaitMore(100)
	stop()
	// A test's reader does not retry, and could be placed on the dead node.
	rig.Check(t, leader.Start(t.Context()))
	awaitReplicas(t, js)
	s.verify(d)
	d.MustRun(0, "log", "verify")
}
