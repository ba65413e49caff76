package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const clusterNodes = 3

// startOnCluster is startVoucherd for one voucher, with a copy of the log on each node of a NATS cluster.
func startOnCluster(b *testing.B) (*rig.Deployment, *rig.Instance) {
	d := &rig.Deployment{T: b, Broker: rig.JetStream, Gate: testkit.Redis(b), PostgresURL: startPostgres(b).URL(), Dir: b.TempDir()}
	d.RedisURL, d.LogURL = d.Gate.URL(), startNATSCluster(b)
	js := d.JetStream()
	testkit.Eventually(b, "the cluster to elect a leader", func() bool {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		_, err := js.AccountInfo(ctx)
		return err == nil
	})

	i := d.Serve("--nats-replicas", fmt.Sprint(clusterNodes))
	createVouchers(i, 1, plentiful)
	stream, err := js.Stream(b.Context(), "VOUCHERS")
	rig.Check(b, err)
	if copies := stream.CachedInfo().Config.Replicas; copies != clusterNodes {
		b.Fatalf("the log has %d copies", copies)
	}
	return d, i
}

// startNATSCluster returns the nodes' URLs as --nats takes them.
func startNATSCluster(b *testing.B) string {
	var peers, routes, urls []string
	for range clusterNodes {
		peer := testkit.FreeAddress(b)
		peers = append(peers, peer)
		routes = append(routes, fmt.Sprintf("%q", "nats://"+peer))
	}
	for n, peer := range peers {
		settings := fmt.Sprintf("server_name: n%d\ncluster { name: bench, listen: %q, routes: [%s] }", n, peer, strings.Join(routes, ", "))
		urls = append(urls, testkit.NATSProcess(b, settings).URL())
	}
	return strings.Join(urls, ",")
}
