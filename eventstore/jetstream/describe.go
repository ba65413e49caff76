package jetstream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/internal/pause"
)

// Description is what a client can see of the server and the stream.
type Description struct {
	Version string
	// HasStream says whether the fields below are set.
	HasStream bool
	Replicas  int
	// Behind names the replicas that are offline or not current.
	Behind []string
	// Damaged names the replicas that are current and yet hold fewer messages than another.
	Damaged []string
	// Bounded says that a limit will make the stream refuse events one day.
	Bounded bool
	// Clock is the stream leader's time, read between the two local times.
	Clock, Asked, Answered time.Time
}

// Describe reads the server's and the stream's settings. It changes no message, and leaves the checks to Open.
func Describe(ctx context.Context, options Options) (Description, error) {
	l, err := connect(ctx, options)
	if err != nil {
		return Description{}, err
	}
	defer l.conn.Close()
	d := Description{Version: l.conn.ConnectedServerVersion(), Asked: time.Now()}
	stream, err := l.js.Stream(ctx, streamName)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		return d, nil
	} else if err != nil {
		return d, explainSetup(l.explain(err))
	}
	l.useStream(stream)
	info := stream.CachedInfo()
	d.HasStream, d.Replicas, d.Clock, d.Answered = true, info.Config.Replicas, info.TimeStamp, time.Now()
	d.Bounded = info.Config.MaxBytes > 0 || info.Config.MaxMsgs > 0 || info.Config.MaxMsgsPerSubject > 0
	if info.Cluster != nil {
		for _, peer := range info.Cluster.Replicas {
			if peer.Offline || !peer.Current {
				d.Behind = append(d.Behind, peer.Name)
			}
		}
	}
	if d.Replicas > 1 && len(d.Behind) == 0 {
		d.Damaged = l.shortReplicas(ctx, d.Replicas)
	}
	return d, nil
}

// shortReplicas names the replicas that hold fewer messages than another. It counts twice, so that one
// that only lags can catch up. In a busy sale, new messages can hide a small loss.
func (l *log) shortReplicas(ctx context.Context, replicas int) []string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	before := l.countOnEachNode(ctx, replicas)
	if len(before) == 0 {
		return nil
	}
	most := slices.Max(slices.Collect(maps.Values(before)))
	isWhole := func(_ string, count uint64) bool { return count >= most }
	maps.DeleteFunc(before, isWhole)
	if len(before) == 0 || !pause.For(ctx, deletionLag) {
		return nil
	}
	after := l.countOnEachNode(ctx, replicas)
	maps.DeleteFunc(after, isWhole)
	return slices.Sorted(maps.Keys(after))
}

func (l *log) countOnEachNode(ctx context.Context, replicas int) map[string]uint64 {
	counts := map[string]uint64{}
	for reader, err := range l.readersOnAnyNode(ctx, everything, 1) {
		if err == nil {
			counts[nodeOf(reader)] = reader.CachedInfo().NumPending
		}
		if len(counts) == replicas {
			break
		}
	}
	return counts
}
