package projector

import (
	"database/sql/driver"
	"fmt"
	"time"

	"voucherd/domain"
)

// timestamp and count are NULL in Postgres where the domain says "not set" and "unlimited".
type (
	timestamp domain.Time
	count     domain.Count
)

// infinite comes only from an edit. It equals no event's time, so its row is found to differ.
const infinite timestamp = -1

func (t timestamp) Value() (driver.Value, error) {
	if t == 0 {
		return nil, nil
	}
	return domain.Time(t).String(), nil
}

func (t *timestamp) Scan(source any) error {
	switch value := source.(type) {
	case nil:
		*t = 0
	case time.Time:
		*t = timestamp(domain.TimeOf(value))
	case []byte: // The driver passes infinity and -infinity on as text.
		*t = infinite
	default:
		return fmt.Errorf("%v is not a time", source)
	}
	return nil
}

func (c count) Value() (driver.Value, error) {
	if domain.Count(c) == domain.Unlimited {
		return nil, nil
	}
	return int64(c), nil
}

func (c *count) Scan(source any) error {
	switch value := source.(type) {
	case nil:
		*c = count(domain.Unlimited)
	case int64:
		*c = count(value)
	default:
		return fmt.Errorf("%v is not a count", source)
	}
	return nil
}

type voucherRow struct {
	ID           string    `db:"id"`
	Kind         string    `db:"kind"`
	ShopID       string    `db:"shop_id"`
	Title        string    `db:"title"`
	Subtitle     string    `db:"subtitle"`
	Rules        string    `db:"rules"`
	PayValue     int64     `db:"pay_value"`
	ActualValue  int64     `db:"actual_value"`
	Currency     string    `db:"currency"`
	Stock        count     `db:"stock"`
	PerUserLimit count     `db:"per_user_limit"`
	BeginsAt     timestamp `db:"begins_at"`
	EndsAt       timestamp `db:"ends_at"`
	PayWithin    int64     `db:"pay_within"`
	Paused       bool      `db:"paused"`
	Remaining    count     `db:"remaining"`
	Unpaid       int64     `db:"unpaid"`
	Paid         int64     `db:"paid"`
	Redeemed     int64     `db:"redeemed"`
	Orders       int64     `db:"orders"`
	TermsVersion int64     `db:"terms_version"`
	Version      int64     `db:"version"`
	CommandID    int64     `db:"command_id"`
	UpdatedAt    timestamp `db:"updated_at"`
}

const voucherColumns = `id, kind, shop_id, title, subtitle, rules, pay_value, actual_value, currency, stock,
	per_user_limit, begins_at, ends_at, coalesce(round(extract(epoch FROM pay_within) * 1000000), 0)::bigint AS pay_within,
	paused, remaining, unpaid, paid, redeemed, orders, terms_version, version, command_id, updated_at`

func rowOfVoucher(v *domain.Voucher) voucherRow {
	return voucherRow{
		ID: v.ID, Kind: string(v.Kind), ShopID: v.ShopID, Title: v.Title, Subtitle: v.Subtitle, Rules: v.Rules,
		PayValue: v.PayValue, ActualValue: v.ActualValue, Currency: v.Currency,
		Stock: count(v.Stock), PerUserLimit: count(v.PerUserLimit),
		BeginsAt: timestamp(v.BeginsAt), EndsAt: timestamp(v.EndsAt), PayWithin: int64(v.PayWithin), Paused: v.Paused,
		Remaining: count(v.Remaining), Unpaid: v.Unpaid, Paid: v.Paid, Redeemed: v.Redeemed, Orders: v.Orders,
		TermsVersion: v.TermsVersion, Version: v.Version, CommandID: int64(v.CommandID), UpdatedAt: timestamp(v.At),
	}
}

func (r *voucherRow) voucher() domain.Voucher {
	return domain.Voucher{
		ID: r.ID,
		Terms: domain.Terms{
			Kind: domain.Kind(r.Kind), ShopID: r.ShopID, Title: r.Title, Subtitle: r.Subtitle, Rules: r.Rules,
			PayValue: r.PayValue, ActualValue: r.ActualValue, Currency: r.Currency,
			Stock: domain.Count(r.Stock), PerUserLimit: domain.Count(r.PerUserLimit),
			BeginsAt: domain.Time(r.BeginsAt), EndsAt: domain.Time(r.EndsAt), PayWithin: domain.Duration(r.PayWithin), Paused: r.Paused,
		},
		Tally: domain.Tally{
			Mark: domain.Mark{Version: r.Version, CommandID: domain.ID(r.CommandID)}, At: domain.Time(r.UpdatedAt),
			TermsVersion: r.TermsVersion, Remaining: domain.Count(r.Remaining),
			Unpaid: r.Unpaid, Paid: r.Paid, Redeemed: r.Redeemed, Orders: r.Orders,
		},
	}
}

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
}

const orderColumns = `id, voucher_id, user_id, status, version, created_at, pay_by, paid_at,
	coalesce(cancelled_at, expired_at, redeemed_at, refunded_at) AS closed_at,
	coalesce(payment_reference, '') AS payment_reference, coalesce(closing_reference, '') AS closing_reference`

// order leaves out the steps' command ids, which only the gate needs.
func (r *orderRow) order() domain.Order {
	return domain.Order{
		ID: domain.ID(r.ID), VoucherID: r.VoucherID, UserID: r.UserID, Status: domain.Status(r.Status), Version: r.Version,
		CreatedAt: domain.Time(r.CreatedAt), PayBy: domain.Time(r.PayBy),
		Payment: domain.Step{At: domain.Time(r.PaidAt), Reference: r.PaymentReference},
		Closing: domain.Step{At: domain.Time(r.ClosedAt), Reference: r.ClosingReference},
	}
}
