package projector

import (
	"encoding/json"
	"testing"

	"voucherd/domain"
)

type planNode struct {
	Type     string  `json:"Node Type"`
	Rows     float64 `json:"Actual Rows"`
	Filtered float64 `json:"Rows Removed by Filter"`
	Plans    []planNode
}

// scanned counts the rows that the plan has touched, and says whether it read a table without an index.
func (n planNode) scanned() (rows float64, sequential bool) {
	rows, sequential = n.Rows+n.Filtered, n.Type == "Seq Scan"
	for _, child := range n.Plans {
		childRows, childSequential := child.scanned()
		rows, sequential = max(rows, childRows), sequential || childSequential
	}
	return rows, sequential
}

func TestEveryFilterOfTheOrderSearchUsesAnIndex(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	// The oldest sale and a rare status are what a walk from the newest order would reach last.
	store.db.MustExec(`INSERT INTO voucherd.orders (id, voucher_id, user_id, status, version, created_at, shop_id, payment_reference, updated_at)
		SELECT i, 'v' || i / 500, 'u' || i % 9000, CASE WHEN i < 200 THEN 'refunded' ELSE 'paid' END, 1, now(),
			's' || i / 900, 'p' || i, to_timestamp(CASE WHEN i < 200 THEN 50000 ELSE i END)
		FROM generate_series(1, 30000) i;
		ANALYZE voucherd.orders`)
	for _, voucherID := range []string{"", "v0"} {
		for _, userID := range []string{"", "u7"} {
			for _, status := range []domain.Status{"", domain.Paid, domain.Refunded} {
				for _, before := range []domain.ID{0, 25000} {
					search := domain.OrderQuery{VoucherID: voucherID, UserID: userID, Status: status, Before: before, Limit: 50}
					wantFewRowsRead(t, store, search)
				}
			}
		}
	}
	const second = 1_000_000
	for _, search := range []domain.OrderQuery{
		{ShopID: "s0"}, {ShopID: "s0", Before: 60}, {ShopID: "s0", UserID: "u7"}, {ShopID: "s0", Status: "refunded,lapsed"}, {Status: "paid,refunded"}, {PaymentReference: "p7"},
		{UpdatedSince: 40_000 * second}, {UpdatedSince: 20_000 * second}, {UpdatedSince: 40_000 * second, ShopID: "s0"},
	} {
		search.Limit = 50
		wantFewRowsRead(t, store, search)
	}
}

func wantFewRowsRead(t *testing.T, store *Store, search domain.OrderQuery) {
	t.Helper()
	query, args := orderSearch(search)
	var explained []byte
	must(t, store.db.Get(&explained, "EXPLAIN (ANALYZE, FORMAT JSON) "+query, args...))
	var plans []struct{ Plan planNode }
	must(t, json.Unmarshal(explained, &plans))
	if rows, sequential := plans[0].Plan.scanned(); sequential || rows > 1000 {
		t.Errorf("%+v reads %.0f rows: %+v", search, rows, plans[0].Plan)
	}
}
