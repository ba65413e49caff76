package api

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"voucherd/internal/sales"
)

const (
	maxSettlementDays = 366
	// defaultDaysBack is how many days before `to` a report begins if `from` is not given.
	defaultDaysBack = 30
)

func (s *server) getSettlement(c *call) error {
	filters, err := c.readParameters("shop_id", "from", "to", "timezone")
	if err != nil {
		return err
	}
	zone, err := s.reportZone(filters["timezone"])
	if err != nil {
		return err
	}
	days, err := settlementDays(filters["from"], filters["to"], zone, time.Now())
	if err != nil {
		return err
	}
	shopID := cmp.Or(strings.TrimSpace(filters["shop_id"]), c.caller.shopID)
	if !c.caller.seesShop(shopID) {
		days = nil
	}

	c.w.Header().Add("Vary", "Accept")
	format := settlementAsJSON(zone)
	if wantsCSV(c.r.Header.Get("Accept")) {
		format = settlementAsCSV()
	}
	reply := s.beginDownload(c, format.header, format.opening)
	for _, day := range days {
		date := day.Date.Format(time.DateOnly)
		reader := s.accountsOf(day, shopID).reader("", math.MaxInt, func(item *sales.Settlement) ([]byte, error) { return format.encode(date, item) })
		for more := true; more; more = !reader.done() {
			piece, err := reader.next(c)
			if err != nil {
				return reply.fail(err)
			}
			if !reply.add(piece) {
				return nil
			}
		}
	}
	reply.finish(format.closing)
	return nil
}

func settlementDays(fromText, toText string, zone *time.Location, now time.Time) ([]sales.Day, error) {
	to, err := parseDate("to", toText, sales.DateAt(now, zone))
	if err != nil {
		return nil, err
	}
	from, err := parseDate("from", fromText, to.AddDate(0, 0, -defaultDaysBack))
	switch {
	case err != nil:
		return nil, err
	case from.After(to):
		return nil, invalid("from (%s) must not be after to (%s)", from.Format(time.DateOnly), to.Format(time.DateOnly))
	case to.After(from.AddDate(0, 0, maxSettlementDays-1)):
		return nil, invalid("from (%s) and to (%s) may span at most %d days, both included",
			from.Format(time.DateOnly), to.Format(time.DateOnly), maxSettlementDays)
	}
	return sales.Days(from, to, zone), nil
}

func parseDate(name, text string, ifAbsent time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return ifAbsent, nil
	}
	date, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return date, invalid("%s must be a day such as 2026-12-25, and %.64q is none", name, text)
	}
	return date, nil
}

// accountsOf reads one day, so that no statement's time grows with the length of the report.
func (s *server) accountsOf(day sales.Day, shopID string) source[sales.Settlement] {
	const separator = "\n" // Neither a shop's id nor a currency has one.
	return source[sales.Settlement]{
		store: readModel, slots: s.readSlots.reports, maxRows: reportRows,
		keyOf: func(item *sales.Settlement) string { return item.ShopID + separator + item.Currency },
		read: func(ctx context.Context, after string, limit int) ([]sales.Settlement, error) {
			query := sales.SettlementQuery{Day: day, ShopID: shopID, Limit: limit}
			if lastShopID, lastCurrency, goesOn := strings.Cut(after, separator); goesOn {
				query.After = &sales.Account{ShopID: lastShopID, Currency: lastCurrency}
			}
			return s.SalesReports.Settlement(ctx, query)
		},
	}
}

// settlementFormat writes one reply. Its items must be encoded in order.
type settlementFormat struct {
	header           map[string]string
	opening, closing string
	encode           func(day string, item *sales.Settlement) ([]byte, error)
}

func settlementAsJSON(zone *time.Location) settlementFormat {
	name, _ := json.Marshal(zone.String()) // A string always encodes.
	var comma []byte
	return settlementFormat{
		header:  map[string]string{"Content-Type": "application/json"},
		opening: `{"timezone":` + string(name) + `,"items":[`,
		closing: "]}\n",
		encode: func(day string, item *sales.Settlement) ([]byte, error) {
			encoded, err := json.Marshal(struct {
				Day      string      `json:"day"`
				ShopID   string      `json:"shop_id"`
				Currency string      `json:"currency"`
				Paid     sales.Total `json:"paid"`
				Refunded sales.Total `json:"refunded"`
				Redeemed sales.Total `json:"redeemed"`
			}{day, item.ShopID, item.Currency, item.Paid, item.Refunded, item.Redeemed})
			encoded, comma = append(comma, encoded...), []byte{','}
			return encoded, err
		},
	}
}

var settlementCSVHeader = []string{
	"day", "shop_id", "currency", "paid_count", "paid_amount", "refunded_count", "refunded_amount", "redeemed_count", "redeemed_amount",
}

func settlementAsCSV() settlementFormat {
	lines := newCSVLines()
	return settlementFormat{
		header:  map[string]string{"Content-Type": csvType, "Content-Disposition": `attachment; filename="settlement.csv"`},
		opening: byteOrderMark + string(lines.of(settlementCSVHeader)),
		encode: func(day string, item *sales.Settlement) ([]byte, error) {
			cells := []string{day, textCell(item.ShopID), textCell(item.Currency)}
			for _, total := range []sales.Total{item.Paid, item.Refunded, item.Redeemed} {
				cells = append(cells, strconv.FormatInt(total.Count, 10), total.Amount.String())
			}
			return lines.of(cells), nil
		},
	}
}
