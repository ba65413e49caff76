package jetstream

import (
	"context"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

// PositionBefore creates a consumer that starts at the given time, and returns its position.
func (l *log) PositionBefore(ctx context.Context, moment time.Time) (eventstore.Position, error) {
	if now := time.Now(); moment.After(now) { // The server counts in nanoseconds, which end in 2262.
		moment = now
	}
	config := l.readerConfig()
	config.DeliverPolicy, config.OptStartTime = natsjs.DeliverByStartTimePolicy, &moment
	reader, err := l.createConsumer(ctx, config)
	if err != nil {
		return eventstore.Position{}, err
	}
	defer l.removeReader(reader)
	return eventstore.Position{Major: reader.CachedInfo().Delivered.Stream}, nil
}
