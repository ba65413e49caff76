package jetstream

import (
	"context"
	"errors"
	"iter"

	"voucherd/eventstore"
)

// singleGets is how many records are fetched one by one before a consumer pays off.
const singleGets = 4

// Read alternates between single gets and a temporary consumer. Only the leader's answers to the gets
// decide where the log goes on and where it ends. So a consumer that is lost, or is on a follower that
// lags or is damaged, costs time but never a record.
func (l *log) Read(ctx context.Context, voucherID string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		r := reading{cursor: l.newCursor(filterOf(voucherID), from.Major), yield: yield}
		if err := r.run(ctx); err != nil && !errors.Is(err, errStopped) {
			yield(eventstore.Record{}, err)
		}
	}
}

var errStopped = errors.New("the caller has stopped reading")

type reading struct {
	*cursor
	yield func(eventstore.Record, error) bool
	// failed counts the consumers in a row that could not be made.
	failed int
}

func (r *reading) run(ctx context.Context) error {
	var end uint64
	for {
		for range singleGets {
			record, err := r.nextFromLeader(ctx)
			if err != nil || record.Position.IsZero() {
				return err
			}
			if err := r.emit(record); err != nil {
				return err
			}
		}
		if end == 0 {
			var err error
			if end, err = r.end(ctx); err != nil {
				return err
			}
			if end == 0 {
				return errors.New("the last message on " + r.filter + " is gone or cannot be read")
			}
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

func (r *reading) emit(record eventstore.Record) error {
	r.advancePast(&record)
	if !r.yield(record, nil) {
		return errStopped
	}
	return nil
}

// consume reads up to end through a temporary consumer, and returns early if that loses its place or
// has no more.
func (r *reading) consume(ctx context.Context, end uint64) error {
	reader, err := r.log.createReader(ctx, r.filter, r.next, false)
	if err != nil {
		r.failed++
		if r.failed < maxFailedPlacements {
			return nil // It may have been placed on a node that is gone.
		}
		return err
	}
	r.failed = 0
	defer r.log.removeReader(reader)
	source, err := r.log.startPull(ctx, reader)
	if err != nil {
		return err
	}
	defer source.stop()

	pending := reader.CachedInfo().NumPending
	for delivered := uint64(1); r.next <= end && pending > 0; delivered++ {
		d, arrived, err := source.await(ctx, consumerTimeout)
		if err != nil || !arrived || d.consumerSequence != delivered {
			return err
		}
		if isNext, err := r.isNext(ctx, &d.record); err != nil || !isNext {
			return err
		}
		if err := r.emit(d.record); err != nil {
			return err
		}
		pending = d.pending
	}
	return nil
}
