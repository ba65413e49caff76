package projector

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// joinByIndex makes the planner use indexes for the rest of the transaction. Statistics lag behind a
// burst, so it would otherwise scan a large table that it believes to be small.
const joinByIndex = "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"

// closingStatuses each have a column STATUS_at, which holds [domain.Order.Closing]'s time while the
// order has that status. A new one needs a migration. lapsed_at is apart, since it outlasts its status.
var closingStatuses = slices.DeleteFunc(domain.Statuses(), func(s domain.Status) bool {
	return s == domain.Unpaid || s == domain.Paid || s == domain.Lapsed
})

// forEachClosing repeats some SQL with each closing status in the place of STATUS.
func forEachClosing(template string) []string {
	parts := make([]string, len(closingStatuses))
	for i, status := range closingStatuses {
		parts[i] = strings.ReplaceAll(template, "STATUS", string(status))
	}
	return parts
}

var (
	// orderColumns is the table orders, in the order in which copyOrders sends the values.
	orderColumns = slices.Concat([]string{
		"id", "voucher_id", "user_id", "status", "version", "created_at", "pay_by", "paid_at", "payment_reference", "closing_reference",
		"shop_id", "amount", "currency", "updated_at", "code", "valid_until", "lapsed_at", "redeemed_by", "undos",
	}, forEachClosing("STATUS_at"))

	closingTimes = strings.Join(forEachClosing("STATUS_at"), ", ")

	// orderSelectList is SQL whose result scans into an orderRow.
	orderSelectList = `id, voucher_id, user_id, status, version, created_at, pay_by, paid_at, coalesce(` + closingTimes + `, lapsed_at) AS closed_at,
		coalesce(payment_reference, '') AS payment_reference, coalesce(closing_reference, '') AS closing_reference,
		shop_id, amount, currency, coalesce(code, '') AS code, valid_until, lapsed_at, coalesce(redeemed_by, '') AS redeemed_by,
		coalesce(undos::text, '') AS undos`

	// hasStrayTime is SQL that says whether a row has the time of a closing step that it has not taken.
	hasStrayTime = "num_nonnulls(" + closingTimes + ") <> num_nonnulls(CASE status " +
		strings.Join(forEachClosing("WHEN 'STATUS' THEN STATUS_at"), " ") + " END)"

	setClosingTimes = strings.Join(forEachClosing("STATUS_at = CASE m.status WHEN 'STATUS' THEN m.closed_at END"), ", ")
)

type orderRow struct {
	ID               int64     `db:"id"`
	VoucherID        string    `db:"voucher_id"`
	UserID           string    `db:"user_id"`
	Status           string    `db:"status"`
	Version          int64     `db:"version"`
	CreatedAt        timestamp `db:"created_at"`
	PayBy            timestamp `db:"pay_by"`
	PaidAt           timestamp `db:"paid_at"`
	ClosedAt         timestamp `db:"closed_at"`
	PaymentReference string    `db:"payment_reference"`
	ClosingReference string    `db:"closing_reference"`
	ShopID           string    `db:"shop_id"`
	Amount           int64     `db:"amount"`
	Currency         string    `db:"currency"`
	Code             string    `db:"code"`
	ValidUntil       timestamp `db:"valid_until"`
	LapsedAt         timestamp `db:"lapsed_at"`
	RedeemedBy       string    `db:"redeemed_by"`
	Undos            string    `db:"undos"`
}

// order leaves out the steps' command ids, which only the gate needs. Its UseBy is the row's valid_until:
// the caller must still apply the voucher's use_by.
func (r *orderRow) order() domain.Order {
	return domain.Order{
		ID: domain.ID(r.ID), VoucherID: r.VoucherID, UserID: r.UserID, Status: domain.Status(r.Status), Version: r.Version,
		CreatedAt: domain.Time(r.CreatedAt), PayBy: domain.Time(r.PayBy),
		Payment: domain.Step{At: domain.Time(r.PaidAt), Reference: r.PaymentReference},
		Closing: domain.Step{At: domain.Time(r.ClosedAt), Reference: r.ClosingReference},
		Price:   domain.Price{ShopID: r.ShopID, Amount: r.Amount, Currency: r.Currency},
		Code:    domain.Code(r.Code), RedeemedBy: domain.Actor(r.RedeemedBy), Undos: domain.Undos(r.Undos),
		LapsedAt: domain.Time(r.LapsedAt), UseBy: domain.Time(r.ValidUntil),
	}
}

// orderKey is the primary key of a row.
type orderKey struct {
	ID        int64  `db:"id"`
	VoucherID string `db:"voucher_id"`
}

func (k *orderKey) order() domain.Order {
	return domain.Order{ID: domain.ID(k.ID), VoucherID: k.VoucherID}
}

// copyOrders inserts new rows.
func copyOrders(ctx context.Context, tx *sqlx.Tx, schema string, orders []*orderChange) (err error) {
	if len(orders) == 0 {
		return nil
	}
	statement, err := tx.PrepareContext(ctx, "COPY "+schema+".orders ("+strings.Join(orderColumns, ", ")+") FROM STDIN")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statement.Close()) }()
	var created, payBy, updated lastTimestamp
	// The rows are only buffered, and watching a context for each would cost more than the row.
	buffering := context.WithoutCancel(ctx)
	values := make([]any, 0, len(orderColumns))
	for _, o := range orders {
		values = append(values[:0], int64(o.ID), o.VoucherID, o.UserID, string(o.Status), o.Version,
			created.value(o.CreatedAt), payBy.value(o.PayBy), timeOrNull(o.Payment.At),
			textOrNull(o.Payment.Reference), textOrNull(o.Closing.Reference),
			o.terms.ShopID, o.terms.PayValue, o.terms.Currency, updated.value(o.UpdatedAt()), textOrNull(string(o.Code)),
			timeOrNull(o.terms.ValidUntil(&o.Order)), timeOrNull(o.LapsedAt), textOrNull(string(o.RedeemedBy)),
			textOrNull(string(o.WithoutCommands().Undos)))
		for _, status := range closingStatuses {
			values = append(values, timeOrNull(o.ClosedAt(status)))
		}
		if _, err := statement.ExecContext(buffering, values...); err != nil {
			return err
		}
	}
	_, err = statement.ExecContext(ctx)
	return err
}

