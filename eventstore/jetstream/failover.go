package jetstream

import (
	"context"
	"errors"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/internal/pause"
)

const (
	probeEvery   = time.Second
	probeTimeout = time.Second
	// probesToLeave is how many probes in a row a node may fail.
	probesToLeave = 3
	// peerSilence is how long a follower may be silent before it counts as gone. Heartbeats come once a second.
	peerSilence = 3 * time.Second
)

// watchNode leaves a node that has lost its peers. The driver would stay, since such a node goes on
// answering pings.
func (l *log) watchNode(ctx context.Context) {
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for failed := 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if l.conn.ConnectedClusterName() == "" || !l.nodeIsCutOff(ctx) {
			failed = 0
			continue
		}
		failed++
		if failed == probesToLeave {
			failed = 0
			l.changeNode(ctx)
		}
	}
}

// nodeIsCutOff is also true during an election, which looks the same from here.
func (l *log) nodeIsCutOff(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := l.info(ctx)
	if err != nil {
		return !errors.Is(err, natsjs.ErrStreamNotFound)
	}
	return !leaderHearsMajority(info)
}

// leaderHearsMajority is false for a leader that is cut off. Such a leader goes on answering for up to 20 seconds.
func leaderHearsMajority(info *natsjs.StreamInfo) bool {
	if info.Cluster == nil {
		return true
	}
	heard := 1
	for _, peer := range info.Cluster.Replicas {
		if peer.Active < peerSilence {
			heard++
		}
	}
	return 2*heard > len(info.Cluster.Replicas)+1
}

// changeNode goes to the next server that the driver knows, and gives that a moment to answer.
func (l *log) changeNode(ctx context.Context) {
	if l.conn.ForceReconnect() != nil {
		return // The connection is closed.
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for !l.conn.IsConnected() {
		if !pause.For(ctx, 10*time.Millisecond) {
			return
		}
	}
}
