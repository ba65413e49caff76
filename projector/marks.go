package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

func readMarks(ctx context.Context, db sqlx.QueryerContext, schema, condition string) (map[string]domain.Mark, error) {
	var rows []markRow
	err := sqlx.SelectContext(ctx, db, &rows, "SELECT id, version, command_id FROM "+schema+".vouchers WHERE "+condition)
	marks := make(map[string]domain.Mark, len(rows))
	for i := range rows {
		marks[rows[i].ID] = rows[i].mark()
	}
	return marks, err
}
