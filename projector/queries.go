package projector

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// selectAll runs a query and converts its rows.
func selectAll[Row, T any](ctx context.Context, db sqlx.QueryerContext, convert func(*Row) T, query string, args ...any) ([]T, error) {
	var rows []Row
	if err := sqlx.SelectContext(ctx, db, &rows, query, args...); err != nil {
		return nil, err
	}
	values := make([]T, len(rows))
	for i := range rows {
		values[i] = convert(&rows[i])
	}
	return values, nil
}

// conditions builds a WHERE clause from the filters that are set, so that each combination gets
// a plan of its own.
type conditions struct {
	clauses []string
	args    []any
}

func (c *conditions) add(clause string, args ...any) {
	c.clauses, c.args = append(c.clauses, clause), append(c.args, args...)
}

func where[T comparable](c *conditions, clause string, value T) {
	if unset := *new(T); value != unset {
		c.add(clause, value)
	}
}

func (c *conditions) where() string {
	return " WHERE " + strings.Join(append(c.clauses, "true"), " AND ")
}

// query has a question mark for each of its arguments.
func (c *conditions) query(selectFrom, order string, limit int) (string, []any) {
	text := selectFrom + c.where() + " ORDER BY " + order + " LIMIT ?"
	return text, append(c.args, limit)
}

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
