package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

type markRow struct {
	ID        string `db:"id"`
	Version   int64  `db:"version"`
	CommandID int64  `db:"command_id"`
}

func (r *markRow) mark() domain.Mark {
	return domain.Mark{Version: r.Version, CommandID: domain.ID(r.CommandID)}
}

// Mark returns the last event applied to a voucher, or the zero Mark if there is none.
func (s *Store) Mark(ctx context.Context, voucherID string) (domain.Mark, error) {
	marks, err := emptyIfUnmigrated(ctx, s, func() ([]domain.Mark, error) {
		return selectAll(ctx, s.db, (*markRow).mark, `SELECT id, version, command_id FROM voucherd.vouchers WHERE id = $1`, voucherID)
	})
	if len(marks) > 0 {
		return marks[0], nil
	}
	return domain.Mark{}, err
}

// Marks returns the last event that the read model has of each voucher. A database without tables has none.
func (s *Store) Marks(ctx context.Context) (map[string]domain.Mark, error) {
	marks, err := readMarks(ctx, s.db, liveSchema, "true")
	if isUnmigrated(err) {
		return marks, nil
	}
	return marks, err
}

func readMarks(ctx context.Context, db sqlx.QueryerContext, schema, condition string) (map[string]domain.Mark, error) {
	var rows []markRow
	err := sqlx.SelectContext(ctx, db, &rows, "SELECT id, version, command_id FROM "+schema+".vouchers WHERE "+condition)
	marks := make(map[string]domain.Mark, len(rows))
	for i := range rows {
		marks[rows[i].ID] = rows[i].mark()
	}
	return marks, err
}
