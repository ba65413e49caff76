package projector

import (
	"context"

	"github.com/lib/pq"

	"voucherd/domain"
)

// Due lists the orders on which a step falls due, for voucherd's scheduler. Each list begins behind
// the order after, and leaves out the given vouchers and the stalled ones, whose rows would stay due.
type Due struct{ Store *Store }

const notSetAside = "NOT IN (SELECT voucher_id FROM voucherd.stalled UNION ALL SELECT unnest($1::text[]))"

// PastValidFor lists the paid orders whose valid_for has run out, by its end and their id.
func (d Due) PastValidFor(ctx context.Context, except []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, d.Store.db, (*orderRow).order, "SELECT "+orderSelectList+` FROM voucherd.orders
		WHERE status = 'paid' AND valid_until <= $2 AND (valid_until, id) > ($3, $4) AND voucher_id `+notSetAside+`
		ORDER BY valid_until, id LIMIT $5`, pq.StringArray(except), now.UTC(), after.UseBy.UTC(), int64(after.ID), limit)
}

// PastUseBy lists the paid orders of the vouchers whose use_by has come.
func (d Due) PastUseBy(ctx context.Context, except []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, d.Store.db, (*orderName).order, ordersOfVouchers("use_by <= $5 AND paid > 0", domain.Paid),
		pq.StringArray(except), after.VoucherID, int64(after.ID), limit, now.UTC())
}

// Voided lists the unpaid orders of voided sales.
func (d Due) Voided(ctx context.Context, except []string, _ domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, d.Store.db, (*orderName).order, ordersOfVouchers("voided_by <> '' AND unpaid > 0", domain.Unpaid),
		pq.StringArray(except), after.VoucherID, int64(after.ID), limit)
}

// ordersOfVouchers is SQL for $4 orders in a status, of the vouchers that meet a condition, by voucher
// and id from behind $2 and $3 on. One voucher more is taken, since the first may have none left.
func ordersOfVouchers(condition string, status domain.Status) string {
	return `WITH due AS MATERIALIZED (SELECT id FROM voucherd.vouchers WHERE ` + condition + `)
		SELECT o.voucher_id, o.id
		FROM (SELECT id FROM due WHERE id >= $2 AND id ` + notSetAside + ` ORDER BY id LIMIT $4::int + 1) AS v,
			LATERAL (SELECT voucher_id, id FROM voucherd.orders
				WHERE voucher_id = v.id AND status = '` + string(status) + `' AND id > CASE v.id WHEN $2 THEN $3::bigint ELSE 0 END
				ORDER BY id LIMIT $4::int) AS o
		ORDER BY v.id, o.id LIMIT $4::int`
}
