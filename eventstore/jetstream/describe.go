package jetstream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// Description is what a client can see of the server and the stream.
type Description struct {
	Version string
	// HasStream says whether the fields below are set.
	HasStream bool
	Replicas  int
	// Behind names the replicas that are offline or not current.
	Behind []string
	// Bounded says that a limit will make the stream refuse events one day.
	Bounded bool
	// Clock is the stream leader's time, read between the two local times.
	Clock, Asked, Answered time.Time
}

// Describe reads the server's and the stream's settings. It changes nothing, and leaves the checks to Open.
func Describe(ctx context.Context, options Options) (Description, error) {
	conn, err := nats.Connect(options.URL, connectOptions(options)...)
	if err != nil {
		return Description{}, err
	}
	defer conn.Close()
	d := Description{Version: conn.ConnectedServerVersion(), Asked: time.Now()}
	js, err := natsjs.New(conn)
	if err != nil {
		return d, err
	}
	stream, err := js.Stream(ctx, streamName)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		return d, nil
	} else if err != nil {
		return d, explainSetup(err)
	}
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
	return d, nil
}
