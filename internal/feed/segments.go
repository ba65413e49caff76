package feed

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
)

const (
	// A segment is far longer than a page, since a read of the log costs most at its start.
	segmentPages, leastEvents, segmentBytes = 16, 1000, 8 << 20
	keptSegments, keptBytes                 = 256, 32 << 20
	// keptFor is how long it can go unnoticed that the log has been restored.
	keptFor     = 5 * time.Second
	readsAtOnce = 4
)

type event struct {
	position  eventstore.Position
	eventType domain.EventType
	at        domain.Time
	data      []byte
}

// segment has all events behind a cursor, up to the position through. It does not change.
type segment struct {
	from    cursor
	events  []event
	through eventstore.Position
	bytes   int
	readAt  time.Time
}

// after returns the events that follow a cursor, or false if the cursor is not in the segment.
func (s *segment) after(at cursor) ([]event, bool) {
	if at == s.from {
		return s.events, true
	}
	i := sort.Search(len(s.events), func(i int) bool { return !s.events[i].position.Before(at.position) })
	if at.log != s.from.log || i == len(s.events) || s.events[i].position != at.position || fingerprint(s.events[i].data) != at.digest {
		return nil, false
	}
	return s.events[i+1:], true
}

// segments reads the log, and keeps what it has read for a moment.
type segments struct {
	log     Log
	reading singleflight.Group
	slots   *semaphore.Weighted

	mu sync.RWMutex
	// kept is oldest first.
	kept []*segment
}

func newSegments(log Log) *segments {
	return &segments{log: log, slots: semaphore.NewWeighted(readsAtOnce)}
}

// after returns some of the events behind a cursor. It returns none only if there are none up to end.
func (s *segments) after(ctx context.Context, at cursor, end eventstore.Position, pageSize int) ([]event, error) {
	at = at.segmentKey()
	if events, isKnown := s.fromKept(at, end); isKnown {
		return events, nil
	}
	for ctx.Err() == nil {
		shared, err, _ := s.reading.Do(at.String(), func() (any, error) { return s.read(at, end, max(segmentPages*pageSize, leastEvents)) })
		if err != nil {
			return nil, err
		}
		// Another reader's read may have begun before the log reached this one's end.
		if read := shared.(*segment); len(read.events) > 0 || !read.through.Before(end) {
			return read.events, nil
		}
	}
	return nil, ctx.Err()
}

func (s *segments) fromKept(at cursor, end eventstore.Position) (events []event, isKnown bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, kept := range slices.Backward(s.kept) {
		if time.Since(kept.readAt) > keptFor {
			break
		}
		if events, holds := kept.after(at); len(events) > 0 || holds && !kept.through.Before(end) {
			return events, true
		}
	}
	return nil, false
}

func (s *segments) read(from cursor, end eventstore.Position, size int) (*segment, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout) // Readers share it, so none of them may cancel it.
	defer cancel()
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.slots.Release(1)
	read := &segment{from: from, through: end}
	if err := read.fill(ctx, s.log, size); err != nil {
		return nil, err
	}
	s.keep(read)
	return read, nil
}

// start is the position of the cursor's own event, if it has one.
func (s *segment) start(ctx context.Context, log Log) (eventstore.Position, error) {
	if s.from.since == 0 {
		return s.from.position, nil
	}
	before, err := log.PositionBefore(ctx, s.from.since.UTC())
	return before.Next(), err
}

func (s *segment) fill(ctx context.Context, log Log, size int) error {
	start, err := s.start(ctx, log)
	if err != nil {
		return err
	}
	isChecked, began := s.from.digest == "", time.Now()
	for record, err := range log.Read(ctx, "", start) {
		switch {
		case err != nil:
			return err
		case !isChecked && (record.Position != s.from.position || fingerprint(record.Data) != s.from.digest):
			return ErrExpired
		case !isChecked:
			isChecked = true
		case history.Claim(&record) > 0:
			s.events, s.bytes = append(s.events, eventOf(&record)), s.bytes+len(record.Data)
			if len(s.events) == size || s.bytes >= segmentBytes || time.Since(began) > searchTime {
				s.through = record.Position
				return nil
			}
		}
	}
	if !isChecked {
		return ErrExpired
	}
	return nil
}

func eventOf(record *eventstore.Record) event {
	header, _ := history.Header(record)
	return event{position: record.Position, eventType: header.Type, at: header.At, data: record.Data}
}

func (s *segments) keep(read *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read.readAt = time.Now()
	s.kept = append(s.kept, read)
	bytes := 0
	for i, kept := range slices.Backward(s.kept) {
		bytes += kept.bytes
		if bytes > keptBytes || len(s.kept)-i > keptSegments || time.Since(kept.readAt) > keptFor {
			s.kept = slices.Delete(s.kept, 0, i+1)
			return
		}
	}
}
