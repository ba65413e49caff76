package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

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
