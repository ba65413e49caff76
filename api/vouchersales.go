package api

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"voucherd/internal/sales"
)

var salesSteps = map[string]sales.Step{"minute": sales.EachMinute, "hour": sales.EachHour, "day": sales.EachDay}

// periodCursor has the start of a period, in seconds since 1970.
var periodCursor = cursorKind{"p:", func(key string) bool {
	_, isValid := periodStart(key)
	return isValid
}}

func periodStart(key string) (start time.Time, isValid bool) {
	seconds, err := strconv.ParseInt(key, 10, 64)
	start = time.Unix(seconds, 0).UTC()
	// An event is of 1970 or later, and its period may begin a day earlier.
	return start, err == nil && start.Year() >= 1969 && start.Year() <= 9999
}

func (s *server) listVoucherSales(c *call) error {
	voucherID, err := c.voucherID()
	if err != nil {
		return err
	}
	listing, err := c.readListing(periodCursor, "step", "timezone")
	if err != nil {
		return err
	}
	step, stepErr := listing.word("step", "minute", "hour", "day")
	zone, zoneErr := s.reportZone(listing.filters["timezone"])
	if err := cmp.Or(stepErr, zoneErr); err != nil {
		return err
	}
	if err := s.refuseOtherShop(c, voucherID); err != nil {
		return err
	}
	step = cmp.Or(step, "minute")
	periods := s.periodsOf(sales.PeriodQuery{VoucherID: voucherID, Step: salesSteps[step], Zone: zone})
	periods.leadingFields = `"step":"` + step + `",`
	return sendPage(c, listing, periods, encodePeriod)
}

func (s *server) periodsOf(query sales.PeriodQuery) source[sales.Period] {
	// One read covers at most this span of periods, which bounds the rows that Postgres adds up.
	const longestRead = 100 * sales.EachDay
	return source[sales.Period]{
		store: readModel, slots: s.readSlots.reports, maxRows: min(reportRows, int(longestRead/query.Step)),
		keyOf: func(period *sales.Period) string { return strconv.FormatInt(period.Start.Unix(), 10) },
		read: func(ctx context.Context, after string, limit int) ([]sales.Period, error) {
			query.From, query.Limit = time.Unix(0, 0), limit
			if last, goesOn := periodStart(after); goesOn {
				query.From = query.Step.PeriodAt(last, query.Zone).End
			}
			periods, err := s.SalesReports.VoucherSales(ctx, query)
			if err != nil || len(periods) > 0 {
				return periods, err
			}
			// Only the live state can tell an unknown voucher from one that is moments old.
			if _, err := s.view(query.VoucherID); err != nil {
				return nil, problemOf(err)
			}
			return nil, nil
		},
	}
}

func encodePeriod(period *sales.Period) ([]byte, error) {
	return json.Marshal(struct {
		At       time.Time `json:"at"`
		Ordered  int64     `json:"ordered"`
		Paid     int64     `json:"paid"`
		Refunded int64     `json:"refunded"`
		Redeemed int64     `json:"redeemed"`
	}{period.Start, period.Ordered, period.Paid, period.Refunded, period.Redeemed})
}
