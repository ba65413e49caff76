package projector

import (
	"context"

	"github.com/lib/pq"

	"voucherd/domain"
)

// Due lists what falls due, for voucherd's scheduler. Lists of orders are paged: pass the last order of one
// page as after to get the next. A method with the parameter except leaves out those vouchers, and the
// stalled ones, whose rows would stay due forever.
type Due struct{ Store *Store }

// notExcluded is SQL that follows a voucher's id. $1 is the parameter except.
const notExcluded = "NOT IN (SELECT voucher_id FROM voucherd.stalled UNION ALL SELECT unnest($1::text[]))"

// PastValidFor lists the paid orders whose valid_for has run out, sorted by that time and by id.
func (d Due) PastValidFor(ctx context.Context, except []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, d.Store.db, (*orderRow).order, "SELECT "+orderSelectList+` FROM voucherd.orders
		WHERE status = 'paid' AND valid_until <= $2 AND (valid_until, id) > ($3, $4) AND voucher_id `+notExcluded+`
		ORDER BY valid_until, id LIMIT $5`, pq.StringArray(except), now.UTC(), after.UseBy.UTC(), int64(after.ID), limit)
}

// PastUseBy lists the paid orders of the vouchers whose use_by has come.
func (d Due) PastUseBy(ctx context.Context, except []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, d.Store.db, (*orderKey).order, ordersOfVouchers("use_by <= $5 AND paid > 0", domain.Paid),
		pq.StringArray(except), after.VoucherID, int64(after.ID), limit, now.UTC())
}

// Voided lists the unpaid orders of voided sales.
func (d Due) Voided(ctx context.Context, except []string, _ domain.Time, after domain.Order, limit int) ([]domain.Order, error) {
	return selectAll(ctx, d.Store.db, (*orderKey).order, ordersOfVouchers("voided_by <> '' AND unpaid > 0", domain.Unpaid),
		pq.StringArray(except), after.VoucherID, int64(after.ID), limit)
}

// Lists returns the vouchers on sale in which units are free and somebody waits for them.
func (d Due) Lists(ctx context.Context, except []string, now domain.Time) ([]domain.Voucher, error) {
	return selectVouchers(ctx, d.Store.db, "SELECT "+voucherSelectList+` FROM voucherd.vouchers
		WHERE waiting > 0 AND remaining > 0 AND (draw_at IS NULL OR draw_randomness <> '') AND NOT paused AND visibility <> 'hidden'
			AND coalesce(begins_at <= $2, true) AND coalesce(least(ends_at, use_by) > $2, true) AND id `+notExcluded,
		pq.StringArray(except), now.UTC())
}

// Draws returns the vouchers whose draw_at has come and whose draw has not been held. It also returns drawn
// ones in which buyers wait, if units are free or they have changed in the last ten minutes. Their list may
// still need ranking in the gate, which Postgres cannot see.
func (d Due) Draws(ctx context.Context, now domain.Time) ([]domain.Voucher, error) {
	return selectVouchers(ctx, d.Store.db, "SELECT "+voucherSelectList+` FROM voucherd.vouchers
		WHERE draw_at <= $1 AND draw_randomness = ''
			OR waiting > 0 AND draw_randomness <> '' AND coalesce(least(ends_at, use_by) > $1, true)
				AND (remaining > 0 OR updated_at > $1::timestamptz - interval '10 minutes')`, now.UTC())
}

// ordersOfVouchers is SQL for one page of the orders in a status, of the vouchers that meet a condition.
// The page has up to $4 orders, sorted by voucher and id, and begins after the order $3 of the voucher $2.
// It reads one voucher more than $4, since $2 may have no orders left.
func ordersOfVouchers(condition string, status domain.Status) string {
	return `WITH due AS MATERIALIZED (SELECT id FROM voucherd.vouchers WHERE ` + condition + `)
		SELECT o.voucher_id, o.id
		FROM (SELECT id FROM due WHERE id >= $2 AND id ` + notExcluded + ` ORDER BY id LIMIT $4::int + 1) AS v,
			LATERAL (SELECT voucher_id, id FROM voucherd.orders
				WHERE voucher_id = v.id AND status = '` + string(status) + `' AND id > CASE v.id WHEN $2 THEN $3::bigint ELSE 0 END
				ORDER BY id LIMIT $4::int) AS o
		ORDER BY v.id, o.id LIMIT $4::int`
}
