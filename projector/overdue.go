package projector

import (
	"context"

	"github.com/lib/pq"

	"voucherd/domain"
)

// Overdue lists unpaid orders whose pay_by is not after now, sorted by pay_by and id, and starting
// behind the order after. It leaves out stalled vouchers, whose rows would stay unpaid.
func (s *Store) Overdue(ctx context.Context, now domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return s.OverdueExcept(ctx, nil, now, after, limit)
}

// OverdueExcept is Overdue without the orders of some vouchers.
func (s *Store) OverdueExcept(ctx context.Context, voucherIDs []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, s.db, (*orderRow).order, "SELECT "+orderSelectList+` FROM voucherd.orders
		WHERE status = 'unpaid' AND pay_by <= $1 AND (pay_by, id) > ($2, $3)
			AND voucher_id NOT IN (SELECT voucher_id FROM voucherd.stalled UNION ALL SELECT unnest($4::text[]))
		ORDER BY pay_by, id LIMIT $5`, now.UTC(), after.PayBy.UTC(), int64(after.ID), pq.StringArray(voucherIDs), limit)
}

// CountOverdue counts, up to a limit, the unpaid orders of all vouchers whose pay_by is not after now.
func (s *Store) CountOverdue(ctx context.Context, now domain.Time, limit int) (count int, err error) {
	err = s.db.GetContext(ctx, &count, `SELECT count(*) FROM (
		SELECT FROM voucherd.orders WHERE status = 'unpaid' AND pay_by <= $1 ORDER BY pay_by LIMIT $2) overdue`, now.UTC(), limit)
	return count, err
}
