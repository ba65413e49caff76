package projector

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/domain"
)

// write stores a batch's changes, in a number of statements that does not grow with its orders.
func write(ctx context.Context, tx *sqlx.Tx, schema string, changes []*voucherChange) error {
	var placed, moved []*orderChange
	var counted []*domain.Voucher
	for _, change := range changes {
		placed, moved = append(placed, change.placed...), append(moved, change.moved...)
		if change.termsChanged {
			if err := writeVoucher(ctx, tx, schema, &change.voucher); err != nil {
				return err
			}
		} else if change.applied {
			counted = append(counted, &change.voucher)
		}
	}
	if err := writeTallies(ctx, tx, schema, counted); err != nil {
		return err
	}
	if err := copyOrders(ctx, tx, schema, placed); err != nil {
		return err
	}
	return moveOrders(ctx, tx, schema, moved)
}

func writeVoucher(ctx context.Context, tx *sqlx.Tx, schema string, voucher *domain.Voucher) error {
	_, err := tx.NamedExecContext(ctx, "INSERT INTO "+schema+`.vouchers (
			id, kind, shop_id, title, subtitle, rules, pay_value, actual_value, currency, stock, per_user_limit,
			begins_at, ends_at, pay_within, paused,
			remaining, unpaid, paid, redeemed, orders, terms_version, version, command_id, updated_at
		) VALUES (
			:id, :kind, :shop_id, :title, :subtitle, :rules, :pay_value, :actual_value, :currency, :stock, :per_user_limit,
			:begins_at, :ends_at, nullif(CAST(:pay_within AS bigint), 0) * interval '1 microsecond', :paused,
			:remaining, :unpaid, :paid, :redeemed, :orders, :terms_version, :version, :command_id, :updated_at
		) ON CONFLICT (id) DO UPDATE SET
			kind = excluded.kind, shop_id = excluded.shop_id, title = excluded.title, subtitle = excluded.subtitle,
			rules = excluded.rules, pay_value = excluded.pay_value, actual_value = excluded.actual_value,
			currency = excluded.currency, stock = excluded.stock, per_user_limit = excluded.per_user_limit,
			begins_at = excluded.begins_at, ends_at = excluded.ends_at, pay_within = excluded.pay_within,
			paused = excluded.paused, remaining = excluded.remaining, unpaid = excluded.unpaid, paid = excluded.paid,
			redeemed = excluded.redeemed, orders = excluded.orders, terms_version = excluded.terms_version,
			version = excluded.version, command_id = excluded.command_id, updated_at = excluded.updated_at`,
		rowOfVoucher(voucher))
	return err
}

// column makes an array parameter of one field of each item, for unnest.
func column[Item, Field any](items []Item, field func(Item) Field) driver.Valuer {
	values := make([]Field, len(items))
	for i, item := range items {
		values[i] = field(item)
	}
	return pq.Array(values)
}

func writeTallies(ctx context.Context, tx *sqlx.Tx, schema string, vouchers []*domain.Voucher) error {
	if len(vouchers) == 0 {
		return nil
	}
	type voucher = *domain.Voucher
	_, err := tx.ExecContext(ctx, "UPDATE "+schema+`.vouchers AS v SET
			remaining = t.remaining, unpaid = t.unpaid, paid = t.paid, redeemed = t.redeemed, orders = t.orders,
			version = t.version, command_id = t.command_id, updated_at = t.updated_at
		FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[],
			$8::bigint[], $9::timestamptz[]) AS t(id, remaining, unpaid, paid, redeemed, orders, version, command_id, updated_at)
		WHERE v.id = t.id`,
		column(vouchers, func(v voucher) string { return v.ID }),
		column(vouchers, func(v voucher) count { return count(v.Remaining) }),
		column(vouchers, func(v voucher) int64 { return v.Unpaid }),
		column(vouchers, func(v voucher) int64 { return v.Paid }),
		column(vouchers, func(v voucher) int64 { return v.Redeemed }),
		column(vouchers, func(v voucher) int64 { return v.Orders }),
		column(vouchers, func(v voucher) int64 { return v.Version }),
		column(vouchers, func(v voucher) int64 { return int64(v.CommandID) }),
		column(vouchers, func(v voucher) timestamp { return timestamp(v.At) }))
	return err
}

