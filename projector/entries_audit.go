package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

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

// readEntries finds none in a database that has not been migrated. Like readSales, it needs no lock of its own.
func (s *Snapshot) readEntries(ctx context.Context, tx *sqlx.Tx, voucherID string, withRows bool) error {
	if has, err := hasTable(ctx, tx, "entries"); err != nil || !has {
		return err
	}
	err := tx.GetContext(ctx, &s.EntryCounts, `SELECT count(*) AS total, count(*) FILTER (WHERE status = 'waiting') AS waiting,
		count(*) FILTER (WHERE in_draw) AS in_draw FROM voucherd.entries WHERE voucher_id = $1`, voucherID)
	if err != nil || !withRows {
		return err
	}
	type timedRow struct {
		entryRow
		UpdatedAt timestamp `db:"updated_at"`
	}
	s.Entries, err = selectAll(ctx, tx, func(row *timedRow) EntryRow { return EntryRow{row.entry(), domain.Time(row.UpdatedAt)} },
		"SELECT "+entrySelectList+", updated_at FROM voucherd.entries WHERE voucher_id = $1", voucherID)
	return err
}
