package jetstream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

const (
	// singleReads is how many records are fetched one by one before a consumer pays off.
	singleReads = 4
	pullBytes   = 2 << 20
	// consumerTimeout is how long a consumer may stay silent before it is taken for lost.
	consumerTimeout = 2 * time.Second
)

func (l *log) Head(ctx context.Context, voucherID string) (eventstore.Record, error) {
	return l.parseStored(l.stream.GetLastMsgForSubject(ctx, filterOf(voucherID)))
}

// first returns the first record at or after a sequence, or the zero Record.
func (l *log) first(ctx context.Context, filter string, sequence uint64) (eventstore.Record, error) {
	return l.parseStored(l.stream.GetMsg(ctx, max(sequence, 1), natsjs.WithGetMsgSubject(filter)))
}

func (l *log) parseStored(message *natsjs.RawStreamMsg, err error) (eventstore.Record, error) {
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		return eventstore.Record{}, nil
	}
	if err != nil {
		return eventstore.Record{}, l.explain(err)
	}
	return l.parseMessage(message.Sequence, message.Subject, message.Data)
}

// Read alternates between single gets and a temporary consumer. The leader's answer to a get says
// where the log ends, so a consumer that is lost, or lags on a follower, loses time but no records.
func (l *log) Read(ctx context.Context, voucherID string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		r := reader{log: l, filter: filterOf(voucherID), next: from.Major, yield: yield}
		if err := r.run(ctx); err != nil && !errors.Is(err, errStopped) {
			yield(eventstore.Record{}, err)
		}
	}
}

var errStopped = errors.New("the caller has stopped reading")

type reader struct {
	*log
	filter string
	next   uint64
	yield  func(eventstore.Record, error) bool
}

func (r *reader) run(ctx context.Context) error {
	var end uint64
	for {
		for range singleReads {
			record, err := r.first(ctx, r.filter, r.next)
			if err != nil || record.Position.IsZero() {
				return err
			}
			if err := r.emit(record); err != nil {
				return err
			}
		}
		if end == 0 {
			last, err := r.stream.GetLastMsgForSubject(ctx, r.filter)
			if err != nil {
				return r.explain(err)
			}
			end = last.Sequence
		}
		if r.next <= end {
			if err := r.consume(ctx, end); err != nil {
				return err
			}
		}
		if r.next > end {
			return nil
		}
	}
}

func (r *reader) emit(record eventstore.Record) error {
	r.next = record.Position.Major + 1
	if !r.yield(record, nil) {
		return errStopped
	}
	return nil
}

// consume reads up to end through a temporary consumer, and returns early if that loses its place.
func (r *reader) consume(ctx context.Context, end uint64) error {
	config := natsjs.ConsumerConfig{
		Description:       "A temporary reader of voucherd.",
		DeliverPolicy:     natsjs.DeliverByStartSequencePolicy,
		OptStartSeq:       r.next,
		AckPolicy:         natsjs.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 30 * time.Second,
	}
	if r.filter != filterOf("") {
		config.FilterSubject = r.filter
	}
	consumer, err := r.stream.CreateConsumer(ctx, config)
	if err != nil {
		return fmt.Errorf("create a reader: %w", r.explain(err))
	}
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = r.stream.DeleteConsumer(cleanup, consumer.CachedInfo().Name) // Else it expires.
	}()
	source, err := r.startPull(consumer)
	if err != nil {
		return err
	}
	defer source.stop()

	for delivered := uint64(1); r.next <= end; delivered++ {
		d, arrived, err := source.await(ctx, consumerTimeout)
		if err != nil || !arrived || d.consumerSequence != delivered || d.record.Position.Major < r.next {
			return err
		}
		if err := r.emit(d.record); err != nil {
			return err
		}
	}
	return nil
}
