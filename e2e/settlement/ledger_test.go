package settlement

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

// exported is a line of an export, as docs/events.md describes it.
type exported struct {
	Type      string    `json:"type"`
	VoucherID string    `json:"voucher_id"`
	OrderID   string    `json:"order_id"`
	At        time.Time `json:"at"`
	Terms     *terms    `json:"terms"`

	Restatement *struct {
		Status    string    `json:"status"`
		CreatedAt time.Time `json:"created_at"`
		PaidAt    time.Time `json:"paid_at"`
		ClosedAt  time.Time `json:"closed_at"`
		Undos     []struct {
			RedeemedAt time.Time `json:"redeemed_at"`
			UndoneAt   time.Time `json:"undone_at"`
		} `json:"undos"`
	} `json:"restatement"`
}

type terms struct {
	ShopID   string `json:"shop_id"`
	PayValue int64  `json:"pay_value"`
	Currency string `json:"currency"`
}

// entry adds one to a figure, or takes one from it.
type entry struct {
	at     time.Time
	figure string
	sign   int64
}

func (e *exported) entries() []entry {
	switch e.Type {
	case "VoucherOrdered":
		return []entry{{e.At, "ordered", 1}}
	case "OrderPaid":
		return []entry{{e.At, "paid", 1}}
	case "OrderRefunded":
		return []entry{{e.At, "refunded", 1}}
	case "OrderRedeemed":
		return []entry{{e.At, "redeemed", 1}}
	case "OrderUnredeemed":
		return []entry{{e.At, "redeemed", -1}}
	}
	return nil
}

func (e *exported) restatedEntries() []entry {
	order := e.Restatement
	entries := []entry{{order.CreatedAt, "ordered", 1}}
	if !order.PaidAt.IsZero() {
		entries = append(entries, entry{order.PaidAt, "paid", 1})
	}
	for _, undo := range order.Undos {
		entries = append(entries, entry{undo.RedeemedAt, "redeemed", 1}, entry{undo.UndoneAt, "redeemed", -1})
	}
	if order.Status == "redeemed" || order.Status == "refunded" {
		entries = append(entries, entry{order.ClosedAt, order.Status, 1})
	}
	return entries
}

type orderName struct{ voucherID, id string }

// ledger is an accountant's reading of an export.
type ledger struct {
	terms  map[string]terms
	orders map[orderName][]entry
}

func ledgerOf(t *testing.T, d *rig.Deployment) ledger {
	t.Helper()
	file, err := os.ReadFile(d.ExportLog())
	rig.Check(t, err)
	l := ledger{terms: map[string]terms{}, orders: map[orderName][]entry{}}
	for line := range bytes.Lines(file) {
		event := parse[exported](t, line)
		switch order := (orderName{event.VoucherID, event.OrderID}); {
		case event.Terms != nil:
			l.terms[event.VoucherID] = *event.Terms
		case event.Restatement != nil:
			l.orders[order] = event.restatedEntries()
		default:
			l.orders[order] = append(l.orders[order], event.entries()...)
		}
	}
	return l
}

type group struct{ day, shopID, currency string }

type total struct {
	Count  int64   `json:"count"`
	Amount big.Int `json:"amount"`
}

func settlementLine(g group, paid, refunded, redeemed *total) string {
	line := fmt.Sprintf("%s %q %q", g.day, g.shopID, g.currency)
	for _, sum := range []*total{paid, refunded, redeemed} {
		line += fmt.Sprintf(" %d/%s", sum.Count, &sum.Amount)
	}
	return line
}

// settlement has a line for each item of a report. It asks the zone for the date of each entry.
func (l ledger) settlement(zone *time.Location, from, to string) (lines []string) {
	sums := map[group]map[string]*total{}
	for order, entries := range l.orders {
		price := l.terms[order.voucherID]
		for _, e := range entries {
			g := group{e.at.In(zone).Format(time.DateOnly), price.ShopID, price.Currency}
			if e.figure == "ordered" || g.day < from || g.day > to {
				continue
			}
			if sums[g] == nil {
				sums[g] = map[string]*total{"paid": {}, "refunded": {}, "redeemed": {}}
			}
			sum := sums[g][e.figure]
			sum.Count += e.sign
			sum.Amount.Add(&sum.Amount, big.NewInt(e.sign*price.PayValue))
		}
	}
	for _, g := range slices.SortedFunc(maps.Keys(sums), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.shopID, b.shopID), cmp.Compare(a.currency, b.currency))
	}) {
		lines = append(lines, settlementLine(g, sums[g]["paid"], sums[g]["refunded"], sums[g]["redeemed"]))
	}
	return lines
}

// wantSettlement compares the report of some days with the ledger.
func (l ledger) wantSettlement(t *testing.T, api *rig.Instance, zone *time.Location, from, to string) {
	t.Helper()
	query := "from=" + from + "&to=" + to + "&timezone=" + zone.String() // A + arrives as a space.
	reply := get(api, settlementPath+query).Want(t, "200")
	rig.Equal(t, "the zone of "+query, reply.Get("timezone"), zone.String())
	sameLines(t, query, settlementLines(t, reply), l.settlement(zone, from, to))
}

func settlementLines(t *testing.T, reply rig.Reply) (lines []string) {
	t.Helper()
	type item struct {
		Day      string `json:"day"`
		ShopID   string `json:"shop_id"`
		Currency string `json:"currency"`
		Paid     *total `json:"paid"`
		Refunded *total `json:"refunded"`
		Redeemed *total `json:"redeemed"`
	}
	for _, i := range parse[[]item](t, []byte(reply.Want(t, "200").Get("items"))) {
		lines = append(lines, settlementLine(group{i.Day, i.ShopID, i.Currency}, i.Paid, i.Refunded, i.Redeemed))
	}
	return lines
}

// clockReadings are layouts that show the same text throughout one period.
var clockReadings = map[string]string{"minute": "2006-01-02 15:04 -0700", "hour": "2006-01-02 15 -0700", "day": "2006-01-02"}

// periods has each item of a voucher's sales as JSON. It walks back to the minute in which the clocks
// began to show an entry's period.
func (l ledger) periods(voucherID, step string, zone *time.Location) (lines []string) {
	reading := func(at time.Time) string { return at.In(zone).Format(clockReadings[step]) }
	sums := map[string]map[string]int64{}
	for order, entries := range l.orders {
		if order.voucherID != voucherID {
			continue
		}
		for _, e := range entries {
			start := e.at.UTC().Truncate(time.Minute)
			for own := reading(start); reading(start.Add(-time.Minute)) == own; {
				start = start.Add(-time.Minute)
			}
			at := start.Format(time.RFC3339)
			if sums[at] == nil {
				sums[at] = map[string]int64{}
			}
			sums[at][e.figure] += e.sign
		}
	}
	for _, at := range slices.Sorted(maps.Keys(sums)) {
		sum := sums[at]
		lines = append(lines, fmt.Sprintf(`{"at":%q,"ordered":%d,"paid":%d,"refunded":%d,"redeemed":%d}`,
			at, sum["ordered"], sum["paid"], sum["refunded"], sum["redeemed"]))
	}
	return lines
}
