package projector

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/internal/subscription"
)

// subscriptions is the table of checkpoints and leases, as a [subscription.Store].
type subscriptions struct{ *Store }

// abandonedAfter is how long a transaction that has locked a checkpoint may wait for its client.
const abandonedAfter = "10s"

const (
	selectCheckpoint = `SELECT log, position, digest FROM voucherd.subscriptions WHERE name = $1`
	// Without NOT EXISTS, this would wait for a transaction that has changed the row.
	insertMissingSubscription = `INSERT INTO voucherd.subscriptions (name)
		SELECT $1::text WHERE NOT EXISTS (SELECT FROM voucherd.subscriptions WHERE name = $1) ON CONFLICT DO NOTHING`
)

func (s subscriptions) Checkpoint(ctx context.Context, name string) (subscription.Checkpoint, error) {
	return getCheckpoint(ctx, s.db, selectCheckpoint, name)
}

func (s subscriptions) HoldLease(ctx context.Context, name, holder string, span time.Duration) (bool, error) {
	if _, err := s.db.ExecContext(ctx, insertMissingSubscription, name); err != nil {
		return false, err
	}
	var held, wasFree bool
	// A lease that begins in the future is free too: the server's clock has been set back.
	err := s.db.QueryRowContext(ctx, `
		WITH taken AS (
			UPDATE voucherd.subscriptions
			SET lease_holder = $2, lease_from = clock_timestamp(), lease_until = clock_timestamp() + make_interval(secs => $3)
			WHERE name = (
				SELECT name FROM voucherd.subscriptions
				WHERE name = $1 AND (lease_holder = $2 OR clock_timestamp() NOT BETWEEN lease_from AND lease_until)
				FOR UPDATE SKIP LOCKED)
			RETURNING name)
		SELECT EXISTS (TABLE taken), EXISTS (
			SELECT FROM voucherd.subscriptions WHERE name = $1 AND clock_timestamp() NOT BETWEEN lease_from AND lease_until)`,
		name, holder, span.Seconds()).Scan(&held, &wasFree)
	if err == nil && wasFree && !held {
		err = s.endAbandonedCopy(ctx, name)
	}
	return held, err
}

// endAbandonedCopy ends the session that has locked a checkpoint, if it waits for the rows of a COPY
// that do not come. No timeout of Postgres ends that wait, nor does a request to cancel.
func (s subscriptions) endAbandonedCopy(ctx context.Context, name string) error {
	_, err := s.db.ExecContext(ctx, `
		SELECT pg_terminate_backend(a.pid) FROM voucherd.subscriptions s JOIN pg_stat_activity a ON a.backend_xid = s.xmax
		WHERE s.name = $1 AND a.usename = current_user AND a.query LIKE 'COPY %' AND a.wait_event = 'ClientRead'
			AND a.state_change < clock_timestamp() - $2::interval`, name, abandonedAfter)
	return err
}

func getCheckpoint(ctx context.Context, db sqlx.QueryerContext, query string, args ...any) (stored subscription.Checkpoint, err error) {
	err = sqlx.GetContext(ctx, db, &stored, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		return subscription.NoCheckpoint, nil
	}
	return stored, err
}

// lockMode says what to do about a checkpoint that another transaction has locked.
type lockMode string

const (
	waitIfLocked lockMode = " FOR UPDATE"
	failIfLocked lockMode = " FOR UPDATE NOWAIT"
)

// lockCheckpoint keeps every other writer out until the transaction ends. If its holder freezes or
// is cut off, Postgres ends the transaction, or else endAbandonedCopy does.
func lockCheckpoint(ctx context.Context, tx *sqlx.Tx, name string, mode lockMode) (current subscription.Checkpoint, err error) {
	if err := execAll(ctx, tx, "SET LOCAL idle_in_transaction_session_timeout = "+pq.QuoteLiteral(abandonedAfter)); err != nil {
		return current, err
	}
	lock := func() error { return tx.GetContext(ctx, &current, selectCheckpoint+string(mode), name) }
	err = lock()
	if errors.Is(err, sql.ErrNoRows) {
		if _, err := tx.ExecContext(ctx, insertMissingSubscription, name); err != nil {
			return current, err
		}
		err = lock()
	}
	if pq.As(err, "55P03") != nil { // lock_not_available
		return current, subscription.ErrCheckpointLocked
	}
	return current, err
}

func storeCheckpoint(ctx context.Context, tx *sqlx.Tx, name string, c subscription.Checkpoint) error {
	_, err := tx.ExecContext(ctx, `UPDATE voucherd.subscriptions SET log = $2, position = $3, digest = $4 WHERE name = $1`,
		name, c.Log, c.Position, c.Digest)
	return err
}

// advance runs work and moves the checkpoint in one transaction, if it is still at from.
func (s *Store) advance(ctx context.Context, name string, mode lockMode, from, to subscription.Checkpoint, work func(*sqlx.Tx) error) error {
	return s.transact(ctx, nil, func(tx *sqlx.Tx) error {
		current, err := lockCheckpoint(ctx, tx, name, mode)
		if err != nil {
			return err
		}
		if current != from {
			return subscription.ErrCheckpointMoved
		}
		if err := work(tx); err != nil {
			return err
		}
		return storeCheckpoint(ctx, tx, name, to)
	})
}
