package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/drand"
	"voucherd/internal/testkit/rig"
)

// The defaults are the short run of `make test`.
var (
	targetFlag = flag.String("target", "jetstream,redis", "jetstream, redis, cluster, several with commas, or all")
	seedsFlag  = flag.Uint64("seeds", 1, "seeds for each target; 0 means 50, and 10 on the cluster")
	firstFlag  = flag.Uint64("first", 1, "the first seed")
)

var fullRun = map[string]uint64{rig.JetStream: 50, rig.RedisStreams: 50, cluster: 10}

func TestMain(m *testing.M) { testkit.Main(m) }

func TestPromiseHoldsUnderFaults(t *testing.T) {
	targets := strings.Split(*targetFlag, ",")
	if *targetFlag == "all" {
		targets = []string{rig.JetStream, rig.RedisStreams, cluster}
	}
	var totals summary
	t.Cleanup(func() { totals.print(os.Stdout, targets) })
	for _, target := range targets {
		if fullRun[target] == 0 {
			t.Fatalf("the target %q is none of jetstream, redis, cluster and all", target)
		}
		for i := range cmp.Or(*seedsFlag, fullRun[target]) {
			seed := *firstFlag + i
			t.Run(fmt.Sprint(target, "-", seed), func(t *testing.T) {
				t.Parallel()
				runSeed(t, target, seed, &totals)
			})
		}
	}
}

func runSeed(t *testing.T, target string, seed uint64, totals *summary) {
	started := time.Now()
	t.Logf("to repeat: make chaos TARGET=%s FIRST=%d SEEDS=1", target, seed)
	// Registered first, it runs last: the instances' own cleanup fails a run in which one panicked.
	t.Cleanup(func() {
		verdict := "passed"
		if t.Failed() {
			verdict = "FAILED"
		}
		totals.count("Seeds", verdict, target, 1)
		fmt.Printf("%s seed %d %s in %.0fs\n", target, seed, verdict, time.Since(started).Seconds())
	})
	var beacon *drand.Beacon
	if usesBeacon(seed) {
		beacon = drand.Start(t)
	}
	r := newRun(newWorld(t, target, nil, beacon), seed, allFaults())
	defer totals.addRun(target, r)
	if found := r.execute(); len(found) > 0 {
		t.Error(found)
	}
}
