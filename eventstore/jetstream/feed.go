package jetstream

import (
	"cmp"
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
	cursor     *cursor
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
	reconnects, err := l.reconnectCount(ctx)
	if err != nil {
		return nil, err
	}
	f := &feed{log: l, name: name, cursor: l.newCursor(everything, after.Major+1), reconnects: reconnects, ackSubjects: map[uint64]string{}}
	consumer, err := l.placeConsumer(ctx, name, after.Major)
	if err != nil {
		return nil, fmt.Errorf("place the consumer %s: %w", name, err)
	}
	if f.source, err = l.startPull(ctx, consumer); err != nil {
		return nil, err
	}
	return f, nil
}

func (l *log) reconnectCount(ctx context.Context) (uint64, error) {
	return call(ctx, l, func(context.Context) (uint64, error) { return l.conn.Stats().Reconnects, nil })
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
	if consumer, err := l.findConsumer(ctx, name); err == nil && isReusable(consumer.CachedInfo(), after) {
		return consumer, nil
	}
	if err := l.deleteConsumer(ctx, name); err != nil {
		return nil, err
	}
	return l.createConsumer(ctx, config)
}

// isReusable says that a consumer is at the position, with nothing to deliver and nobody pulling. One
// with messages left is replaced: it may be stuck on a damaged replica, and a new one may get another.
func isReusable(info *natsjs.ConsumerInfo, after uint64) bool {
	isIdle := info.NumPending == 0 && info.NumAckPending == 0 && info.NumWaiting == 0 && !info.Paused
	isOurs := info.Config.AckPolicy == natsjs.AckAllPolicy && info.Config.FilterSubject == ""
	return isIdle && isOurs && info.Delivered.Stream == after
}

func (f *feed) Next(ctx context.Context, limit int) ([]eventstore.Record, error) {
	records, ackSubject := f.gather(ctx, limit)
	if err := f.checkConnection(ctx); err != nil {
		f.failure, records = cmp.Or(f.failure, err), nil
	}
	switch {
	case len(records) > 0:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ackSubjects[records[len(records)-1].Position.Major] = ackSubject
		return records, nil
	case f.failure != nil:
		return nil, f.failure
	default:
		return nil, f.checkQuiet(ctx)
	}
}

func (f *feed) gather(ctx context.Context, limit int) (records []eventstore.Record, ackSubject string) {
	wait := quietWait
	for f.failure == nil && len(records) < limit {
		d, arrived, err := f.source.await(ctx, wait)
		if err == nil && !arrived {
			break
		}
		if err == nil {
			err = f.checkFollows(ctx, &d.record)
		}
		if err != nil {
			f.failure = err
			break
		}
		f.cursor.advancePast(&d.record)
		records, ackSubject = append(records, d.record), d.ackSubject
		// A batch of a fair size is not worth holding back for more.
		if len(f.source.deliveries) == 0 && len(records) >= limit/4 {
			break
		}
		wait = linger
	}
	return records, ackSubject
}

// checkConnection returns ErrGap after a reconnect: the server may be back with older data.
func (f *feed) checkConnection(ctx context.Context) error {
	reconnects, err := f.reconnectCount(ctx)
	if err == nil && reconnects != f.reconnects {
		return eventstore.ErrGap
	}
	return err
}

// checkFollows returns ErrGap if a delivery was missed. It asks the stream and not the consumer, since
// an acknowledgement covers all earlier deliveries, also those that never arrived.
func (f *feed) checkFollows(ctx context.Context, record *eventstore.Record) error {
	isNext, err := f.cursor.isNext(ctx, record)
	if err == nil && !isNext {
		return eventstore.ErrGap
	}
	return err
}

// checkQuiet tells a quiet log from a consumer that is gone, is stuck or has been read by somebody else.
func (f *feed) checkQuiet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, consumerTimeout)
	defer cancel()
	consumer, err := f.findConsumer(ctx, f.name)
	switch {
	case errors.Is(err, natsjs.ErrConsumerNotFound):
		return eventstore.ErrGap
	case err != nil:
		return err
	case consumer.CachedInfo().Delivered.Stream+1 < f.cursor.next:
		return eventstore.ErrGap
	}
	due, err := f.cursor.nextFromLeader(ctx)
	if err == nil && due.Position.Major != 0 && due.Position.Major == f.overdue {
		return eventstore.ErrGap
	}
	f.overdue = due.Position.Major
	return err
}

func (f *feed) Ack(ctx context.Context, batch []eventstore.Record) error {
	if len(batch) == 0 {
		return nil
	}
	last := batch[len(batch)-1].Position.Major
	f.mu.Lock()
	subject := f.ackSubjects[last]
	delete(f.ackSubjects, last)
	f.mu.Unlock()
	return f.send(ctx, subject, []byte("+ACK"))
}

func (f *feed) Close() { f.source.stop() }

func (l *log) Backlog(ctx context.Context) (int64, error) {
	return l.BacklogOf(ctx, eventstore.DefaultConsumer)
}

func (l *log) BacklogOf(ctx context.Context, name string) (int64, error) {
	if err := domain.CheckVoucherID("a consumer's name", name); err != nil {
		return 0, err
	}
	consumer, err := l.findConsumer(ctx, name)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		status, err := l.Status(ctx)
		return status.Records, err
	}
	if err != nil {
		return 0, err
	}
	info := consumer.CachedInfo()
	return int64(info.NumPending) + int64(info.NumAckPending), nil
}
