package reload

import (
	"bytes"
	"context"

	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

// PlaceOf says where a gate with this mark stands in the log.
func PlaceOf(mark *redisscripts.Mark) history.Place {
	return history.Place{Mark: mark.Mark, Position: mark.Position, Tail: mark.Tail}
}

// LoggedChunks returns the start of an outbox that is among the log's events after the mark, and
// whether it accounts for all of them.
func LoggedChunks(logged []eventstore.Record, outbox []redisscripts.Chunk) (chunks []redisscripts.Chunk, explainsAll bool) {
	for i, chunk := range outbox {
		if len(logged) < len(chunk.Entries) {
			return outbox[:i], len(logged) == 0
		}
		for j := range chunk.Entries {
			if !bytes.Equal(logged[j].Data, chunk.Entries[j].Data) {
				return nil, false
			}
		}
		logged = logged[len(chunk.Entries):]
	}
	return outbox, len(logged) == 0
}

// Align finds out why the log does not end at a gate's mark, and brings the gate in line: it
// confirms what the log has of the outbox, or else flags the gate stale.
func (l *Loader) Align(ctx context.Context, voucherID string, mark redisscripts.Mark) error {
	// The log is read before the gate, so that each event that this gate has given to the log is in
	// the outbox that we see, or has moved the mark.
	after, err := history.ReadAfter(ctx, l.config.Log, voucherID, PlaceOf(&mark))
	if err != nil {
		return outage.InLog(err)
	}
	gate, err := l.config.Gate.Inspect(ctx, voucherID)
	if err != nil {
		return outage.InGate(err)
	}
	inService := gate.State == redisscripts.Live || gate.State == redisscripts.Summary
	if !inService || gate.Mark != mark {
		return nil
	}
	if !after.HoldsMark {
		return l.FlagStale(ctx, voucherID, mark, "the log does not hold its mark")
	}
	chunks, explainsAll := LoggedChunks(after.Events, gate.Outbox)
	if !explainsAll {
		return l.FlagStale(ctx, voucherID, mark, "the log has events that it does not know")
	}
	moved := redisscripts.Mark{Log: mark.Log, Position: mark.Position, Tail: after.Tail, Tally: mark.Tally}
	for i := range after.Events {
		if err := moved.Apply(&after.Events[i].Event); err != nil {
			return l.FlagStale(ctx, voucherID, mark, err.Error())
		}
		moved.Position = after.Events[i].Position
	}
	if moved.Tail == mark.Tail {
		return nil // Another write was in flight, and has failed or is yet to land.
	}
	report := history.LogSkips(l.config.Logger, voucherID)
	for i := range after.Foreign {
		report(after.Foreign[i].Position, after.Foreign[i].Foreign)
	}
	_, err = l.config.Gate.Confirm(ctx, voucherID, mark, moved, chunks)
	return outage.InGate(err)
}

// FlagStale has a gate reloaded by its next request, unless its mark has moved on.
func (l *Loader) FlagStale(ctx context.Context, voucherID string, mark redisscripts.Mark, why string) error {
	flagged, err := l.config.Gate.FlagStale(ctx, voucherID, mark)
	if flagged && mark.Version > 0 {
		l.config.Logger.Warn().Str("voucher", voucherID).Int64("version", mark.Version).Msg("the gate is stale: " + why)
	}
	return outage.InGate(err)
}
