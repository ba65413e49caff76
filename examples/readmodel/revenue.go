package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"time"
)

// voucher is a row of revenue.vouchers.
type voucher struct {
	version          int64
	shopID, currency string
	amount           int64
}

// movement is what a row of the ledger counts.
type movement struct{ payments, refunds int }

var (
	payment = movement{payments: 1}
	refund  = movement{refunds: 1}
)

// apply handles an event once, however often it is given.
func apply(ctx context.Context, tx *sql.Tx, e *event) error {
	var v voucher
	row := tx.QueryRowContext(ctx, `SELECT version, shop_id, currency, amount FROM revenue.vouchers WHERE id = $1`, e.VoucherID)
	if err := row.Scan(&v.version, &v.shopID, &v.currency, &v.amount); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if e.Version <= v.version {
		return nil
	}
	if e.buildsOn() > v.version {
		// voucherd halts such a voucher. The repair or import that ends the halt goes on from the gap.
		log.Printf("skipping version %d of voucher %s: the log lacks version %d", e.Version, e.VoucherID, v.version+1)
		return nil
	}

	if e.Terms != nil {
		v.shopID, v.currency, v.amount = e.Terms.ShopID, e.Terms.Currency, e.Terms.PayValue
	}
	if e.Amount == nil {
		e.ShopID, e.Currency, e.Amount = v.shopID, v.currency, &v.amount
	}
	if err := updateLedger(ctx, tx, e); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO revenue.vouchers (id, version, shop_id, currency, amount) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET version = $2, shop_id = $3, currency = $4, amount = $5`,
		e.VoucherID, e.Version, v.shopID, v.currency, v.amount)
	return err
}

func updateLedger(ctx context.Context, tx *sql.Tx, e *event) error {
	switch e.Type {
	case "OrderPaid":
		return book(ctx, tx, e, payment, e.At)
	case "OrderRefunded":
		return book(ctx, tx, e, refund, e.At)
	case "OrderRestated":
		return restate(ctx, tx, e)
	case "VoucherRepaired":
		// The versions that it passes over no longer count. Orders that were saved are restated next.
		_, err := tx.ExecContext(ctx, `DELETE FROM revenue.ledger WHERE voucher_id = $1 AND version > $2`, e.VoucherID, e.buildsOn())
		return err
	}
	return nil
}

// restate replaces what the ledger has of an order. It takes the old rows back rather than deleting
// them, since a later repair may pass over this very event.
func restate(ctx context.Context, tx *sql.Tx, e *event) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO revenue.ledger (voucher_id, version, order_id, shop_id, currency, amount, at, payments, refunds)
		SELECT voucher_id, $2, order_id, shop_id, currency, amount, at, -payments, -refunds
		FROM revenue.ledger WHERE voucher_id = $1 AND order_id = $3`, e.VoucherID, e.Version, e.OrderID)
	if err != nil || e.Restatement.PaidAt.IsZero() {
		return err
	}
	if err := book(ctx, tx, e, payment, e.Restatement.PaidAt); err != nil {
		return err
	}
	if e.Restatement.Status == "refunded" {
		return book(ctx, tx, e, refund, e.Restatement.ClosedAt)
	}
	return nil
}

func book(ctx context.Context, tx *sql.Tx, e *event, m movement, at time.Time) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO revenue.ledger (voucher_id, version, order_id, shop_id, currency, amount, at, payments, refunds)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		e.VoucherID, e.Version, e.OrderID, e.ShopID, e.Currency, *e.Amount, at, m.payments, m.refunds)
	return err
}
