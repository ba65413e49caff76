package projector

import (
	"context"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/domain"
)

// EntryCounts counts the rows of a voucher's entries.
type EntryCounts struct {
	All     int64 `db:"total"`
	Waiting int64 `db:"waiting"`
	InDraw  int64 `db:"in_draw"`
}

// EntryRow is one ticket as the read model has it: without its place and its commands' ids.
type EntryRow struct {
	domain.Entry
	UpdatedAt domain.Time
}

// countEntries finds none in a database that has not been migrated. Like readSales, it needs no lock of its own.
func countEntries(ctx context.Context, tx *sqlx.Tx, ids []string, snapshots map[string]*Snapshot) error {
	if has, err := hasTable(ctx, tx, "entries"); err != nil || !has {
		return err
	}
	var counts []struct {
		VoucherID string `db:"voucher_id"`
		EntryCounts
	}
	err := tx.SelectContext(ctx, &counts, `SELECT voucher_id, count(*) AS total, count(*) FILTER (WHERE status = 'waiting') AS waiting,
		count(*) FILTER (WHERE in_draw) AS in_draw FROM voucherd.entries WHERE voucher_id = ANY($1) GROUP BY voucher_id`, pq.StringArray(ids))
	for _, row := range counts {
		snapshots[row.VoucherID].EntryCounts = row.EntryCounts
	}
	return err
}

// readEntries needs countEntries to have run: a count of zero also covers a database without the table.
func (s *Snapshot) readEntries(ctx context.Context, tx *sqlx.Tx, voucherID string) (err error) {
	if s.EntryCounts.All == 0 {
		return nil
	}
	type timedRow struct {
		entryRow
		UpdatedAt timestamp `db:"updated_at"`
	}
	s.Entries, err = selectAll(ctx, tx, func(row *timedRow) EntryRow { return EntryRow{row.entry(), domain.Time(row.UpdatedAt)} },
		"SELECT "+entrySelectList+", updated_at FROM voucherd.entries WHERE voucher_id = $1", voucherID)
	return err
}
