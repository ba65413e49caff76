package redisscripts

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// The watch list names the vouchers that have been written to lately, so that the reconciler need
// not look at every sale there has ever been.

// Watch puts a voucher on the watch list until at least the given time. Call it before deciding.
func (g *Gate) Watch(ctx context.Context, voucherID string, until time.Time) error {
	return g.client.ZAddGT(ctx, watchedKey, redis.Z{Score: float64(until.Unix()), Member: voucherID}).Err()
}

// Watched returns the watch list.
func (g *Gate) Watched(ctx context.Context) ([]string, error) {
	return g.client.ZRange(ctx, watchedKey, 0, -1).Result()
}

// Unwatch drops the vouchers whose time on the list was up at the given moment.
func (g *Gate) Unwatch(ctx context.Context, moment time.Time) error {
	return g.client.ZRemRangeByScore(ctx, watchedKey, "-inf", decimal(moment.Unix())).Err()
}

// SetLastPass shares the result of a reconcile pass with all instances.
func (g *Gate) SetLastPass(ctx context.Context, result []byte) error {
	return g.client.Set(ctx, lastPassKey, result, 24*time.Hour).Err()
}

// LastPass returns what SetLastPass stored, or nil.
func (g *Gate) LastPass(ctx context.Context) ([]byte, error) {
	result, err := g.client.Get(ctx, lastPassKey).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return result, err
}
