package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/drand"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

// cluster is the target with three NATS nodes. The other two are the brokers.
const cluster = "cluster"

const instanceCount = 2

// world is one run's servers and instances. A fault locks what it strikes, so two overlap only on
// different things.
type world struct {
	*rig.Deployment
	gate, postgres *server
	logs           []*server
	instances      []*instance
	receiver       *receiver.Receiver
	// beacon is nil if the draw is local.
	beacon *drand.Beacon

	gateClient redis.UniversalClient
	// snapshots are the gate's, oldest first, under its lock.
	snapshots [][]byte
	// jetStream is set on a cluster, to find the leader.
	jetStream natsjs.JetStream
}

type server struct {
	sync.Mutex
	*devstack.Server
}

// instance has a route of its own to each store, so that a fault can cut off one instance alone.
type instance struct {
	sync.Mutex
	*rig.Instance
	routes map[store]*route
	// scraper and lastReading belong to the crowd.
	scraper     *rig.Client
	lastReading reading
	// logsBeforeRecovery is the length of the logs in which halts are expected.
	logsBeforeRecovery int
}

type route struct {
	sync.Mutex
	proxies []*testkit.Proxy
}

type store string

const theGate, theLog, thePostgres store = "gate", "log", "Postgres"

// detours turn the address of a store's server into the one that the instances are to use.
type detours map[store]func(address string) string

// newWorld starts everything.
func newWorld(t *testing.T, target string, via detours, beacon *drand.Beacon) *world {
	w := &world{gate: &server{Server: testkit.Redis(t)}, postgres: &server{Server: testkit.Postgres(t)}, receiver: newFlakyReceiver(t), beacon: beacon}
	w.Deployment = &rig.Deployment{T: t, Broker: rig.JetStream, RedisURL: w.gate.URL(), PostgresURL: w.postgres.URL(), Dir: t.TempDir()}
	switch target {
	case rig.JetStream:
		w.logs = []*server{{Server: testkit.NATSProcess(t)}}
	case rig.RedisStreams:
		w.Broker, w.logs = rig.RedisStreams, []*server{{Server: testkit.LogRedis(t)}}
	case cluster:
		w.logs = startCluster(t)
	default:
		t.Fatalf("the target %q is none of jetstream, redis and cluster", target)
	}
	var urls []string
	for _, node := range w.logs {
		urls = append(urls, node.URL())
	}
	w.LogURL, w.gateClient = strings.Join(urls, ","), w.Redis(w.RedisURL+"?read_timeout=1m")
	if target == cluster {
		w.jetStream = w.JetStream()
	}
	w.awaitElection()
	for range instanceCount {
		w.startInstance(via)
	}
	w.awaitReady()
	return w
}

func (w *world) awaitElection() {
	if w.jetStream == nil {
		return
	}
	testkit.Eventually(w.T, "the cluster to elect a leader", func() bool {
		ctx, cancel := context.WithTimeout(w.T.Context(), time.Second)
		defer cancel()
		_, err := w.jetStream.AccountInfo(ctx)
		return err == nil
	})
}

func startCluster(t *testing.T) (nodes []*server) {
	for _, node := range testkit.NATSCluster(t) {
		nodes = append(nodes, &server{Server: node})
	}
	return nodes
}

func (w *world) startInstance(via detours) {
	i := &instance{routes: map[store]*route{}}
	through := func(to store, servers ...*server) string {
		var urls []string
		i.routes[to] = &route{}
		for _, s := range servers {
			address := s.Addr()
			if detour := via[to]; detour != nil {
				address = detour(address)
			}
			proxy := testkit.NewProxy(w.T, address)
			i.routes[to].proxies = append(i.routes[to].proxies, proxy)
			urls = append(urls, strings.Replace(s.URL(), s.Addr(), proxy.Addr(), 1))
		}
		return strings.Join(urls, ",")
	}
	proxied := *w.Deployment
	proxied.RedisURL, proxied.LogURL, proxied.PostgresURL = through(theGate, w.gate), through(theLog, w.logs...), through(thePostgres, w.postgres)
	// The reconciler runs often, to give it every chance to halt a voucher wrongly.
	flags := w.receiver.Flags("--webhook-types", everyType, "--reconcile-every", "1s", "--nats-replicas", fmt.Sprint(len(w.logs)))
	if w.beacon != nil {
		flags = append(flags, w.beacon.Flags()...)
	}
	i.Instance = proxied.Prepare(flags...)
	i.scraper = rig.NewClient(w.T, i.URL)
	i.scraper.HTTP.Timeout = holdLimit / 2
	i.Start()
	w.instances = append(w.instances, i)
}

// connect returns a client of each instance, which waits that long for an answer.
func (w *world) connect(patience time.Duration) (connections []*rig.Client) {
	for _, i := range w.instances {
		connection := rig.NewClient(w.T, i.URL)
		connection.HTTP.Timeout = patience
		connections = append(connections, connection)
	}
	return connections
}

func (w *world) awaitReady() {
	for _, i := range w.instances {
		i.AwaitReady()
	}
}

// logLeader is nil on a single server, and during an election.
func (w *world) logLeader() *server {
	if w.jetStream == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(w.T.Context(), time.Second)
	defer cancel()
	if stream, err := w.jetStream.Stream(ctx, "VOUCHERS"); err == nil && stream.CachedInfo().Cluster != nil {
		for i, node := range w.logs {
			if stream.CachedInfo().Cluster.Leader == fmt.Sprint("n", i) {
				return node
			}
		}
	}
	return nil
}