// moveOrders updates the rows of earlier batches, or returns errRowsDiffer.
func moveOrders(ctx context.Context, tx *sqlx.Tx, schema string, orders []*orderChange) error {
	if len(orders) == 0 {
		return nil
	}
	type order = *orderChange
	if err := execAll(ctx, tx, joinByIndex); err != nil {
		return err
	}
	result, err := tx.ExecContext(ctx, "UPDATE "+schema+`.orders AS o SET
			status = m.status, version = m.version, `+setClosingTimes+`,
			paid_at = coalesce(m.paid_at, o.paid_at),
			payment_reference = coalesce(nullif(m.payment_reference, ''), o.payment_reference),
			closing_reference = nullif(m.closing_reference, ''), redeemed_by = nullif(m.redeemed_by, ''),
			code = coalesce(nullif(m.code, ''), o.code), valid_until = coalesce(m.valid_until, o.valid_until),
			lapsed_at = coalesce(m.lapsed_at, o.lapsed_at), updated_at = greatest(m.updated_at, o.updated_at)
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::timestamptz[],
			$8::timestamptz[], $9::text[], $10::text[], $11::text[], $12::text[], $13::timestamptz[], $14::timestamptz[], $15::timestamptz[])
			AS m(voucher_id, id, user_id, from_status, status, version, paid_at, closed_at, payment_reference, closing_reference,
				redeemed_by, code, valid_until, lapsed_at, updated_at)
		WHERE o.voucher_id = m.voucher_id AND o.id = m.id AND (o.user_id, o.status) IS NOT DISTINCT FROM (m.user_id, m.from_status)`,
		arrayOf(orders, func(o order) string { return o.VoucherID }),
		arrayOf(orders, func(o order) int64 { return int64(o.ID) }),
		arrayOf(orders, func(o order) string { return o.UserID }),
		arrayOf(orders, func(o order) string { return string(o.fromStatus) }),
		arrayOf(orders, func(o order) string { return string(o.Status) }),
		arrayOf(orders, func(o order) int64 { return o.Version }),
		arrayOf(orders, func(o order) timestamp { return timestamp(o.Payment.At) }),
		arrayOf(orders, func(o order) timestamp { return timestamp(o.Closing.At) }),
		arrayOf(orders, func(o order) string { return o.Payment.Reference }),
		arrayOf(orders, func(o order) string { return o.Closing.Reference }),
		arrayOf(orders, func(o order) string { return string(o.RedeemedBy) }),
		arrayOf(orders, func(o order) string { return string(o.Code) }),
		arrayOf(orders, func(o order) timestamp { return timestamp(o.terms.ValidUntil(&o.Order)) }),
		arrayOf(orders, func(o order) timestamp { return timestamp(o.LapsedAt) }),
		arrayOf(orders, func(o order) timestamp { return timestamp(o.UpdatedAt()) }))
	return checkChanged(result, err, len(orders))
}

// deleteOrders removes the rows of earlier batches that are written anew, or returns errRowsDiffer.
func deleteOrders(ctx context.Context, tx *sqlx.Tx, schema string, orders []*orderChange) error {
	if len(orders) == 0 {
		return nil
	}
	type order = *orderChange
	if err := execAll(ctx, tx, joinByIndex); err != nil {
		return err
	}
	result, err := tx.ExecContext(ctx, "DELETE FROM "+schema+`.orders AS o
		USING unnest($1::text[], $2::bigint[], $3::text[], $4::text[]) AS m(voucher_id, id, user_id, from_status)
		WHERE o.voucher_id = m.voucher_id AND o.id = m.id AND (o.user_id, o.status) IS NOT DISTINCT FROM (m.user_id, m.from_status)`,
		arrayOf(orders, func(o order) string { return o.VoucherID }),
		arrayOf(orders, func(o order) int64 { return int64(o.ID) }),
		arrayOf(orders, func(o order) string { return o.UserID }),
		arrayOf(orders, func(o order) string { return string(o.fromStatus) }))
	return checkChanged(result, err, len(orders))
}

// repriceOrders copies a voucher's terms into the rows of its orders again.
func repriceOrders(ctx context.Context, tx *sqlx.Tx, schema, voucherID string) error {
	_, err := tx.ExecContext(ctx, "UPDATE "+schema+`.orders AS o SET shop_id = v.shop_id, amount = v.pay_value, currency = v.currency,
			valid_until = CASE WHEN o.lapsed_at IS NULL THEN o.paid_at + v.valid_for ELSE o.valid_until END
		FROM `+schema+".vouchers AS v WHERE v.id = $1 AND o.voucher_id = v.id", voucherID)
	return err
}

// checkChanged returns a statement's error, or errRowsDiffer if it has not changed that many rows.
func checkChanged(result sql.Result, err error, rows int) error {
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed != int64(rows) {
		return errors.Join(errRowsDiffer, err)
	}
	return nil
}
