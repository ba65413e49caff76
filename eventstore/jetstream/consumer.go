package jetstream

import (
	"context"
	"errors"
	"regexp"
	"strconv"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	deleteConsumerPrefix = "$JS.API.CONSUMER.DELETE." + streamName + "."

	errCodeTooManyAcksPending natsjs.ErrorCode = 10121
)

var namedLimit = regexp.MustCompile(`limit of (\d+)`)

// createConsumer lowers MaxAckPending to what the server, the account and the stream allow. A client
// learns the first of these only from a refusal.
func (l *log) createConsumer(ctx context.Context, config natsjs.ConsumerConfig) (natsjs.Consumer, error) {
	return call(ctx, l, func(ctx context.Context) (natsjs.Consumer, error) {
		for {
			consumer, err := l.stream.CreateConsumer(ctx, config)
			limit := ackPendingLimit(err)
			if limit == 0 || limit >= config.MaxAckPending {
				return consumer, err
			}
			config.MaxAckPending = limit
		}
	})
}

// ackPendingLimit is zero for any other error.
func ackPendingLimit(err error) int {
	if !hasCode(err, errCodeTooManyAcksPending) {
		return 0
	}
	match := namedLimit.FindStringSubmatch(err.Error())
	if match == nil {
		return 0
	}
	limit, _ := strconv.Atoi(match[1])
	return limit
}

func (l *log) findConsumer(ctx context.Context, name string) (natsjs.Consumer, error) {
	return call(ctx, l, func(ctx context.Context) (natsjs.Consumer, error) { return l.stream.Consumer(ctx, name) })
}

func (l *log) deleteConsumer(ctx context.Context, name string) error {
	_, err := call(ctx, l, func(ctx context.Context) (struct{}, error) { return struct{}{}, l.stream.DeleteConsumer(ctx, name) })
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		return nil
	}
	return err
}
