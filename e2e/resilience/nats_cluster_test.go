package resilience_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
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

// wiredCluster is three nodes, with a proxy on each route and before each node's clients.
type wiredCluster struct {
	urls    map[string]string
	doors   map[string]*testkit.Proxy
	routeOf map[string][]*testkit.Proxy
}

func startWiredCluster(t *testing.T) wiredCluster {
	t.Helper()
	names := []string{"node0", "node1", "node2"}
	listens := map[string]string{}
	for _, name := range names {
		listens[name] = testkit.FreeAddress(t)
	}
	// The nodes tell each other this address, so that they find no way around the proxies.
	deadEnd := testkit.NewProxy(t, listens["node0"])
	deadEnd.Refuse(true)
	c := wiredCluster{urls: map[string]string{}, doors: map[string]*testkit.Proxy{}, routeOf: map[string][]*testkit.Proxy{}}
	for _, name := range names {
		var routes []string
		for _, peer := range names {
			if peer != name {
				route := testkit.NewProxy(t, listens[peer])
				c.routeOf[name], c.routeOf[peer] = append(c.routeOf[name], route), append(c.routeOf[peer], route)
				routes = append(routes, `"nats://`+route.Addr()+`"`)
			}
		}
		node := testkit.NATSProcess(t, "server_name: "+name, fmt.Sprintf(`cluster { name: log, listen: %q, advertise: %q, no_advertise: true, routes: [%s] }`,
			listens[name], deadEnd.Addr(), strings.Join(routes, ", ")))
		c.urls[name], c.doors[name] = node.URL(), testkit.NewProxy(t, node.Addr())
	}
	return c
}

// admitOnly sends all clients to one node, or with an empty name lets them choose again.
func (c wiredCluster) admitOnly(node string) {
	for name, door := range c.doors {
		closed := node != "" && name != node
		door.Refuse(closed)
		if closed {
			door.Cut()
		}
	}
}

func (c wiredCluster) cutOff(node string) {
	for _, route := range c.routeOf[node] {
		route.Refuse(true)
		route.Cut()
	}
}

func TestAnInstanceLeavesANodeThatHasLostItsPeers(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			c := startWiredCluster(t)
			var doors []string
			for _, door := range c.doors {
				doors = append(doors, "nats://"+door.Addr())
			}
			d := &rig.Deployment{T: t, Broker: rig.JetStream, LogURL: strings.Join(doors, ","), RedisURL: testkit.Redis(t).URL(), PostgresURL: testkit.Database(t)}
			s := newSale(t, d.Serve("--nats-replicas", "3").Client, "sale", ampleStock)
			leader := awaitReplicas(t, d.JetStream())
			others := slices.DeleteFunc(slices.Sorted(maps.Keys(c.urls)), func(name string) bool { return name == leader })
			lost := map[string]string{"leader": leader, "follower": others[0]}[role]
			c.admitOnly(lost)
			s.sell(5)
			c.admitOnly("")

			c.cutOff(lost)
			d.LogURL = c.urls[others[1]]
			js := d.JetStream()
			testkit.Eventually(t, "the other nodes to take a write", func() bool {
				ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
				defer cancel()
				_, err := js.Publish(ctx, "voucherd.barrier", []byte("{}"))
				return err == nil
			})
			elected := time.Now()
			s.sell(1)
			if took := time.Since(elected); took > 10*time.Second {
				t.Errorf("selling went on %s after the election", took)
			}
			s.sell(5)
			d.AwaitProjected("sale")
		})
	}
}
