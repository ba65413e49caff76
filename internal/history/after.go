package history

import (
	"context"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Place is where a reader stands in one voucher's log.
type Place struct {
	// Mark names its last event, which is at Position.
	Mark     domain.Mark
	Position eventstore.Position
	// Tail is its last record. It is past Position if foreign messages follow.
	Tail eventstore.Position
}

// EndsAt says whether a voucher's log, whose last record is head, ends at the place.
func (p Place) EndsAt(head *eventstore.Record) bool {
	if head.Position != p.Tail {
		return false
	}
	// A log that went back in time may have given the position to another event.
	return !head.IsEvent() || p.Tail != p.Position || head.Event.Mark() == p.Mark
}

// After is what the log holds of a voucher from a place on.
type After struct {
	// HoldsMark says that the place's event is where it should be. If not, the rest is empty.
	HoldsMark bool
	// Events includes those that cannot be read.
	Events, Foreign []eventstore.Record
	Tail            eventstore.Position
}

// ReadAfter stops one event past the most that a single append can have added.
func ReadAfter(ctx context.Context, log eventstore.Log, voucherID string, place Place) (After, error) {
	after := After{HoldsMark: place.Mark.Version == 0}
	for record, err := range log.Read(ctx, voucherID, place.Position) {
		switch {
		case err != nil:
			return after, err
		case !after.HoldsMark:
			after.HoldsMark = record.Position == place.Position && record.Event.Mark() == place.Mark
		case !place.Tail.Before(record.Position): // The reader has skipped this one already.
		case record.IsEvent(), mayBreak(&record, place.Mark.Version):
			after.Events = append(after.Events, record)
		default:
			after.Foreign = append(after.Foreign, record)
		}
		after.Tail = record.Position
		if !after.HoldsMark || len(after.Events) > eventstore.MaxBatch {
			break
		}
	}
	return after, nil
}
