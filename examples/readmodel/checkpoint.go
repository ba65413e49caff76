package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// checkpoint names the last message handled. The sequence alone would not do: in a log that was
// restored or imported, it is another message's.
type checkpoint struct {
	sequence uint64
	// storedAt is the broker's time of the message, in nanoseconds since 1970.
	storedAt int64
}

func loadCheckpoint(ctx context.Context, db *sql.DB) (checkpoint, error) {
	var c checkpoint
	err := db.QueryRowContext(ctx, `SELECT sequence, stored_at FROM revenue.checkpoint`).Scan(&c.sequence, &c.storedAt)
	return c, err
}

func (c checkpoint) isIn(ctx context.Context, stream jetstream.Stream) (bool, error) {
	if c.sequence == 0 {
		return true, nil
	}
	message, err := stream.GetMsg(ctx, c.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return message.Time.UnixNano() == c.storedAt, nil
}

// commit applies events and moves the checkpoint past them, in one transaction.
func commit(ctx context.Context, db *sql.DB, events []event, from, to checkpoint) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.

	// This comes first, because the row's lock keeps two copies of the program apart.
	moved, err := tx.ExecContext(ctx, `UPDATE revenue.checkpoint SET sequence = $1, stored_at = $2 WHERE sequence = $3 AND stored_at = $4`,
		to.sequence, to.storedAt, from.sequence, from.storedAt)
	if err != nil {
		return err
	}
	if rows, err := moved.RowsAffected(); rows == 0 {
		return errors.Join(errors.New("another process has moved the checkpoint"), err)
	}
	for i := range events {
		if err := apply(ctx, tx, &events[i]); err != nil {
			return fmt.Errorf("version %d of voucher %s: %w", events[i].Version, events[i].VoucherID, err)
		}
	}
	return tx.Commit()
}
