package projector

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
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
	have, err = promptly(ctx, func() (version int64, err error) {
		err = s.db.GetContext(ctx, &version, `SELECT coalesce(max(version_id), 0) FROM voucherd.migrations`)
		return version, err
	})
	if isUnmigrated(err) {
		err = nil
	}
	return have, sources[len(sources)-1].Version, err
}

// unlessUnmigrated drops the error of a database that has no tables yet, and keeps that of one
// which lacks only some.
func (s *Store) unlessUnmigrated(ctx context.Context, failure error) error {
	if !isUnmigrated(failure) {
		return failure
	}
	// With all of them there, a migration has ended since the failure.
	allOrNone, err := promptly(ctx, func() (answer bool, err error) {
		err = s.db.GetContext(ctx, &answer, `SELECT count(*) IN (0, 4) FROM pg_tables
			WHERE schemaname = 'voucherd' AND tablename IN ('vouchers', 'orders', 'stalled', 'checkpoint')`)
		return answer, err
	})
	if err != nil || allOrNone {
		return err
	}
	return failure
}

// Migrate creates or updates the schema. Instances may call it at the same time.
func (s *Store) Migrate(ctx context.Context) error {
	have, want, err := s.SchemaVersion(ctx)
	if err != nil || have == want {
		return err
	}
	if have > want {
		return fmt.Errorf("the schema has version %d and this voucherd knows %d: upgrade voucherd", have, want)
	}
	migrator, err := s.migrator()
	if err != nil {
		return err
	}
	return s.transact(ctx, nil, func(lock *sqlx.Tx) error {
		if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
			return err
		}
		var encoding string
		if err := lock.GetContext(ctx, &encoding, `SHOW server_encoding`); err != nil {
			return err
		}
		if encoding != "UTF8" && encoding != "SQL_ASCII" {
			return fmt.Errorf("the database's encoding %s cannot hold every title and user id: create it with ENCODING 'UTF8'", encoding)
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
