package redisstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/redisconn"
)

const quietWait = 500 * time.Millisecond

var _ eventstore.Consumers = (*log)(nil)

type feed struct {
	*log
	group string
	last  eventstore.Position
	// server changes when Redis restarts or fails over, perhaps to older data.
	server string
}

func (l *log) Follow(ctx context.Context, after eventstore.Position) (eventstore.Feed, error) {
	return l.FollowAs(ctx, eventstore.DefaultConsumer, after)
}

// FollowAs makes the group anew. That also recovers what a crashed reader left pending: entries
// after the position are delivered again, and those before it have been applied.
func (l *log) FollowAs(ctx context.Context, name string, after eventstore.Position) (eventstore.Feed, error) {
	if err := domain.CheckVoucherID("a consumer's name", name); err != nil {
		return nil, err
	}
	server, err := l.serverID(ctx)
	if err != nil {
		return nil, err
	}
	_ = l.client.XGroupDestroy(ctx, eventsKey, name) // It fails if there is no stream yet, which does no harm.
	if err := l.client.XGroupCreateMkStream(ctx, eventsKey, name, after.String()).Err(); err != nil {
		return nil, fmt.Errorf("create the consumer group %s: %w", name, err)
	}
	return &feed{log: l, group: name, last: after, server: server}, nil
}

func (l *log) serverID(ctx context.Context) (string, error) {
	node, err := redisconn.Node(ctx, l.client, eventsKey)
	if err != nil {
		return "", err
	}
	info, err := redisconn.Info(ctx, node, "server")
	return info["run_id"], err
}

func (f *feed) Next(ctx context.Context, limit int) ([]eventstore.Record, error) {
	// The stream's next message is read first. If the group then delivers another or none, there is a gap.
	due, err := f.client.XRangeN(ctx, eventsKey, f.last.Next().String(), "+", 1).Result()
	if err != nil {
		return nil, err
	}
	messages, err := f.readGroup(ctx, limit)
	if err == nil && len(due) == 0 && len(messages) > 0 {
		due, err = f.client.XRangeN(ctx, eventsKey, f.last.Next().String(), "+", 1).Result()
	}
	if err != nil {
		return nil, err
	}
	if firstID(due) != firstID(messages) {
		return nil, eventstore.ErrGap
	}
	if server, err := f.serverID(ctx); err != nil || server != f.server {
		return nil, errors.Join(eventstore.ErrGap, err)
	}

	records := make([]eventstore.Record, 0, len(messages))
	for _, message := range messages {
		record, err := f.parseMessage(message)
		if err != nil && len(records) == 0 {
			return nil, err
		}
		if err != nil {
			return records, nil //nolint:nilerr // The next call finds a gap, and the one after it this error.
		}
		records = append(records, record)
		f.last = record.Position
	}
	return records, nil
}

func firstID(messages []redis.XMessage) string {
	if len(messages) == 0 {
		return ""
	}
	return messages[0].ID
}

func (f *feed) readGroup(ctx context.Context, limit int) ([]redis.XMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, quietWait+2*time.Second)
	defer cancel()
	streams, err := f.client.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: f.group, Consumer: "voucherd", Streams: []string{eventsKey, ">"}, Count: int64(limit), Block: quietWait,
	}).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil
	case redis.HasErrorPrefix(err, "NOGROUP"), redis.HasErrorPrefix(err, "UNBLOCKED"):
		return nil, eventstore.ErrGap
	case err != nil:
		return nil, err
	}
	return streams[0].Messages, nil
}

func (f *feed) Ack(ctx context.Context, batch []eventstore.Record) error {
	if len(batch) == 0 {
		return nil
	}
	ids := make([]string, len(batch))
	for i := range batch {
		ids[i] = batch[i].Position.String()
	}
	return f.client.XAck(ctx, eventsKey, f.group, ids...).Err()
}

func (f *feed) Close() {}

const (
	// countedBacklog is how many unread entries are counted one by one before the group's own lag is used.
	// The lag alone would be wrong for a small backlog: it forever includes entries that were trimmed unread.
	countedBacklog = 500
	// backlogLimit bounds the count where Redis cannot tell a group's lag, as after XDEL.
	backlogLimit = 10_000
)

func (l *log) Backlog(ctx context.Context) (int64, error) {
	return l.BacklogOf(ctx, eventstore.DefaultConsumer)
}

func (l *log) BacklogOf(ctx context.Context, name string) (int64, error) {
	if err := domain.CheckVoucherID("a consumer's name", name); err != nil {
		return 0, err
	}
	length, err := l.client.XLen(ctx, eventsKey).Result()
	if err != nil || length == 0 {
		return 0, err
	}
	groups, err := l.client.XInfoGroups(ctx, eventsKey).Result()
	if err != nil {
		return 0, err
	}
	for _, group := range groups {
		if group.Name == name {
			unread, err := l.countUnread(ctx, group)
			return min(unread+group.Pending, length), err
		}
	}
	return length, nil
}

func (l *log) countUnread(ctx context.Context, group redis.XInfoGroup) (int64, error) {
	limit := int64(backlogLimit)
	if group.Lag > 0 {
		limit = countedBacklog
	}
	unread, err := l.client.XRangeN(ctx, eventsKey, idAfter(group.LastDeliveredID), "+", limit).Result()
	if counted := int64(len(unread)); counted < limit {
		return counted, err
	}
	return max(group.Lag, limit), nil
}
