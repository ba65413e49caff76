// Package redisstream keeps the log in the Redis Stream {voucherd}:events, one JSON event in the
// field "event" of each entry.
//
// The stream alone is the truth. Beside it, an index for each voucher says where that voucher's
// messages are; it catches up with whatever else is added to the stream, and is made again if
// it is deleted. An acknowledgement means "on disk" only when the server runs with appendfsync always.
package redisstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/redisconn"
)

const (
	eventsKey   = "{voucherd}:events"
	metaKey     = "{voucherd}:meta"
	indexPrefix = "{voucherd}:index:"

	eventField   = "event"
	barrierField = "barrier"
)

var errMissing = domain.Errorf(eventstore.ErrMissing, "the Redis server holds no log: "+
	"`voucherd serve` creates it on a first start; after a loss, run `voucherd log import` or `voucherd reconcile --recover`")

// Options say how to reach the stream.
type Options struct {
	URL string
	// Create begins a log if the server has none. Without it a missing log is an error.
	Create bool
	// PassUnreadable gives an event that is [eventstore.Record.Unreadable] to the caller, who must stop
	// its voucher there. Without it, one of format 2 ends a read with ErrNewerFormat.
	PassUnreadable bool
	// Warn, if set, is told when the server may lose acknowledged events.
	Warn func(message string)
}

type log struct {
	client         redisconn.Client
	passUnreadable bool
}

// Open connects and checks that the server can hold a log. If it cannot, the error is an
// [eventstore.ErrUnsuitable].
func Open(ctx context.Context, options Options) (eventstore.Log, error) {
	client, err := redisconn.Open(options.URL)
	if err != nil {
		return nil, fmt.Errorf("the URL is %w: %w", eventstore.ErrUnsuitable, err)
	}
	l := &log{client: client, passUnreadable: options.PassUnreadable}
	if err = l.checkServer(ctx, options.Warn); err == nil {
		err = l.ensureIdentity(ctx, options.Create)
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return l, nil
}

func (l *log) checkServer(ctx context.Context, warn func(string)) error {
	node, err := redisconn.Node(ctx, l.client, eventsKey)
	if err != nil {
		return err
	}
	memory, err := redisconn.Info(ctx, node, "memory")
	if err != nil {
		return err
	}
	if policy := memory["maxmemory_policy"]; policy != "noeviction" {
		return fmt.Errorf("the Redis server is %w: with maxmemory-policy %s it may evict events; set it to noeviction",
			eventstore.ErrUnsuitable, policy)
	}
	if warn == nil {
		return nil
	}
	switch syncs, err := redisconn.SyncsEveryWrite(ctx, node); {
	case err != nil:
		warn("cannot tell whether the log's Redis syncs every write, since CONFIG GET fails: it needs appendonly yes and appendfsync always")
	case !syncs:
		warn("the log's Redis does not sync every write, so a crash can lose acknowledged orders: " +
			"set appendonly yes, appendfsync always and no-appendfsync-on-rewrite no")
	}
	return nil
}

func (l *log) ensureIdentity(ctx context.Context, create bool) error {
	if known, err := l.client.HExists(ctx, metaKey, "identity").Result(); err != nil || known {
		return err
	}
	// An empty stream is no log: a reader makes one with its group.
	restored, err := l.client.XLen(ctx, eventsKey).Result()
	if err != nil {
		return err
	}
	if restored == 0 && !create {
		return errMissing
	}
	return l.client.HSetNX(ctx, metaKey, "identity", rand.Text()).Err()
}

func (l *log) Close() error { return l.client.Close() }

func (l *log) Status(ctx context.Context) (eventstore.Status, error) {
	pipe := l.client.Pipeline()
	meta := pipe.HMGet(ctx, metaKey, "identity", "importing")
	length := pipe.XLen(ctx, eventsKey)
	last := pipe.XRevRangeN(ctx, eventsKey, "+", "-", 1)
	if _, err := pipe.Exec(ctx); err != nil {
		return eventstore.Status{}, err
	}
	identity, _ := meta.Val()[0].(string)
	status := eventstore.Status{Identity: identity, Records: length.Val(), Importing: meta.Val()[1] != nil}
	if status.Identity == "" {
		return status, errMissing
	}
	var err error
	if len(last.Val()) > 0 {
		status.Last, err = eventstore.ParsePosition(last.Val()[0].ID)
	}
	return status, err
}

func (l *log) SetImporting(ctx context.Context, importing bool) error {
	if importing {
		return l.client.HSet(ctx, metaKey, "importing", "true").Err()
	}
	return l.client.HDel(ctx, metaKey, "importing").Err()
}

func (l *log) Barrier(ctx context.Context) error {
	return l.client.XAdd(ctx, &redis.XAddArgs{Stream: eventsKey, Values: []string{barrierField, rand.Text()}}).Err()
}

func (l *log) parseMessage(message redis.XMessage) (eventstore.Record, error) {
	position, err := eventstore.ParsePosition(message.ID)
	if err != nil {
		return eventstore.Record{}, err
	}
	data, hasEvent := message.Values[eventField].(string)
	if barrier, isBarrier := message.Values[barrierField].(string); isBarrier && !hasEvent {
		return eventstore.Record{Position: position, Data: []byte(barrier)}, nil
	}
	record, err := eventstore.ParseRecord(position, []byte(data))
	if l.passUnreadable && record.Unreadable() != nil {
		err = nil
	}
	return record, err
}