func copyOrders(ctx context.Context, tx *sqlx.Tx, schema string, orders []*orderChange) (err error) {
	if len(orders) == 0 {
		return nil
	}
	statement, err := tx.PrepareContext(ctx, "COPY "+schema+`.orders (id, voucher_id, user_id, status, version, created_at, pay_by,
		paid_at, cancelled_at, expired_at, redeemed_at, refunded_at, payment_reference, closing_reference) FROM STDIN`)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statement.Close()) }()
	var created, payBy lastTimestamp
	// The rows are only buffered, and watching a context for each would cost more than the row.
	buffering := context.WithoutCancel(ctx)
	for _, o := range orders {
		_, err := statement.ExecContext(buffering, int64(o.ID), o.VoucherID, o.UserID, string(o.Status), o.Version,
			created.value(o.CreatedAt), payBy.value(o.PayBy), timeOrNull(o.Payment.At),
			timeOrNull(o.ClosedAt(domain.Cancelled)), timeOrNull(o.ClosedAt(domain.Expired)),
			timeOrNull(o.ClosedAt(domain.Redeemed)), timeOrNull(o.ClosedAt(domain.Refunded)),
			textOrNull(o.Payment.Reference), textOrNull(o.Closing.Reference))
		if err != nil {
			return err
		}
	}
	_, err = statement.ExecContext(ctx)
	return err
}

// lastTimestamp formats a time once for all the orders of a chunk, which share it.
type lastTimestamp struct {
	time domain.Time
	text driver.Value
}

func (l *lastTimestamp) value(t domain.Time) driver.Value {
	if t != l.time {
		l.time, l.text = t, timeOrNull(t)
	}
	return l.text
}

func timeOrNull(t domain.Time) driver.Value { return textOrNull(t.String()) }

func textOrNull(text string) driver.Value {
	if text == "" {
		return nil
	}
	return text
}

func moveOrders(ctx context.Context, tx *sqlx.Tx, schema string, orders []*orderChange) error {
	if len(orders) == 0 {
		return nil
	}
	type order = *orderChange
	// Statistics lag behind a burst, so the planner would scan a table that it takes for small.
	if err := execAll(ctx, tx, "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"); err != nil {
		return err
	}
	result, err := tx.ExecContext(ctx, "UPDATE "+schema+`.orders AS o SET
			status = m.status, version = m.version,
			paid_at = coalesce(m.paid_at, o.paid_at),
			cancelled_at = CASE m.status WHEN 'cancelled' THEN m.closed_at END,
			expired_at = CASE m.status WHEN 'expired' THEN m.closed_at END,
			redeemed_at = CASE m.status WHEN 'redeemed' THEN m.closed_at END,
			refunded_at = CASE m.status WHEN 'refunded' THEN m.closed_at END,
			payment_reference = coalesce(nullif(m.payment_reference, ''), o.payment_reference),
			closing_reference = nullif(m.closing_reference, '')
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::timestamptz[],
			$8::timestamptz[], $9::text[], $10::text[])
			AS m(voucher_id, id, user_id, was, status, version, paid_at, closed_at, payment_reference, closing_reference)
		WHERE o.voucher_id = m.voucher_id AND o.id = m.id AND (o.user_id, o.status) IS NOT DISTINCT FROM (m.user_id, m.was)`,
		column(orders, func(o order) string { return o.VoucherID }),
		column(orders, func(o order) int64 { return int64(o.ID) }),
		column(orders, func(o order) string { return o.UserID }),
		column(orders, func(o order) string { return string(o.was) }),
		column(orders, func(o order) string { return string(o.Status) }),
		column(orders, func(o order) int64 { return o.Version }),
		column(orders, func(o order) timestamp { return timestamp(o.Payment.At) }),
		column(orders, func(o order) timestamp { return timestamp(o.Closing.At) }),
		column(orders, func(o order) string { return o.Payment.Reference }),
		column(orders, func(o order) string { return o.Closing.Reference }))
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed != int64(len(orders)) {
		return errors.Join(errRowsDiffer, err)
	}
	return nil
}
