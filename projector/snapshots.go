package projector

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/domain"
	"voucherd/projector/internal/pgconn"
)

// Snapshots is [Store.Snapshot] for many vouchers at one moment, without a visit. It returns none
// if the database has no tables.
func (s *Store) Snapshots(ctx context.Context, voucherIDs []string) (map[string]*Snapshot, error) {
	return emptyIfUnmigrated(ctx, s, func() (map[string]*Snapshot, error) {
		var snapshots map[string]*Snapshot
		err := s.atOneMoment(ctx, func(tx *sqlx.Tx, from relations) (err error) {
			if err := execAll(ctx, tx, joinByIndex); err != nil { // Or each call might read all orders.
				return err
			}
			snapshots, err = readSnapshots(ctx, tx, from, voucherIDs)
			return err
		})
		if err != nil {
			return nil, err
		}
		return snapshots, nil
	})
}

// atOneMoment runs read in a read-only transaction that sees one state of all tables.
func (s *Store) atOneMoment(ctx context.Context, read func(*sqlx.Tx, relations) error) error {
	return s.transact(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(tx *sqlx.Tx) error {
		// If this connection went silent, its locks would keep every replay from switching.
		if err := execAll(ctx, tx, "SET LOCAL idle_in_transaction_session_timeout = '30s'"); err != nil {
			return err
		}
		// Lock first, which does not start the transaction's snapshot. A snapshot from before a replay's
		// switch would lack the last rows of the new tables.
		if err := execAll(ctx, tx, "LOCK TABLE voucherd.vouchers, voucherd.stalled, voucherd.orders IN ACCESS SHARE MODE"); err != nil {
			return err
		}
		from, err := liveRelations(ctx, tx)
		if err != nil {
			return err
		}
		return read(tx, from)
	})
}

// readSnapshots reads the vouchers' rows, stalls and counts, and the projector's checkpoint.
func readSnapshots(ctx context.Context, tx *sqlx.Tx, from relations, ids []string) (map[string]*Snapshot, error) {
	state, err := loadVouchers(ctx, tx, from, ids)
	if err != nil {
		return nil, err
	}
	at, err := projectorCheckpoint(ctx, tx)
	if err != nil {
		return nil, err
	}
	snapshots := make(map[string]*Snapshot, len(ids))
	for _, id := range ids {
		snapshots[id] = &Snapshot{
			Voucher: state[id].voucher, Stalled: state[id].storedStall, Rows: map[domain.Status]int64{}, Log: at.Log, Applied: at.LogPosition(),
		}
	}
	if err := countOrders(pgconn.LongWork(ctx), tx, ids, snapshots); err != nil {
		return nil, err
	}
	return snapshots, countEntries(pgconn.LongWork(ctx), tx, ids, snapshots)
}

func countOrders(ctx context.Context, tx *sqlx.Tx, ids []string, snapshots map[string]*Snapshot) error {
	var counts []struct {
		VoucherID string `db:"voucher_id"`
		Status    string `db:"status"`
		Count     int64  `db:"count"`
	}
	err := tx.SelectContext(ctx, &counts,
		`SELECT voucher_id, status, count(*) FROM voucherd.orders WHERE voucher_id = ANY($1) GROUP BY voucher_id, status`, pq.StringArray(ids))
	for _, row := range counts {
		snapshots[row.VoucherID].Rows[domain.Status(row.Status)] = row.Count
	}
	return err
}
