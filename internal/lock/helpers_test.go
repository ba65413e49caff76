package lock_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"voucherd/internal/devstack"
	"voucherd/internal/lock"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const (
	name = "job"
	key  = "voucherd:lock:job"
)

var (
	// endless neither lapses nor is renewed within a test.
	endless = lock.Options{Lease: time.Hour}
	// usual is for tests of the watchdog. A shorter lease could lapse on a loaded machine.
	usual = lock.Options{}
)

// driverDials are go-redis's own attempts to reach a dead or frozen server. They outlive the
// client's Close by up to a second.
var driverDials = []goleak.Option{
	goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"),
	goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).dialConn"),
}

func TestMain(m *testing.M) { testkit.Main(m, driverDials...) }

// goroutinesSoFar has goleak report only what starts later.
func goroutinesSoFar() []goleak.Option {
	return append([]goleak.Option{goleak.IgnoreCurrent()}, driverDials...)
}

func connect(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	client, err := redisconn.Open(url)
	rig.Check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// newLocker has clients of its own, as another process would.
func newLocker(t *testing.T, options lock.Options, urls ...string) *lock.Locker {
	t.Helper()
	var clients []redis.UniversalClient
	for _, url := range urls {
		clients = append(clients, connect(t, url))
	}
	locker := lock.New(clients, options)
	t.Cleanup(func() { rig.Check(t, locker.Close()) })
	return locker
}

func onEveryKindOfServer(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("redis", func(t *testing.T) { test(t, testkit.Redis(t).URL()) })
	t.Run("miniredis", func(t *testing.T) { test(t, testkit.Miniredis(t)) })
}

func threeServers(t *testing.T) (servers []*devstack.Server, urls []string) {
	t.Helper()
	for range 3 {
		server := testkit.Redis(t)
		servers, urls = append(servers, server), append(urls, server.URL())
	}
	return servers, urls
}

// startCluster returns the URL of a cluster of three masters.
func startCluster(t *testing.T) string {
	t.Helper()
	const masters, slots = 3, 16384
	var nodes []redis.UniversalClient
	var addrs []string
	for i := range masters {
		bus := testkit.FreePort(t)
		server := testkit.Redis(t, "cluster-enabled yes", fmt.Sprint("cluster-port ", bus))
		node := connect(t, server.URL())
		rig.Check(t, node.ClusterAddSlotsRange(t.Context(), i*slots/masters, (i+1)*slots/masters-1).Err())
		host, port, _ := strings.Cut(server.Addr(), ":")
		for _, earlier := range nodes {
			rig.Check(t, earlier.Do(t.Context(), "CLUSTER", "MEET", host, port, bus).Err())
		}
		nodes, addrs = append(nodes, node), append(addrs, server.Addr())
	}
	for _, node := range nodes {
		testkit.Eventually(t, "the cluster to form", func() bool {
			return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return "redis+cluster://" + strings.Join(addrs, ",")
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// patient ends only in a test that fails.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func acquire(t *testing.T, locker *lock.Locker) *lock.Held {
	t.Helper()
	held, err := locker.Acquire(patient(t), name)
	rig.Check(t, err)
	return held
}

func wantHeld(t *testing.T, locker *lock.Locker) {
	t.Helper()
	_, err := locker.TryAcquire(t.Context(), name)
	wantError(t, err, lock.ErrHeld)
}

func wantLost(t *testing.T, held *lock.Held) {
	t.Helper()
	testkit.Eventually(t, "the holder's context to end", func() bool { return held.Context().Err() != nil })
	wantError(t, context.Cause(held.Context()), lock.ErrLost)
	wantError(t, held.Release(t.Context()), lock.ErrLost)
}

func succeed(context.Context) error { return nil }

// startWaiter returns once the waiter has been refused, and yields what its Do returns.
func startWaiter(t *testing.T, locker *lock.Locker) <-chan error {
	t.Helper()
	ctx, before, result := patient(t), locker.Waiting(), make(chan error, 1)
	go func() { result <- locker.Do(ctx, name, succeed) }()
	testkit.Eventually(t, "the waiter to be refused", func() bool { return locker.Waiting() > before })
	return result
}

func awaitSubscribers(t *testing.T, server redis.UniversalClient, want int64) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(want, " subscribers"), func() bool {
		counts, err := server.PubSubNumSub(t.Context(), lock.Releases).Result()
		return err == nil && counts[lock.Releases] == want
	})
}

func awaitKey(t *testing.T, server redis.UniversalClient, present bool) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint("the key's presence to be ", present), func() bool {
		count, err := server.Exists(t.Context(), key).Result()
		return err == nil && (count == 1) == present
	})
}

// calls counts how often a server has run a command, in scripts too.
func calls(t *testing.T, server redis.UniversalClient, command string) int {
	t.Helper()
	stats, err := redisconn.Info(t.Context(), server, "commandstats")
	rig.Check(t, err)
	first, _, _ := strings.Cut(stats["cmdstat_"+command], ",")
	count, _ := strconv.Atoi(strings.TrimPrefix(first, "calls="))
	return count
}

// wantExclusion has contenders in several lockers take turns, and fails if two ever overlap.
func wantExclusion(t *testing.T, options lock.Options, urls ...string) {
	t.Helper()
	const lockers, contendersEach, turnsEach = 4, 4, 5
	ctx := patient(t)
	var inside, turns atomic.Int32
	work := func(context.Context) error {
		defer inside.Add(-1)
		if inside.Add(1) > 1 {
			return errors.New("two holders at once")
		}
		time.Sleep(time.Millisecond) // room for an overlap
		turns.Add(1)
		return nil
	}
	var contenders sync.WaitGroup
	for range lockers {
		locker := newLocker(t, options, urls...)
		for range contendersEach {
			contenders.Go(func() {
				for range turnsEach {
					if err := locker.Do(ctx, name, work); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	contenders.Wait()
	if got, want := turns.Load(), int32(lockers*contendersEach*turnsEach); got != want {
		t.Fatalf("%d turns, want %d", got, want)
	}
}
