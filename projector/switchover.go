package projector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/pause"
	"voucherd/internal/subscription"
)

const (
	switchTimeout = time.Minute
	lockPollEvery = 100 * time.Millisecond
	// New readers queue behind a lock that waits, so an attempt is short, and a pause follows it.
	lockTimeout, pauseAfterAttempt = "400ms", 600 * time.Millisecond
	// Autovacuum gives way only to a lock that has waited for deadlock_timeout, a second by default.
	vacuumLockTimeout = "5s"
)

// switchOver puts the shadow tables in place. While it waits for other transactions it holds no lock
// and asks for none, so the projector and all readers go on.
func (r *replayer) switchOver(ctx context.Context) error {
	giveUp := time.Now().Add(switchTimeout)
	for {
		if err := r.awaitTableUsers(ctx, giveUp); err != nil {
			return err
		}
		if err := r.fill(ctx); err != nil {
			return err
		}
		var switched bool
		err := r.store.transact(ctx, nil, func(tx *sqlx.Tx) (err error) {
			switched, err = r.trySwitch(ctx, tx)
			return err
		})
		if err != nil || switched {
			return err
		}
		if time.Now().After(giveUp) {
			return errors.New("long queries, transactions or a VACUUM have kept the tables in use for a minute; end them, and replay again")
		}
		pause.For(ctx, pauseAfterAttempt)
	}
}

// tableUser is a transaction that has a lock on one of the tables. A vacuum does not count: the switch
// ends an autovacuum, and tries again and again behind any other.
type tableUser struct {
	Transaction string `db:"virtualtransaction"`
	// PID is 0 for a prepared transaction.
	PID int `db:"pid"`
}

func (s *Store) tableUsers(ctx context.Context, schema string) (users []tableUser, err error) {
	err = s.db.SelectContext(ctx, &users, `SELECT virtualtransaction, coalesce(pid, 0) AS pid FROM pg_locks
		WHERE granted AND relation IN (`+projectedTableOIDs+`) AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		GROUP BY 1, 2 HAVING bool_or(mode <> 'ShareUpdateExclusiveLock')`, schema)
	return users, err
}

// awaitTableUsers waits for the end of the transactions that use the target's tables now.
func (r *replayer) awaitTableUsers(ctx context.Context, giveUp time.Time) error {
	awaited, err := r.store.tableUsers(ctx, r.target)
	if err != nil {
		return err
	}
	announceAt, announced := time.Now().Add(time.Second), false
	for len(awaited) > 0 && pause.For(ctx, lockPollEvery) {
		current, err := r.store.tableUsers(ctx, r.target)
		if err != nil {
			return err
		}
		awaited = slices.DeleteFunc(awaited, func(user tableUser) bool { return !slices.Contains(current, user) })
		switch {
		case len(awaited) == 0:
		case time.Now().After(giveUp):
			return fmt.Errorf("a long query or transaction (pid %d) has kept the tables in use for a minute; end it, and replay again", awaited[0].PID)
		case time.Now().After(announceAt) && !announced:
			r.Logger.Info().Int("pid", awaited[0].PID).Msg("the replay waits up to a minute for a transaction that uses the tables")
			announced = true
		}
	}
	return ctx.Err()
}

// trySwitch reports false if the tables are in use. The transaction must be committed even then,
// since the replayer counts on the records that it has applied.
func (r *replayer) trySwitch(ctx context.Context, tx *sqlx.Tx) (switched bool, err error) {
	existing, err := existingTables(ctx, tx, r.target)
	if err != nil {
		return false, err
	}
	// This mode shuts out autovacuum, and neither readers nor writers.
	oldAndNew := append(slices.Clip(existing), projectedTablesIn(shadowSchema))
	if locked, err := tryLockTables(ctx, tx, oldAndNew, "SHARE UPDATE EXCLUSIVE", vacuumLockTimeout); err != nil || !locked {
		return false, err
	}
	replacesLive := r.Into == ""
	if replacesLive {
		if err := r.catchUpWithProjector(ctx, tx); err != nil {
			return false, err
		}
	}
	if locked, err := tryLockTables(ctx, tx, oldAndNew, "ACCESS EXCLUSIVE", lockTimeout); err != nil || !locked {
		return false, err
	}
	if replacesLive {
		if err := storeCheckpoint(ctx, tx, projectorName, subscription.CheckpointAt(r.identity, &r.last)); err != nil {
			return false, err
		}
	}
	// LOCK TABLE leaves out a table's TOAST table, so dropping it may have to end an autovacuum too.
	if err := execAll(ctx, tx, "SET LOCAL lock_timeout = "+pq.QuoteLiteral(vacuumLockTimeout)); err != nil {
		return false, err
	}
	return true, swapTables(ctx, tx, r.target, existing)
}

// catchUpWithProjector holds the projector back while the shadow catches up, so no reader sees time go back.
func (r *replayer) catchUpWithProjector(ctx context.Context, tx *sqlx.Tx) error {
	if err := execAll(ctx, tx, "SET LOCAL lock_timeout TO DEFAULT"); err != nil {
		return err
	}
	if _, err := lockCheckpoint(ctx, tx, projectorName, waitIfLocked); err != nil {
		return err
	}
	err := history.ReadBatches(ctx, r.Log, "", r.last.Position.Next(), func(records []eventstore.Record) error {
		return r.apply(ctx, tx, records)
	})
	if err != nil {
		return err
	}
	if status, err := r.Log.Status(ctx); err != nil || status.Identity != r.identity {
		return cmp.Or(err, errors.New("the log was replaced during the replay"))
	}
	return r.checkReached(ctx, tx)
}

func tryLockTables(ctx context.Context, tx *sqlx.Tx, tables []string, mode, timeout string) (locked bool, err error) {
	err = execAll(ctx, tx, "SAVEPOINT locking", "SET LOCAL lock_timeout = "+pq.QuoteLiteral(timeout),
		"LOCK TABLE "+strings.Join(tables, ", ")+" IN "+mode+" MODE")
	const lockNotAvailable, deadlock = "55P03", "40P01"
	if pq.As(err, lockNotAvailable, deadlock) != nil {
		return false, execAll(ctx, tx, "ROLLBACK TO SAVEPOINT locking")
	}
	return err == nil, err
}
