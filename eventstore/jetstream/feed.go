package jetstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/domain"
	"voucherd/eventstore"
)

const (
	quietWait = 500 * time.Millisecond
	// linger lets a burst arrive whole, so that it costs one transaction and not many.
	linger = 2 * time.Millisecond
)

var _ eventstore.Consumers = (*log)(nil)

type feed struct {
	*log
	name       string
	source     *pull
	last       uint64
	reconnects uint64
	// overdue is the sequence that was in the stream, yet undelivered, at the last quiet poll.
	overdue uint64
	// failure ends the feed once the records before it have been handed over.
	failure error

	mu          sync.Mutex
	ackSubjects map[uint64]string
}

func (l *log) Follow(ctx context.Context, after eventstore.Position) (eventstore.Feed, error) {
	return l.FollowAs(ctx, eventstore.DefaultConsumer, after)
}

func (l *log) FollowAs(ctx context.Context, name string, after eventstore.Position) (eventstore.Feed, error) {
	if err := domain.CheckVoucherID("a consumer's name", name); err != nil {
		return nil, err
	}
	f := &feed{log: l, name: name, last: after.Major, reconnects: l.conn.Stats().Reconnects, ackSubjects: map[uint64]string{}}
	consumer, err := l.placeConsumer(ctx, name, after.Major)
	if err != nil {
		return nil, fmt.Errorf("place the consumer %s: %w", name, l.explain(err))
	}
	if f.source, err = l.startPull(consumer); err != nil {
		return nil, err
	}
	return f, nil
}

func (l *log) placeConsumer(ctx context.Context, name string, after uint64) (natsjs.Consumer, error) {
	config := natsjs.ConsumerConfig{
		Durable:       name,
		Description:   "Shows how far voucherd's " + name + " is. It resumes from its checkpoint in Postgres.",
		DeliverPolicy: natsjs.DeliverByStartSequencePolicy,
		OptStartSeq:   after + 1,
		AckPolicy:     natsjs.AckAllPolicy,
		AckWait:       10 * time.Minute,
		MaxAckPending: 50_000,
	}
	// A consumer can stay if it is at this position, with nothing pending and nobody pulling.
	if consumer, err := l.stream.Consumer(ctx, name); err == nil {
		info := consumer.CachedInfo()
		if info.Delivered.Stream == after && info.NumAckPending == 0 && info.NumWaiting == 0 && !info.Paused &&
			info.Config.AckPolicy == config.AckPolicy && info.Config.FilterSubject == "" {
			return consumer, nil
		}
	}
	if err := l.stream.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, natsjs.ErrConsumerNotFound) {
		return nil, err
	}
	return l.stream.CreateConsumer(ctx, config)
}

func (f *feed) Next(ctx context.Context, limit int) ([]eventstore.Record, error) {
	var records []eventstore.Record
	var ackSubject string
	wait := quietWait
	for f.failure == nil && len(records) < limit {
		d, arrived, err := f.source.await(ctx, wait)
		if err == nil && !arrived {
			break
		}
		if err == nil {
			err = f.checkFollows(ctx, d.record.Position.Major)
		}
		if err != nil {
			f.failure = err
			break
		}
		records = append(records, d.record)
		ackSubject, f.last = d.ackSubject, d.record.Position.Major
		// A batch of a fair size is not worth holding back for more.
		if len(f.source.deliveries) == 0 && len(records) >= limit/4 {
			break
		}
		wait = linger
	}
	switch {
	case len(records) > 0:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ackSubjects[f.last] = ackSubject
		return records, nil
	case f.failure != nil:
		return nil, f.failure
	default:
		return nil, f.checkQuiet(ctx)
	}
}

// checkFollows returns ErrGap if a delivery was missed. It asks the stream and not the consumer, since
// an acknowledgement covers all earlier deliveries, also those that never arrived.
func (f *feed) checkFollows(ctx context.Context, sequence uint64) error {
	if f.conn.Stats().Reconnects != f.reconnects { // The server may be back with older data.
		return eventstore.ErrGap
	}
	if sequence == f.last+1 {
		return nil
	}
	due, err := f.first(ctx, filterOf(""), f.last+1)
	if err == nil && due.Position.Major != sequence {
		return eventstore.ErrGap
	}
	return err
}

// checkQuiet tells a quiet log from a consumer that is gone or has been read by somebody else.
func (f *feed) checkQuiet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, consumerTimeout)
	defer cancel()
	consumer, err := f.stream.Consumer(ctx, f.name)
	switch {
	case errors.Is(err, natsjs.ErrConsumerNotFound):
		return eventstore.ErrGap
	case err != nil:
		return f.explain(err)
	case f.conn.Stats().Reconnects != f.reconnects, consumer.CachedInfo().Delivered.Stream < f.last:
		return eventstore.ErrGap
	}
	due, err := f.first(ctx, filterOf(""), f.last+1)
	if err == nil && due.Position.Major != 0 && due.Position.Major == f.overdue {
		return eventstore.ErrGap
	}
	f.overdue = due.Position.Major
	return err
}

func (f *feed) Ack(_ context.Context, batch []eventstore.Record) error {
	if len(batch) == 0 {
		return nil
	}
	last := batch[len(batch)-1].Position.Major
	f.mu.Lock()
	subject := f.ackSubjects[last]
	delete(f.ackSubjects, last)
	f.mu.Unlock()
	return f.explain(f.conn.Publish(subject, []byte("+ACK")))
}

func (f *feed) Close() { f.source.stop() }

func (l *log) Backlog(ctx context.Context) (int64, error) {
	return l.BacklogOf(ctx, eventstore.DefaultConsumer)
}

func (l *log) BacklogOf(ctx context.Context, name string) (int64, error) {
	if err := domain.CheckVoucherID("a consumer's name", name); err != nil {
		return 0, err
	}
	consumer, err := l.stream.Consumer(ctx, name)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		status, err := l.Status(ctx)
		return status.Records, err
	}
	if err != nil {
		return 0, l.explain(err)
	}
	info := consumer.CachedInfo()
	return int64(info.NumPending) + int64(info.NumAckPending), nil
}
