package history

import (
	"context"
	"encoding/json"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Scanner finds events in a voucher's log without reading all of it. Versions only rise, and so do
// times except at a repair, so it can use a binary search.
type Scanner struct {
	Log eventstore.Log
	// from is where a search begins.
	from eventstore.Position
}

// Event returns the record of a version, or of the repair that has taken its place. It returns the
// zero Record if the log has neither.
func (s Scanner) Event(ctx context.Context, voucherID string, version int64) (eventstore.Record, error) {
	records, _, err := s.records(ctx, voucherID, version, 1)
	if len(records) == 0 {
		return eventstore.Record{}, err
	}
	return records[0], nil
}

// Last returns the record of a voucher's last event, or the zero Record. Known is a version that a
// witness has seen, or zero. It shows when the log ends with a copy of an earlier event.
func (s Scanner) Last(ctx context.Context, voucherID string, known int64) (eventstore.Record, error) {
	known = max(known, 1)
	head, err := s.Log.Head(ctx, voucherID)
	if err != nil || head.Position.IsZero() || head.Event.Version >= known {
		return head, err
	}
	last, err := s.Event(ctx, voucherID, known)
	if err != nil {
		return last, err
	}
	for record, err := range s.Log.Read(ctx, voucherID, last.Position) {
		if err != nil {
			return last, err
		}
		if record.Event.Version > last.Event.Version {
			last = record
		}
	}
	return last, nil
}

// After is [ReadAfter].
func (s Scanner) After(ctx context.Context, voucherID string, place Place) (After, error) {
	return ReadAfter(ctx, s.Log, voucherID, place)
}

// Events returns up to limit events from version after+1 on, and whether the voucher has any.
func (s Scanner) Events(ctx context.Context, voucherID string, after int64, limit int) ([]json.RawMessage, bool, error) {
	records, exists, err := s.records(ctx, voucherID, after+1, limit)
	events := make([]json.RawMessage, len(records))
	for i := range records {
		events[i] = records[i].Data
	}
	return events, exists, err
}

func (s Scanner) records(ctx context.Context, voucherID string, first int64, limit int) (records []eventstore.Record, exists bool, err error) {
	exists, err = s.walk(ctx, voucherID, first, func(record *eventstore.Record) bool {
		records = append(records, *record)
		return len(records) != limit
	})
	if err != nil {
		return nil, exists, err
	}
	return records, exists, nil
}

// walk visits a voucher's events from a version on, without copies and foreign messages, until visit returns false.
func (s Scanner) walk(ctx context.Context, voucherID string, first int64, visit func(*eventstore.Record) bool) (exists bool, err error) {
	start, highest, err := s.seek(ctx, voucherID, func(e *domain.Event) bool { return e.Version >= first })
	if err != nil || highest == 0 {
		return false, err
	}
	for next := first; ; {
		for record, err := range s.Log.Read(ctx, voucherID, start) {
			if err != nil {
				return true, err
			}
			highest = max(highest, record.Event.Version)
			if record.Event.Version != next && !record.Event.PassesOver(next) {
				continue
			}
			next = record.Event.Version + 1
			if !visit(&record) {
				break
			}
		}
		if next != first || highest < first || start.IsZero() {
			return true, nil
		}
		start = eventstore.Position{} // A copy of an old event has misled the search.
	}
}

// EventsOf returns the events of one order. It finds them by their times, unless a repair has
// restated the order or set the time back.
func (s Scanner) EventsOf(ctx context.Context, order *domain.Order) ([]json.RawMessage, error) {
	events, whole, err := s.eventsAtTimesOf(ctx, order)
	if err != nil || whole {
		return events, err
	}
	events = nil
	var version int64
	for record, err := range s.Log.Read(ctx, order.VoucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		if record.Event.OrderID == order.ID && record.Event.Version > version {
			events, version = append(events, record.Data), record.Event.Version
		}
		if version >= order.Version {
			break
		}
	}
	return events, nil
}

func (s Scanner) eventsAtTimesOf(ctx context.Context, order *domain.Order) (events []json.RawMessage, whole bool, err error) {
	var version int64
	timeline := order.Timeline()
	for _, milestone := range timeline {
		at := milestone.At
		start, _, err := s.seek(ctx, order.VoucherID, func(e *domain.Event) bool { return e.At >= at })
		if err != nil {
			return nil, false, err
		}
		for record, err := range s.Log.Read(ctx, order.VoucherID, start) {
			if err != nil {
				return nil, false, err
			}
			if record.Event.OrderID == order.ID && record.Event.Version > version {
				events, version = append(events, record.Data), record.Event.Version
				break
			}
			if record.Event.At > at {
				break
			}
		}
	}
	return events, len(events) == len(timeline) && version == order.Version, nil
}

// seek returns a position shortly before the first event that has reached what is sought, and the
// highest version that it came across.
func (s Scanner) seek(ctx context.Context, voucherID string, reached func(*domain.Event) bool) (start eventstore.Position, highest int64, err error) {
	start = s.from
	first, err := s.firstEvent(ctx, voucherID, start)
	if err != nil || !first.IsEvent() || reached(&first.Event) {
		return start, first.Event.Version, err
	}
	head, err := s.Log.Head(ctx, voucherID)
	start, highest = first.Position, max(first.Event.Version, head.Event.Version)
	for low, high := start.Major+1, head.Position.Major+1; err == nil && low < high; {
		middle := low + (high-low)/2
		var probe eventstore.Record
		probe, err = s.firstEvent(ctx, voucherID, eventstore.Position{Major: middle})
		highest = max(highest, probe.Event.Version)
		if !probe.IsEvent() || reached(&probe.Event) {
			high = middle
		} else {
			start, low = probe.Position, probe.Position.Major+1
		}
	}
	return start, highest, err
}

func (s Scanner) firstEvent(ctx context.Context, voucherID string, from eventstore.Position) (eventstore.Record, error) {
	for record, err := range s.Log.Read(ctx, voucherID, from) {
		if err != nil || record.IsEvent() {
			return record, err
		}
	}
	return eventstore.Record{}, nil
}
