package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/lib/pq"
)

// shop has the designs in which Postgres decides. Its statements are prepared once.
type shop struct {
	db                                                            *sql.DB
	read, readForUpdate, take, takeAtVersion, addOrder, addOrders *sql.Stmt
}

func openShop(ctx context.Context, db *sql.DB) (*shop, error) {
	_, err := db.ExecContext(ctx, fmt.Sprintf(`
		CREATE TABLE IF NOT EXISTS voucher (id int PRIMARY KEY, stock bigint NOT NULL, version bigint NOT NULL);
		CREATE TABLE IF NOT EXISTS orders (id bigserial PRIMARY KEY, user_id text NOT NULL UNIQUE, created_at timestamptz NOT NULL DEFAULT now());
		INSERT INTO voucher VALUES (1, %d, 0) ON CONFLICT DO NOTHING`, stock))
	s := &shop{db: db}
	for statement, query := range map[**sql.Stmt]string{
		&s.read:          `SELECT stock, version FROM voucher WHERE id = 1`,
		&s.readForUpdate: `SELECT stock, version FROM voucher WHERE id = 1 FOR UPDATE`,
		&s.take:          `UPDATE voucher SET stock = stock - 1 WHERE id = 1 AND stock > 0`,
		&s.takeAtVersion: `UPDATE voucher SET stock = stock - 1, version = version + 1 WHERE id = 1 AND version = $1`,
		&s.addOrder:      `INSERT INTO orders (user_id) VALUES ($1) ON CONFLICT DO NOTHING`,
		&s.addOrders: `
			WITH added AS (INSERT INTO orders (user_id) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING 1)
			UPDATE voucher SET stock = stock - (SELECT count(*) FROM added) WHERE id = 1`,
	} {
		if err == nil {
			*statement, err = db.PrepareContext(ctx, query) //nolint:sqlclosecheck // It lives as long as the program.
		}
	}
	return s, err
}

var errRefused = errors.New("refused")

// sell adds the order first, so that the voucher's row is locked for as short a time as can be.
func (s *shop) sell(ctx context.Context, userID string, takeUnit func(*sql.Tx) error) (bool, error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit or with the connection.
	if err = changeOne(ctx, tx, s.addOrder, userID); err == nil {
		err = takeUnit(tx)
	}
	if err == nil {
		err = tx.Commit()
	}
	if errors.Is(err, errRefused) {
		return false, nil
	}
	return err == nil, err
}

func changeOne(ctx context.Context, tx *sql.Tx, statement *sql.Stmt, args ...any) error {
	result, err := tx.StmtContext(ctx, statement).ExecContext(ctx, args...) //nolint:sqlclosecheck // The transaction closes it.
	if err != nil {
		return err
	}
	if changed, _ := result.RowsAffected(); changed != 1 {
		return errRefused
	}
	return nil
}

func readVoucher(ctx context.Context, tx *sql.Tx, statement *sql.Stmt) (version int64, err error) {
	var left int64
	err = tx.StmtContext(ctx, statement).QueryRowContext(ctx).Scan(&left, &version) //nolint:sqlclosecheck // The transaction closes it.
	if err == nil && left <= 0 {
		err = errRefused
	}
	return version, err
}

func (s *shop) forUpdate(ctx context.Context, userID string) (bool, error) {
	return s.sell(ctx, userID, func(tx *sql.Tx) error {
		if _, err := readVoucher(ctx, tx, s.readForUpdate); err != nil {
			return err
		}
		return changeOne(ctx, tx, s.take)
	})
}

// byVersion refuses a buyer who loses the race for a version, as the classic design does.
func (s *shop) byVersion(ctx context.Context, userID string) (bool, error) {
	return s.sell(ctx, userID, func(tx *sql.Tx) error {
		version, err := readVoucher(ctx, tx, s.read)
		if err != nil {
			return err
		}
		return changeOne(ctx, tx, s.takeAtVersion, version)
	})
}

func (s *shop) byStock(ctx context.Context, userID string) (bool, error) {
	return s.sell(ctx, userID, func(tx *sql.Tx) error { return changeOne(ctx, tx, s.take) })
}

// addBatch stores orders that Lua has decided. An order that comes again takes no second unit.
func (s *shop) addBatch(ctx context.Context, userIDs []string) error {
	_, err := s.addOrders.ExecContext(ctx, pq.Array(userIDs))
	return err
}
