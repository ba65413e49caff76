package projector

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"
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
	c.clauses = append(c.clauses, clause)
	c.args = append(c.args, args...)
}

// where adds the clause unless its value is zero.
func where[T comparable](c *conditions, clause string, value T) {
	if unset := *new(T); value != unset {
		c.add(clause, value)
	}
}

func (c *conditions) where() string {
	return " WHERE " + strings.Join(append(c.clauses, "true"), " AND ")
}

// query returns SQL with a question mark for each argument, which the caller must rebind.
func (c *conditions) query(selectFrom, order string, limit int) (string, []any) {
	text := selectFrom + c.where() + " ORDER BY " + order + " LIMIT ?"
	return text, append(c.args, limit)
}
