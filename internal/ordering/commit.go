package ordering

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"voucherd/eventstore"
	"voucherd/redisscripts"
)

// errNotCommitted means that the gate and the log disagreed, and that this has been dealt with.
// The commands run again.
var errNotCommitted = errors.New("the outbox was not appended")

// commit appends the round's outbox, and moves k past it.
func (q *queue) commit(ctx context.Context, k *knowledge) error {
	voucher := *k.voucher
	var entries []eventstore.Entry
	for _, chunk := range k.round.Outbox {
		entries = slices.Grow(entries, len(chunk.Events))
		for i := range chunk.Events {
			if err := voucher.Apply(&chunk.Events[i]); err != nil {
				bounded, cancel := context.WithTimeout(ctx, storeTimeout)
				defer cancel()
				return orNotCommitted(q.flagStale(bounded, k.mark, err.Error()))
			}
			entries = append(entries, eventstore.NewEntry(&chunk.Events[i]))
		}
	}
	last, err := q.awaitAppend(ctx, q.appender.submit(ctx, q.voucherID, k.mark.Tail, entries))
	if errors.Is(err, eventstore.ErrConflict) {
		q.Metrics.Conflicts.Inc()
		return orNotCommitted(q.resolve(ctx, k.mark))
	}
	if err != nil {
		// The append may yet land. If it does, the next one meets a conflict and finds it.
		return inLog(err)
	}
	k.voucher, k.current = &voucher, true
	k.mark = redisscripts.Mark{Log: k.mark.Log, Position: last, Tail: last, Tally: voucher.Tally}
	// Not the time of the reply, which may have been long on its way.
	q.noteFresh(k.calledAt, last)
	return nil
}

func orNotCommitted(err error) error {
	if err != nil {
		return err
	}
	return errNotCommitted
}

// confirm may fail at no risk: the next append then meets a conflict, and resolve confirms.
func (q *queue) confirm(ctx context.Context, k *knowledge) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if _, err := q.Gate.Confirm(ctx, q.voucherID, k.round.Mark, k.mark, k.round.Outbox); err != nil {
		q.Logger.Debug().Err(err).Str("voucher", q.voucherID).Msg("could not confirm an append")
	}
}

// resolve finds out why the log does not end at the mark, and brings the gate in line: it confirms
// what the log has of the outbox, or else flags the gate stale.
func (q *queue) resolve(ctx context.Context, mark redisscripts.Mark) error {
	q.freshAt = time.Time{}
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	// The log is read before the gate, so that each event that this gate has given to the log is in
	// the outbox that we see, or has moved the mark.
	after, err := ReadAfterMark(ctx, q.Log, q.voucherID, mark)
	if err != nil {
		return inLog(err)
	}
	gate, err := q.Gate.Inspect(ctx, q.voucherID)
	if err != nil || gate.State != redisscripts.Live || gate.Mark != mark {
		return inGate(err)
	}
	if !after.HoldsMark {
		return q.flagStale(ctx, mark, "the log does not hold its mark")
	}
	chunks, matches := after.Chunks(gate.Outbox)
	if !matches {
		return q.flagStale(ctx, mark, "the log has events that it does not know")
	}
	moved := redisscripts.Mark{Log: mark.Log, Position: mark.Position, Tail: after.tail, Tally: mark.Tally}
	for i := range after.events {
		if err := moved.Apply(&after.events[i].Event); err != nil {
			return q.flagStale(ctx, mark, err.Error())
		}
		moved.Position = after.events[i].Position
	}
	if moved.Tail == mark.Tail {
		return nil // Another write was in flight, and has failed or is yet to land.
	}
	for _, record := range after.foreign {
		reportForeign(&q.Logger, q.voucherID, &record)
	}
	_, err = q.Gate.Confirm(ctx, q.voucherID, mark, moved, chunks)
	return inGate(err)
}

// AfterMark is what the log holds of a voucher from a gate's mark on.
type AfterMark struct {
	HoldsMark bool
	events    []eventstore.Record
	foreign   []eventstore.Record
	tail      eventstore.Position
}

// ReadAfterMark stops one event past the most that a single unconfirmed append can have added.
func ReadAfterMark(ctx context.Context, log eventstore.Log, voucherID string, mark redisscripts.Mark) (AfterMark, error) {
	after := AfterMark{HoldsMark: mark.Version == 0}
	for record, err := range log.Read(ctx, voucherID, mark.Position) {
		switch {
		case err != nil:
			return after, err
		case !after.HoldsMark:
			after.HoldsMark = record.Position == mark.Position && record.Event.Mark() == mark.Mark
		case !mark.Tail.Before(record.Position): // The gate has passed over this one already.
		case record.IsEvent():
			after.events = append(after.events, record)
		default:
			after.foreign = append(after.foreign, record)
		}
		if after.tail = record.Position; !after.HoldsMark || len(after.events) > eventstore.MaxBatch {
			break
		}
	}
	return after, nil
}

// Chunks returns the start of the outbox that the log holds, and whether that is all it holds.
func (a *AfterMark) Chunks(outbox []redisscripts.Chunk) (held []redisscripts.Chunk, matches bool) {
	rest := a.events
	for i, chunk := range outbox {
		if len(rest) == 0 || len(rest) < len(chunk.Events) {
			return outbox[:i], len(rest) == 0
		}
		for j := range chunk.Events {
			if !bytes.Equal(rest[j].Data, eventstore.Encode(&chunk.Events[j])) {
				return nil, false
			}
		}
		rest = rest[len(chunk.Events):]
	}
	return outbox, len(rest) == 0
}
