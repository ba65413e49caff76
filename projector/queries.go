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

func where[T comparable](c *conditions, clause string, value T) {
	if unset := *new(T); value != unset {
		c.clauses = append(c.clauses, clause)
		c.args = append(c.args, value)
	}
}

func (c *conditions) query(selectFrom, order string, limit int) (string, []any) {
	text := selectFrom + " WHERE " + strings.Join(append(c.clauses, "true"), " AND ") + " ORDER BY " + order + " LIMIT ?"
	return sqlx.Rebind(sqlx.DOLLAR, text), append(c.args, limit)
}

// Vouchers returns one page of vouchers.
func (s *Store) Vouchers(ctx context.Context, q domain.VoucherQuery) ([]domain.Voucher, error) {
	var c conditions
	where(&c, "shop_id = ?", q.ShopID)
	where(&c, "id > ?", q.After)
	query, args := c.query("SELECT "+voucherSelectList+" FROM voucherd.vouchers", "id", q.Limit)
	return selectVouchers(ctx, s.reads, query, args...)
}

// Orders returns one page of orders.
func (s *Store) Orders(ctx context.Context, q domain.OrderQuery) ([]domain.Order, error) {
	query, args := orderSearch(q)
	return selectAll(ctx, s.reads, (*orderRow).order, query, args...)
}

func orderSearch(q domain.OrderQuery) (query string, args []any) {
	var c conditions
	where(&c, "voucher_id = ?", q.VoucherID)
	where(&c, "user_id = ?", q.UserID)
	where(&c, "status = ?", string(q.Status))
	where(&c, "id < ?", int64(q.Before))
	return c.query("SELECT "+orderSelectList+" FROM voucherd.orders", "id DESC", q.Limit)
}

// Order returns nil for an order that the read model lacks.
func (s *Store) Order(ctx context.Context, id domain.ID) (*domain.Order, error) {
	orders, err := selectAll(ctx, s.reads, (*orderRow).order, "SELECT "+orderSelectList+" FROM voucherd.orders WHERE id = $1", int64(id))
	if len(orders) == 0 {
		return nil, err
	}
	return &orders[0], nil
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
