package redisstream

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// haltsKey is a hash from a voucher's id to the note of its halt, and notesKey one of the other notes.
const haltsKey, notesKey = "{voucherd}:halts", "{voucherd}:notes"

func (l *log) HaltNote(ctx context.Context, voucherID string) ([]byte, error) {
	return l.noteIn(ctx, haltsKey, voucherID)
}

func (l *log) SetHaltNote(ctx context.Context, voucherID string, note []byte) error {
	return l.setNoteIn(ctx, haltsKey, voucherID, note)
}

func (l *log) HaltNoteIDs(ctx context.Context) ([]string, error) {
	return l.client.HKeys(ctx, haltsKey).Result()
}

func (l *log) Note(ctx context.Context, name string) ([]byte, error) {
	return l.noteIn(ctx, notesKey, name)
}

func (l *log) SetNote(ctx context.Context, name string, note []byte) error {
	return l.setNoteIn(ctx, notesKey, name, note)
}

func (l *log) noteIn(ctx context.Context, key, name string) ([]byte, error) {
	note, err := l.client.HGet(ctx, key, name).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return note, err
}

func (l *log) setNoteIn(ctx context.Context, key, name string, note []byte) error {
	if len(note) == 0 {
		return l.client.HDel(ctx, key, name).Err()
	}
	return l.client.HSet(ctx, key, name, note).Err()
}
