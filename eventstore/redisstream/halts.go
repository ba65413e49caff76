package redisstream

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// haltsKey is a hash from a voucher's id to the note of its halt.
const haltsKey = "{voucherd}:halts"

func (l *log) HaltNote(ctx context.Context, voucherID string) ([]byte, error) {
	note, err := l.client.HGet(ctx, haltsKey, voucherID).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return note, err
}

func (l *log) SetHaltNote(ctx context.Context, voucherID string, note []byte) error {
	if len(note) == 0 {
		return l.client.HDel(ctx, haltsKey, voucherID).Err()
	}
	return l.client.HSet(ctx, haltsKey, voucherID, note).Err()
}

func (l *log) HaltNoteIDs(ctx context.Context) ([]string, error) {
	return l.client.HKeys(ctx, haltsKey).Result()
}
