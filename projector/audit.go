package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/sales"
	"voucherd/internal/subscription"
	"voucherd/projector/internal/pgconn"
)

// Snapshot is what the read model holds of one voucher at one moment.
type Snapshot struct {
	// Voucher is zero if there is no row.
	Voucher domain.Voucher
	// Rows counts the order rows by status.
	Rows map[domain.Status]int64
	// Stalled says why the projector skips the voucher, if it does.
	Stalled string
	// Log and Applied are the projector's checkpoint: the log's identity and a position in it.
	Log     string
	Applied eventstore.Position
	// Sales and Entries are read only if Snapshot is given a visit function. HasSales is false without
	// one, and for a database that has no table of sales yet.
	Sales       []sales.Minute
	HasSales    bool
	Entries     []EntryRow
	EntryCounts EntryCounts
}

// Snapshot reads a voucher's row and counts its orders and entries. If visit is set, it is called for each
// order, in the same transaction. An order whose row cannot be read, or has a time that does not fit its
// steps, is given version 0.
func (s *Store) Snapshot(ctx context.Context, voucherID string, visit func(domain.Order)) (*Snapshot, error) {
	snapshot, err := emptyIfUnmigrated(ctx, s, func() (*Snapshot, error) { return s.snapshot(ctx, voucherID, visit) })
	if snapshot == nil && err == nil {
		snapshot = &Snapshot{Rows: map[domain.Status]int64{}}
	}
	return snapshot, err
}

func (s *Store) snapshot(ctx context.Context, voucherID string, visit func(domain.Order)) (*Snapshot, error) {
	snapshot := &Snapshot{Rows: map[domain.Status]int64{}}
	err := s.atOneMoment(ctx, func(tx *sqlx.Tx, from relations) error {
		snapshots, err := readSnapshots(ctx, tx, from, []string{voucherID})
		if err != nil {
			return err
		}
		snapshot = snapshots[voucherID]
		if visit == nil {
			return nil
		}
		if err := snapshot.readEntries(pgconn.LongWork(ctx), tx, voucherID); err != nil {
			return err
		}
		if err := snapshot.readSales(pgconn.LongWork(ctx), tx, voucherID); err != nil {
			return err
		}
		return visitOrders(pgconn.LongWork(ctx), tx, from, voucherID, &snapshot.Voucher.Terms, visit)
	})
	return snapshot, err
}

// projectorCheckpoint also reads a schema of version 1. Migrating it would stop the projector of the
// release that still uses it, which a mere comparison must not do.
func projectorCheckpoint(ctx context.Context, tx *sqlx.Tx) (subscription.Checkpoint, error) {
	var isVersion1 bool
	if err := tx.GetContext(ctx, &isVersion1, `SELECT to_regclass('voucherd.subscriptions') IS NULL`); err != nil {
		return subscription.Checkpoint{}, err
	}
	if isVersion1 {
		return getCheckpoint(ctx, tx, `SELECT log, position, digest FROM voucherd.checkpoint`)
	}
	return getCheckpoint(ctx, tx, selectCheckpoint, projectorName)
}

func visitOrders(ctx context.Context, tx *sqlx.Tx, from relations, voucherID string, terms *domain.Terms, visit func(domain.Order)) error {
	rows, err := tx.QueryxContext(ctx, "SELECT "+orderSelectList+", updated_at, "+hasStrayTime+" AS stray_time FROM "+from.orders+" WHERE voucher_id = $1", voucherID)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row struct {
			orderRow
			UpdatedAt timestamp `db:"updated_at"`
			StrayTime bool      `db:"stray_time"`
		}
		err := rows.StructScan(&row)
		if err != nil && row.ID == 0 { // The id is scanned first, so any other value can be the row's fault.
			return err
		}
		order := row.order()
		timesFit := !row.StrayTime && domain.Time(row.UpdatedAt) == order.UpdatedAt() && order.UseBy == terms.ValidUntil(&order)
		if err != nil || !timesFit {
			order.Version = 0
		}
		order.UseBy = terms.UseByOf(&order)
		visit(order)
	}
	return rows.Err()
}

// readSales needs no lock of its own: a replay switches all tables together.
func (s *Snapshot) readSales(ctx context.Context, tx *sqlx.Tx, voucherID string) (err error) {
	if s.HasSales, err = hasTable(ctx, tx, "sales"); err != nil || !s.HasSales {
		return err
	}
	s.Sales, err = selectAll(ctx, tx, (*salesRow).minute, "SELECT "+salesSelectList+" FROM voucherd.sales WHERE voucher_id = $1", voucherID)
	return err
}

// VoucherIDs lists every id that has a voucher row, a stall, or a row of orders, sales or entries.
func (s *Store) VoucherIDs(ctx context.Context) ([]string, error) {
	query := "SELECT id FROM voucherd.vouchers UNION SELECT voucher_id FROM voucherd.stalled UNION " + voucherIDsIn("voucherd.orders")
	for _, table := range []string{"sales", "entries"} {
		has, err := hasTable(ctx, s.db, table)
		if err != nil {
			return nil, err
		}
		if has {
			query += " UNION " + voucherIDsIn("voucherd."+table)
		}
	}
	return s.selectIDs(pgconn.LongWork(ctx), query)
}

// voucherIDsIn is SQL that steps through a table's key from one voucher to the next.
func voucherIDsIn(table string) string {
	return `(WITH RECURSIVE found(id) AS (
			SELECT min(voucher_id) FROM ` + table + `
			UNION ALL
			SELECT (SELECT min(voucher_id) FROM ` + table + ` WHERE voucher_id > found.id) FROM found WHERE id IS NOT NULL)
		SELECT id FROM found WHERE id IS NOT NULL)`
}

// StalledIDs lists the vouchers that the projector skips.
func (s *Store) StalledIDs(ctx context.Context) ([]string, error) {
	return s.selectIDs(ctx, `SELECT voucher_id FROM voucherd.stalled`)
}

func (s *Store) selectIDs(ctx context.Context, query string) ([]string, error) {
	return emptyIfUnmigrated(ctx, s, func() ([]string, error) {
		return selectAll(ctx, s.db, func(id *string) string { return *id }, query)
	})
}
