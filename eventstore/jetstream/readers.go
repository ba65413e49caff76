package jetstream

import (
	"context"
	"fmt"
	"iter"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	// consumerTimeout is how long a consumer may stay silent before it is taken for lost.
	consumerTimeout = 2 * time.Second
	// readerLifetime is how long the server keeps a reader that nobody has removed.
	readerLifetime = 30 * time.Second
	// maxPlacements is enough for random placement to reach each of five nodes, except one time in ten thousand.
	maxPlacements = 50
	// maxFailedPlacements allows for a node that has died and is not yet known to be offline.
	maxFailedPlacements = 3
)

func (l *log) readerConfig() natsjs.ConsumerConfig {
	config := natsjs.ConsumerConfig{
		Description:       "A temporary reader of voucherd.",
		AckPolicy:         natsjs.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: readerLifetime,
	}
	if limit := l.latestInfo.Load().Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		config.InactiveThreshold = min(limit, readerLifetime)
	}
	return config
}

// createReader makes a temporary consumer, which the cluster places on any one replica.
func (l *log) createReader(ctx context.Context, filter string, from uint64, headersOnly bool) (natsjs.Consumer, error) {
	config := l.readerConfig()
	config.DeliverPolicy, config.OptStartSeq, config.HeadersOnly = natsjs.DeliverByStartSequencePolicy, from, headersOnly
	if filter != everything {
		config.FilterSubject = filter
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reader, err := l.createConsumer(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("create a reader: %w", err)
	}
	return reader, nil
}

// removeReader does not wait for the server, so that a read ends by its deadline.
func (l *log) removeReader(reader natsjs.Consumer) {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	_ = l.send(ctx, deleteConsumerPrefix+reader.CachedInfo().Name, nil) // Else it expires.
}

// readersOnAnyNode yields readers of headers, and removes each after its iteration. The cluster places a
// reader on a random replica, so the caller iterates until it has met the replicas that it needs.
func (l *log) readersOnAnyNode(ctx context.Context, filter string, from uint64) iter.Seq2[natsjs.Consumer, error] {
	return func(yield func(natsjs.Consumer, error) bool) {
		for placed, failed := 0, 0; placed < maxPlacements && failed < maxFailedPlacements && ctx.Err() == nil; {
			reader, err := l.createReader(ctx, filter, from, true)
			goOn := yield(reader, err)
			if err == nil {
				placed++
				l.removeReader(reader)
			} else {
				failed++
			}
			if !goOn {
				return
			}
		}
	}
}

func nodeOf(reader natsjs.Consumer) string {
	if cluster := reader.CachedInfo().Cluster; cluster != nil {
		return cluster.Leader
	}
	return ""
}
