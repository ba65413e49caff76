package redisstream

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/eventstore"
)

// Pages start small, for readers that want one record, and grow for those that want all.
const (
	firstPage   = 4
	largestPage = 2048
)

// page is some messages, and where to go on. An empty next means that the log has ended.
type page struct {
	messages []redis.XMessage
	next     string
}

func (l *log) Read(ctx context.Context, voucherID string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		if _, err := l.Head(ctx, voucherID); err != nil { // Any call brings the indexes up to date.
			yield(eventstore.Record{}, err)
			return
		}
		for start, size := from.String(), firstPage; start != ""; size = min(size*8, largestPage) {
			p, err := l.readPage(ctx, voucherID, start, size)
			if err != nil {
				yield(eventstore.Record{}, err)
				return
			}
			for _, message := range p.messages {
				record, err := l.parseMessage(message)
				if !yield(record, err) || err != nil {
					return
				}
			}
			start = p.next
		}
	}
}

func (l *log) readPage(ctx context.Context, voucherID, start string, size int) (page, error) {
	if voucherID == "" {
		messages, err := l.client.XRangeN(ctx, eventsKey, start, "+", int64(size)).Result()
		if err != nil || len(messages) < size {
			return page{messages: messages}, err
		}
		return page{messages: messages, next: idAfter(messages[size-1].ID)}, nil
	}
	runs, err := l.client.XRangeN(ctx, indexPrefix+voucherID, start, "+", int64(size)).Result()
	if err != nil || len(runs) == 0 {
		return page{}, err
	}
	return l.readRuns(ctx, runs, start, size)
}

// readRuns reads about size messages, none before start, from the runs of an index.
func (l *log) readRuns(ctx context.Context, runs []redis.XMessage, start string, size int) (page, error) {
	pipe := l.client.Pipeline()
	var reads []*redis.XMessageSliceCmd
	for expected := 0; expected < size && len(reads) < len(runs); {
		run := runs[len(reads)]
		first, _ := run.Values["first"].(string)
		countText, _ := run.Values["count"].(string)
		count, _ := strconv.Atoi(countText)
		reads = append(reads, pipe.XRangeN(ctx, eventsKey, laterID(start, first), run.ID, int64(size)))
		expected += count
		start = idAfter(run.ID)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return page{}, err
	}
	p := page{next: start}
	for _, read := range reads {
		p.messages = append(p.messages, read.Val()...)
		if len(read.Val()) == size { // The run may have more.
			p.next = idAfter(p.messages[len(p.messages)-1].ID)
			return p, nil
		}
	}
	if len(reads) == len(runs) && len(runs) < size {
		p.next = ""
	}
	return p, nil
}

// PositionBefore needs no call, since an id begins with the millisecond at which it was given.
func (*log) PositionBefore(_ context.Context, moment time.Time) (eventstore.Position, error) {
	return eventstore.Position{Major: uint64(max(moment.UnixMilli()-1, 0))}, nil
}

// idAfter and laterID take ids that Redis has given, which always parse.

func idAfter(id string) string {
	position, _ := eventstore.ParsePosition(id)
	return position.Next().String()
}

func laterID(a, b string) string {
	first, _ := eventstore.ParsePosition(a)
	second, _ := eventstore.ParsePosition(b)
	if first.Before(second) {
		return b
	}
	return a
}
