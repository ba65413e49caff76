// Package feed serves the whole log in pages, to readers that keep their own place in a cursor.
//
// It stores nothing. The readers of one instance share what is asked of the broker: one look at the log's
// end at a time, and the segments of the log that were read in the last seconds. So a reader that
// waits, or follows closely behind another, costs the broker nothing.
package feed

import (
	"context"
	"errors"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
)

const (
	// readTimeout bounds each read of the log, so that a 503 comes within five seconds.
	readTimeout = 4 * time.Second
	lookEvery   = 100 * time.Millisecond
	// A page ends before its limit once it is this long, or has been searched for so long.
	pageBytes  = 2 << 20
	searchTime = time.Second
)

// ErrExpired means that the log does not hold the event which a cursor names.
var ErrExpired = errors.New("the cursor is of another log")

// Log is the log with what the feed needs of it.
type Log interface {
	eventstore.Log
	// PositionBefore returns a position up to which the broker stored every record before the given time.
	PositionBefore(ctx context.Context, moment time.Time) (eventstore.Position, error)
}

// Query asks for one page.
type Query struct {
	// Cursor is the Next of an earlier page. Without it, the page begins at the first event that is not before Since.
	Cursor string
	Since  domain.Time
	// Types selects all if it is empty.
	Types []domain.EventType
	Limit int
	// Wait is how long to hold a page that would be empty.
	Wait time.Duration
}

// Page has events as they are stored. It may be short or empty though more follow.
type Page struct {
	Events [][]byte
	Next   string
}

// Feed is safe for concurrent use.
type Feed struct {
	log      Log
	end      *sharedEnd
	segments *segments
	stopping <-chan struct{}
}

// New returns a feed on which no reader waits once stopping is closed.
func New(log Log, stopping <-chan struct{}) *Feed {
	return &Feed{log: log, end: &sharedEnd{log: log}, segments: newSegments(log), stopping: stopping}
}

// Read returns a page. Even an empty one makes progress: its cursor has moved, or stands where the log
// ended when Read was called.
func (f *Feed) Read(ctx context.Context, query Query) (Page, error) {
	began := time.Now()
	end, err := f.end.notOlderThan(ctx, began)
	if err != nil {
		return Page{}, err
	}
	r := &pageBuilder{Query: query, at: cursor{log: fingerprint([]byte(end.Identity)), since: query.Since}}
	if query.Cursor != "" {
		if r.at, err = parseCursor(query.Cursor); err != nil {
			return Page{}, err
		}
	}
	for {
		if r.at.log != fingerprint([]byte(end.Identity)) {
			return Page{}, ErrExpired
		}
		err := f.collect(ctx, r, end)
		left := query.Wait - time.Since(began)
		switch {
		case len(r.events) == 0 && err != nil:
			return Page{}, err
		case len(r.events) > 0, left <= 0, !f.pause(ctx, min(left, lookEvery)):
			return Page{Events: r.events, Next: r.at.String()}, nil
		}
		if end, err = f.end.notOlderThan(ctx, time.Now().Add(-lookEvery)); err != nil {
			return Page{}, err
		}
	}
}

// collect goes on until the page is full, the end is reached or the search has had its time.
func (f *Feed) collect(ctx context.Context, r *pageBuilder, end eventstore.Status) error {
	for began := time.Now(); !r.isFull() && time.Since(began) < searchTime; {
		events, err := f.segments.after(ctx, r.at, end.Last, r.Limit)
		if len(events) == 0 {
			return err
		}
		r.take(events)
	}
	return nil
}

func (f *Feed) pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-time.After(span):
		return true
	case <-ctx.Done():
	case <-f.stopping:
	}
	return false
}

// pageBuilder collects the events of one page.
type pageBuilder struct {
	Query
	at     cursor
	events [][]byte
	bytes  int
}

func (r *pageBuilder) isFull() bool { return len(r.events) >= r.Limit || r.bytes >= pageBytes }

// take adds the wanted events until the page is full. The cursor also moves past those that are not wanted.
func (r *pageBuilder) take(events []event) {
	var last *event
	for i := 0; i < len(events) && !r.isFull(); i++ {
		last = &events[i]
		if last.at >= r.at.since {
			// Times may go back a little between vouchers, so since applies only up to its first match.
			r.at.since = 0
		}
		if r.at.since == 0 && (len(r.Types) == 0 || slices.Contains(r.Types, last.eventType)) {
			r.events, r.bytes = append(r.events, last.data), r.bytes+len(last.data)
		}
	}
	r.at.position, r.at.digest = last.position, fingerprint(last.data)
}
