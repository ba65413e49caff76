// Package projector keeps the read model: Postgres as a pure function of the log.
//
// Rows and checkpoint change in one transaction, so a crash or a second delivery applies nothing
// twice, and the checkpoint, not the broker, says where to go on. Nothing here is needed to sell,
// and all of it can be rebuilt by [Store.Replay].
package projector

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/projector/internal/pgconn"
)

const liveSchema = "voucherd"

// Store is the connection to Postgres. It is safe for concurrent use. Every call returns soon after
// its context has ended, also if Postgres is frozen or the connection has gone silent.
type Store struct {
	// reads serves clients, and has a pool of its own so that they cannot starve the rest.
	reads, db *sqlx.DB
	// probe has one connection that stays open, so that a ping notices when open connections go silent.
	probe     *sqlx.DB
	connector *pgconn.Connector
	admission *admission
}

// Open does not connect yet. Like psql, and unlike lib/pq, it takes sslmode=prefer by default.
func Open(url string) (*Store, error) {
	connector, err := pgconn.NewConnector(url)
	if err != nil {
		return nil, err
	}
	s := &Store{connector: connector, admission: &admission{}}
	pool := func(size int) *sqlx.DB {
		db := sqlx.NewDb(s.admission.openPool(connector), "postgres")
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxIdleTime(time.Minute)
		return db
	}
	s.reads, s.db, s.probe = pool(8), pool(12), pool(1)
	return s, nil
}

// Close ends all connections, also those that wait for a server that is frozen.
func (s *Store) Close() error {
	defer s.connector.CloseSockets()
	return errors.Join(s.reads.Close(), s.db.Close(), s.probe.Close())
}

// Ping says whether Postgres answers.
func (s *Store) Ping(ctx context.Context) error { return s.probe.PingContext(ctx) }

func (s *Store) transact(ctx context.Context, options *sql.TxOptions, work func(*sqlx.Tx) error) error {
	tx, err := s.db.BeginTxx(ctx, options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit or with the connection.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func execAll(ctx context.Context, tx *sqlx.Tx, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// isUnmigrated says whether the error is that of a database without our tables.
func isUnmigrated(err error) bool { return pq.As(err, "42P01", "3F000") != nil }
