package projector

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"voucherd/projector/internal/pgconn"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Advisory locks are held by transactions, since those of a session break behind PgBouncer.
const (
	migrationLock = 0x766f756368657201
	replayLock    = 0x766f756368657202
)

func (s *Store) migrator() (*goose.Provider, error) {
	files, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, s.db.DB, files,
		goose.WithTableName(liveSchema+".migrations"), goose.WithDisableGlobalRegistry(true))
}

// SchemaVersion returns the database's version, 0 if it has no tables yet, and the version that
// Migrate brings it to.
func (s *Store) SchemaVersion(ctx context.Context) (have, want int64, err error) {
	migrator, err := s.migrator()
	if err != nil {
		return 0, 0, err
	}
	sources := migrator.ListSources()
	err = s.db.GetContext(ctx, &have, `SELECT coalesce(max(version_id), 0) FROM voucherd.migrations`)
	if isUnmigrated(err) {
		err = nil
	}
	return have, sources[len(sources)-1].Version, err
}

// emptyIfUnmigrated runs a read, and gives the zero value for a database that has no tables yet.
// One that lacks only some is not empty, and the read fails.
func emptyIfUnmigrated[T any](ctx context.Context, s *Store, read func() (T, error)) (T, error) {
	value, err := read()
	if !isUnmigrated(err) {
		return value, err
	}
	var hasTables bool
	err = s.db.GetContext(ctx, &hasTables, `SELECT EXISTS (SELECT FROM pg_tables
		WHERE schemaname = 'voucherd' AND tablename IN ('vouchers', 'orders', 'sales', 'entries', 'stalled', 'checkpoint', 'subscriptions'))`)
	if err != nil || !hasTables {
		var empty T
		return empty, err
	}
	return read() // A migration may have ended since the first try.
}

// Migrate creates or updates the schema. Instances may call it at the same time. It refuses to
// change the schema under a running replay.
func (s *Store) Migrate(ctx context.Context) error {
	if due, err := s.migrationIsDue(ctx); err != nil || !due {
		return err
	}
	migrator, err := s.migrator()
	if err != nil {
		return err
	}
	ctx = pgconn.LongWork(ctx)
	return s.transact(ctx, nil, func(lock *sqlx.Tx) error {
		if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
			return err
		}
		if due, err := s.migrationIsDue(ctx); err != nil || !due { // Another instance may have been first.
			return err
		}
		// A replay ends by putting in tables of the version that it began with.
		if alone, err := tryReplayLock(ctx, lock); err != nil || !alone {
			return cmp.Or(err, errors.New("a replay is running on this database, and the schema cannot be migrated until it ends"))
		}
		if err := checkEncoding(ctx, lock); err != nil {
			return err
		}
		// IF NOT EXISTS would still need the right to create schemas, which an owner may lack.
		_, err := s.db.ExecContext(ctx, `DO $$ BEGIN
			IF to_regnamespace('voucherd') IS NULL THEN CREATE SCHEMA voucherd; END IF; END $$`)
		if err == nil {
			_, err = migrator.Up(ctx)
		}
		return err
	})
}

func (s *Store) migrationIsDue(ctx context.Context) (bool, error) {
	have, want, err := s.SchemaVersion(ctx)
	if err == nil && have > want {
		err = fmt.Errorf("the schema has version %d and this voucherd knows %d: upgrade voucherd", have, want)
	}
	return have < want, err
}

func checkEncoding(ctx context.Context, tx *sqlx.Tx) error {
	var encoding string
	if err := tx.GetContext(ctx, &encoding, `SHOW server_encoding`); err != nil {
		return err
	}
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("the database's encoding %s cannot hold every title and user id: create it with ENCODING 'UTF8'", encoding)
	}
	return nil
}
