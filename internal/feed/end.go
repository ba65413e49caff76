package feed

import (
	"context"
	"sync"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// leastGap bounds how often an instance asks for the log's end, however many readers arrive.
const leastGap = 10 * time.Millisecond

// sharedEnd lets one query for the log's end answer every reader that has arrived before it was sent.
type sharedEnd struct {
	log eventstore.Log

	mu     sync.Mutex
	latest *endQuery
}

type endQuery struct {
	// at is when the broker is asked, which may be a moment from now.
	at     time.Time
	done   chan struct{}
	status eventstore.Status
	err    error
}

func (e *sharedEnd) notOlderThan(ctx context.Context, moment time.Time) (eventstore.Status, error) {
	l := e.queryNotBefore(moment)
	select {
	case <-l.done:
		return l.status, l.err
	case <-ctx.Done():
		return eventstore.Status{}, ctx.Err()
	}
}

func (e *sharedEnd) queryNotBefore(moment time.Time) *endQuery {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.latest != nil && !e.latest.at.Before(moment) {
		return e.latest
	}
	l := &endQuery{at: time.Now(), done: make(chan struct{})}
	if e.latest != nil && l.at.Sub(e.latest.at) < leastGap {
		l.at = e.latest.at.Add(leastGap)
	}
	e.latest = l
	time.AfterFunc(time.Until(l.at), func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout) // Readers share it, so none of them may cancel it.
		defer cancel()
		l.status, l.err = history.Status(ctx, e.log)
	})
	return l
}
