package projector

import (
	"context"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/internal/sales"
)

// salesColumns is the table sales, in the order in which addSales sends the values.
var salesColumns = []string{"voucher_id", "minute", "shop_id", "amount", "currency", "ordered", "paid", "refunded", "redeemed", "undone"}

var salesSelectList = strings.Join(salesColumns, ", ")

type salesRow struct {
	VoucherID string    `db:"voucher_id"`
	Minute    timestamp `db:"minute"`
	ShopID    string    `db:"shop_id"`
	Amount    int64     `db:"amount"`
	Currency  string    `db:"currency"`
	// The columns of the counts have the names of its fields.
	sales.Counts
}

func (r *salesRow) minute() sales.Minute {
	return sales.Minute{Start: domain.Time(r.Minute), Price: domain.Price{ShopID: r.ShopID, Amount: r.Amount, Currency: r.Currency}, Counts: r.Counts}
}

// minuteText is for a parameter. A timestamp would take the first minute of 1970 for "not set".
func (r *salesRow) minuteText() string { return domain.Time(r.Minute).UTC().Format(time.RFC3339) }

// writeSales stores what a batch adds to its vouchers' minutes, and takes away from them.
func writeSales(ctx context.Context, tx *sqlx.Tx, schema string, changes []*voucherChange) error {
	var created []*voucherChange
	var rows, lowered []*salesRow
	for _, change := range changes {
		if change.createdAt != 0 {
			created = append(created, change)
		}
		price := change.voucher.Price()
		for minute, counts := range change.sales {
			row := &salesRow{
				VoucherID: change.voucher.ID, Minute: timestamp(minute),
				ShopID: price.ShopID, Amount: price.Amount, Currency: price.Currency, Counts: counts,
			}
			rows = append(rows, row)
			if change.hasRestatement {
				lowered = append(lowered, row)
			}
		}
	}
	if err := deleteLeftoverSales(ctx, tx, schema, created); err != nil {
		return err
	}
	if err := addSales(ctx, tx, schema, rows); err != nil {
		return err
	}
	return deleteEmptySales(ctx, tx, schema, lowered)
}

// deleteLeftoverSales keeps a voucher from counting twice after somebody has emptied the other tables
// to have them projected again.
func deleteLeftoverSales(ctx context.Context, tx *sqlx.Tx, schema string, created []*voucherChange) error {
	if len(created) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM "+schema+".sales WHERE voucher_id = ANY($1)",
		arrayOf(created, func(change *voucherChange) string { return change.voucher.ID }))
	return err
}

func addSales(ctx context.Context, tx *sqlx.Tx, schema string, rows []*salesRow) error {
	if len(rows) == 0 {
		return nil
	}
	type row = *salesRow
	_, err := tx.ExecContext(ctx, "INSERT INTO "+schema+".sales AS s ("+salesSelectList+`)
		SELECT * FROM unnest($1::text[], $2::timestamptz[], $3::text[], $4::bigint[], $5::text[],
			$6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[])
		ON CONFLICT (voucher_id, minute) DO UPDATE SET
			ordered = s.ordered + excluded.ordered, paid = s.paid + excluded.paid, refunded = s.refunded + excluded.refunded,
			redeemed = s.redeemed + excluded.redeemed, undone = s.undone + excluded.undone`,
		arrayOf(rows, func(r row) string { return r.VoucherID }),
		arrayOf(rows, row.minuteText),
		arrayOf(rows, func(r row) string { return r.ShopID }),
		arrayOf(rows, func(r row) int64 { return r.Amount }),
		arrayOf(rows, func(r row) string { return r.Currency }),
		arrayOf(rows, func(r row) int64 { return r.Ordered }),
		arrayOf(rows, func(r row) int64 { return r.Paid }),
		arrayOf(rows, func(r row) int64 { return r.Refunded }),
		arrayOf(rows, func(r row) int64 { return r.Redeemed }),
		arrayOf(rows, func(r row) int64 { return r.Undone }))
	return err
}

// deleteEmptySales removes those of the rows from which a restatement has taken the last step. Had both
// been in one batch, the row would never have been written.
func deleteEmptySales(ctx context.Context, tx *sqlx.Tx, schema string, rows []*salesRow) error {
	if len(rows) == 0 {
		return nil
	}
	type row = *salesRow
	if err := execAll(ctx, tx, joinByIndex); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM "+schema+`.sales AS s USING unnest($1::text[], $2::timestamptz[]) AS m(voucher_id, minute)
		WHERE s.voucher_id = m.voucher_id AND s.minute = m.minute AND (ordered, paid, refunded, redeemed, undone) = (0, 0, 0, 0, 0)`,
		arrayOf(rows, func(r row) string { return r.VoucherID }),
		arrayOf(rows, row.minuteText))
	return err
}

// repriceSales copies a voucher's terms into the rows of its minutes again.
func repriceSales(ctx context.Context, tx *sqlx.Tx, schema string, voucher *domain.Voucher) error {
	_, err := tx.ExecContext(ctx, "UPDATE "+schema+".sales SET shop_id = $2, amount = $3, currency = $4 WHERE voucher_id = $1",
		voucher.ID, voucher.ShopID, voucher.PayValue, voucher.Currency)
	return err
}
