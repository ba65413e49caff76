package projector

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/internal/sales"
)

// minutesPerRead bounds the rows that VoucherSales holds at a time.
const minutesPerRead = 2000

// selectSettlement multiplies as numeric, which cannot overflow.
const selectSettlement = `SELECT shop_id, currency,
		sum(paid) AS paid, sum(paid::numeric * amount) AS paid_amount,
		sum(refunded) AS refunded, sum(refunded::numeric * amount) AS refunded_amount,
		sum(redeemed) AS redeemed, sum(redeemed::numeric * amount) AS redeemed_amount
	FROM voucherd.sales`

type settlementRow struct {
	ShopID         string      `db:"shop_id"`
	Currency       string      `db:"currency"`
	Paid           int64       `db:"paid"`
	PaidAmount     json.Number `db:"paid_amount"`
	Refunded       int64       `db:"refunded"`
	RefundedAmount json.Number `db:"refunded_amount"`
	Redeemed       int64       `db:"redeemed"`
	RedeemedAmount json.Number `db:"redeemed_amount"`
}

func (r *settlementRow) settlement() sales.Settlement {
	return sales.Settlement{
		Account:  sales.Account{ShopID: r.ShopID, Currency: r.Currency},
		Paid:     sales.Total{Count: r.Paid, Amount: r.PaidAmount},
		Refunded: sales.Total{Count: r.Refunded, Amount: r.RefundedAmount},
		Redeemed: sales.Total{Count: r.Redeemed, Amount: r.RedeemedAmount},
	}
}

// Settlement returns one page of a day's accounts.
func (s *Store) Settlement(ctx context.Context, q sales.SettlementQuery) ([]sales.Settlement, error) {
	var c conditions
	inSpans := []string{"false"}
	var bounds []any
	for _, span := range q.Day.Spans {
		inSpans = append(inSpans, "minute >= ? AND minute < ?")
		bounds = append(bounds, span.Start, span.End)
	}
	c.add("("+strings.Join(inSpans, " OR ")+")", bounds...)
	c.add("(paid, refunded, redeemed, undone) <> (0, 0, 0, 0)")
	where(&c, "shop_id = ?", q.ShopID)
	if q.After != nil {
		c.add("(shop_id, currency) > (?, ?)", q.After.ShopID, q.After.Currency)
	}
	// MATERIALIZED hides the limit from the planner, which might otherwise scan every shop's whole history
	// to get the rows in order.
	query := "WITH accounts AS MATERIALIZED (" + selectSettlement + c.where() + ` GROUP BY shop_id, currency)
		SELECT * FROM accounts ORDER BY shop_id, currency LIMIT ?`
	return selectAll(ctx, s.reads, (*settlementRow).settlement, sqlx.Rebind(sqlx.DOLLAR, query), append(c.args, q.Limit)...)
}

// VoucherSales returns one page of a voucher's periods. Minutes are grouped here, so that Postgres's
// zone data does not matter.
func (s *Store) VoucherSales(ctx context.Context, q sales.PeriodQuery) ([]sales.Period, error) {
	var periods []sales.Period
	var periodEnd time.Time
	for from := q.From; ; {
		minutes, err := selectAll(ctx, s.reads, (*salesRow).minute,
			"SELECT "+salesSelectList+" FROM voucherd.sales WHERE voucher_id = $1 AND minute >= $2 AND isfinite(minute) ORDER BY minute LIMIT $3",
			q.VoucherID, from, minutesPerRead)
		if err != nil {
			return nil, err
		}
		for _, minute := range minutes {
			if start := minute.Start.UTC(); !start.Before(periodEnd) {
				if len(periods) == q.Limit {
					return periods, nil
				}
				span := q.Step.PeriodAt(start, q.Zone)
				periods = append(periods, sales.Period{Start: span.Start})
				periodEnd = span.End
			}
			periods[len(periods)-1].Add(minute.Counts, 1)
		}
		if len(minutes) < minutesPerRead {
			return periods, nil
		}
		from = minutes[len(minutes)-1].Start.UTC().Add(time.Minute)
	}
}
