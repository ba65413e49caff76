package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// voucherColumns is the table vouchers, but for created_at. A new term needs a line here, and a migration.
func voucherColumns(v *domain.Voucher) columns {
	return columns{
		plainColumn("id", &v.ID),

		plainColumn("kind", &v.Kind),
		plainColumn("shop_id", &v.ShopID),
		plainColumn("title", &v.Title),
		plainColumn("subtitle", &v.Subtitle),
		plainColumn("rules", &v.Rules),
		plainColumn("pay_value", &v.PayValue),
		plainColumn("actual_value", &v.ActualValue),
		plainColumn("currency", &v.Currency),
		countColumn("stock", &v.Stock),
		countColumn("per_user_limit", &v.PerUserLimit),
		timeColumn("begins_at", &v.BeginsAt),
		timeColumn("ends_at", &v.EndsAt),
		durationColumn("pay_within", &v.PayWithin),
		plainColumn("paused", &v.Paused),
		jsonColumn("metadata", &v.Metadata),
		plainColumn("visibility", &v.Visibility),
		plainColumn("codes", &v.Codes),
		plainColumn("payment", &v.Payment),
		timeColumn("use_from", &v.UseFrom),
		timeColumn("use_by", &v.UseBy),
		durationColumn("valid_for", &v.ValidFor),
		plainColumn("voided_by", &v.VoidedBy),
		plainColumn("buyer_group", &v.Group),
		plainColumn("waitlist", &v.Waitlist),
		timeColumn("draw_at", &v.DrawAt),
		plainColumn("beacon_chain", &v.Beacon.Chain),
		plainColumn("beacon_key", &v.Beacon.PublicKey),
		plainColumn("beacon_genesis", &v.Beacon.Genesis),
		plainColumn("beacon_period", &v.Beacon.Period),
		plainColumn("terms_version", &v.TermsVersion),

		timeColumn("draw_closed_at", &v.Draw.ClosedAt),
		plainColumn("draw_entries", &v.Draw.Tickets),
		plainColumn("draw_digest", &v.Draw.Digest),
		plainColumn("draw_randomness", &v.Draw.Randomness),
		plainColumn("draw_round", &v.Draw.Round),
		plainColumn("draw_signature", &v.Draw.Signature),

		// An order or an entry changes these, so writeTallies names them too.
		countColumn("remaining", &v.Remaining),
		plainColumn("unpaid", &v.Unpaid),
		plainColumn("paid", &v.Paid),
		plainColumn("redeemed", &v.Redeemed),
		plainColumn("lapsed", &v.Lapsed),
		plainColumn("orders", &v.Orders),
		plainColumn("waiting", &v.Waiting),
		plainColumn("entries_made", &v.EntriesMade),
		plainColumn("version", &v.Version),
		plainColumn("command_id", &v.CommandID),
		timeColumn("updated_at", &v.At),
	}
}

var (
	voucherSelectList = voucherColumns(new(domain.Voucher)).selectList()
	voucherUpsert     = voucherColumns(new(domain.Voucher)).upsert("id")
)

// selectVouchers runs a query that selects voucherSelectList.
func selectVouchers(ctx context.Context, db sqlx.QueryerContext, query string, args ...any) ([]domain.Voucher, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var voucher domain.Voucher
	fields := voucherColumns(&voucher).fields()
	vouchers := []domain.Voucher{}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		vouchers = append(vouchers, voucher)
	}
	return vouchers, rows.Err()
}

func writeVoucher(ctx context.Context, tx *sqlx.Tx, schema string, voucher *domain.Voucher) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO "+schema+".vouchers "+voucherUpsert, voucherColumns(voucher).fields()...)
	return err
}

// writeTallies updates, in one statement, the vouchers whose terms and draw have not changed.
func writeTallies(ctx context.Context, tx *sqlx.Tx, schema string, vouchers []*domain.Voucher) error {
	if len(vouchers) == 0 {
		return nil
	}
	type voucher = *domain.Voucher
	_, err := tx.ExecContext(ctx, "UPDATE "+schema+`.vouchers AS v SET
			remaining = t.remaining, unpaid = t.unpaid, paid = t.paid, redeemed = t.redeemed, lapsed = t.lapsed, orders = t.orders,
			version = t.version, command_id = t.command_id, updated_at = t.updated_at, waiting = t.waiting, entries_made = t.entries_made
		FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[],
			$8::bigint[], $9::bigint[], $10::timestamptz[], $11::bigint[], $12::bigint[])
			AS t(id, remaining, unpaid, paid, redeemed, lapsed, orders, version, command_id, updated_at, waiting, entries_made)
		WHERE v.id = t.id`,
		arrayOf(vouchers, func(v voucher) string { return v.ID }),
		arrayOf(vouchers, func(v voucher) count { return count(v.Remaining) }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Unpaid }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Paid }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Redeemed }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Lapsed }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Orders }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Version }),
		arrayOf(vouchers, func(v voucher) int64 { return int64(v.CommandID) }),
		arrayOf(vouchers, func(v voucher) timestamp { return timestamp(v.At) }),
		arrayOf(vouchers, func(v voucher) int64 { return v.Waiting }),
		arrayOf(vouchers, func(v voucher) int64 { return v.EntriesMade }))
	return err
}
