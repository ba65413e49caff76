package redisstream

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/pairing"
)

var _ pairing.Log = (*log)(nil)

// The stamp has a key of its own, so that it outlives the meta hash, which can be made again.
const stampKey = "{voucherd}:stamp"

func (l *log) Stamp(ctx context.Context) ([]byte, error) {
	stamp, err := l.client.Get(ctx, stampKey).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return stamp, err
}

func (l *log) SetStamp(ctx context.Context, identity string, stamp []byte) error {
	status, err := l.Status(ctx)
	if err != nil {
		return err
	}
	if status.Identity != identity {
		return errors.New("the log has been replaced")
	}
	return l.client.Set(ctx, stampKey, stamp, 0).Err()
}
