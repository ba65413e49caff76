package history

import (
	"context"

	"voucherd/eventstore"
)

// Landmarks say where in the log some versions of one voucher were last seen. They only shorten a
// search: one that is wrong costs time.
type Landmarks map[int64]eventstore.Position

// before returns the landmark of the version, or else of the nearest version below it. Both results are zero if
// there is none.
func (l Landmarks) before(version int64) (nearest int64, position eventstore.Position) {
	for known := range l {
		if known <= version {
			nearest = max(nearest, known)
		}
	}
	return nearest, l[nearest]
}

// Guide is a [Scanner] for one check of one voucher. It reads no event twice. It starts from landmarks, since each
// step of a binary search can make the broker walk through other vouchers' messages.
type Guide struct {
	log       eventstore.Log
	landmarks Landmarks
	head      eventstore.Record
	found     map[int64]eventstore.Record
}

// NewGuide keeps the map of landmarks, and adds to it.
func NewGuide(log eventstore.Log, landmarks Landmarks) *Guide {
	return &Guide{log: log, landmarks: landmarks, found: map[int64]eventstore.Record{}}
}

// Take adds an event that has just been read from the log.
func (g *Guide) Take(record *eventstore.Record) {
	if record.IsEvent() {
		g.found[record.Event.Version] = *record
		g.landmarks[record.Event.Version] = record.Position
	}
}

// Found returns the landmarks for the next look.
func (g *Guide) Found() Landmarks {
	landmarks := make(Landmarks, len(g.found))
	for version := range g.found {
		landmarks[version] = g.found[version].Position
	}
	return landmarks
}

// Head is the voucher's last record, as Last has read it.
func (g *Guide) Head() *eventstore.Record { return &g.head }

// Last is [Scanner.Last].
func (g *Guide) Last(ctx context.Context, voucherID string, known int64) (_ eventstore.Record, err error) {
	g.head, err = g.log.Head(ctx, voucherID)
	if err != nil || g.head.Position.IsZero() {
		return g.head, err
	}
	if g.head.Event.Version < max(known, 1) {
		return Scanner{Log: g.log}.Last(ctx, voucherID, known)
	}
	g.Take(&g.head)
	return g.head, nil
}

// Event is [Scanner.Event].
func (g *Guide) Event(ctx context.Context, voucherID string, version int64) (eventstore.Record, error) {
	if record, found := g.found[version]; found {
		return record, nil
	}
	nearest, position := g.landmarks.before(version)
	scanner := Scanner{Log: g.log, from: position}
	if version == nearest || version == 1 {
		record, err := scanner.firstEvent(ctx, voucherID, position)
		if err != nil || record.Event.Version == version {
			g.Take(&record)
			return record, err
		}
	}
	record, err := scanner.Event(ctx, voucherID, version)
	if err == nil && !record.IsEvent() && !position.IsZero() { // The landmark may be of another log.
		record, err = Scanner{Log: g.log}.Event(ctx, voucherID, version)
	}
	g.Take(&record)
	return record, err
}

// After is [ReadAfter], and reads nothing if Last has found the log to end at the place.
func (g *Guide) After(ctx context.Context, voucherID string, place Place) (After, error) {
	if g.head.IsEvent() && place.Position == place.Tail && place.EndsAt(&g.head) {
		return After{HoldsMark: true, Tail: place.Tail}, nil
	}
	return ReadAfter(ctx, g.log, voucherID, place)
}
