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

// startOnCluster is startVoucherd for one voucher, with a copy of the log on each node of a NATS cluster.
func startOnCluster(b *testing.B) (*rig.Deployment, *rig.Instance) {
	d := &rig.Deployment{T: b, Broker: rig.JetStream, Gate: testkit.Redis(b), PostgresURL: startPostgres(b).URL(), Dir: b.TempDir()}
	var nodes []string
	for _, node := range testkit.NATSCluster(b) {
		nodes = append(nodes, node.URL())
	}
	d.RedisURL, d.LogURL = d.Gate.URL(), strings.Join(nodes, ",")
	js := d.JetStream()
	testkit.Eventually(b, "the cluster to elect a leader", func() bool {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		_, err := js.AccountInfo(ctx)
		return err == nil
	})

	i := d.Serve("--nats-replicas", fmt.Sprint(len(nodes)))
	createVouchers(i, 1, plentiful)
	stream, err := js.Stream(b.Context(), "VOUCHERS")
	rig.Check(b, err)
	if copies := stream.CachedInfo().Config.Replicas; copies != len(nodes) {
		b.Fatalf("the log has %d copies", copies)
	}
	return d, i
}
