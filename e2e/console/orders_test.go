package console_test

import (
	"bytes"
	"encoding/csv"
	"slices"
	"testing"

	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func (s *shop) findsOrders(t *testing.T, b *browser.Tab) {
	s.AwaitProjected("dinner")
	b.Click("Orders")
	b.AwaitCount("tbody tr", 41)
	b.Fill("voucher_id", "dinner", "status", "refunded")
	b.Click("Search")
	b.See(".empty", "No orders match")

	// The file goes by what is typed, though nobody has pressed Search.
	b.Fill("status", "", "user_id", " "+formulaUser+" ")
	id := s.order(t, "dinner", formulaUser, "201").Get("id")
	b.Click("Download CSV")
	rows, err := csv.NewReader(bytes.NewReader(b.Download("orders-dinner.csv"))).ReadAll()
	rig.Check(t, err)
	if want := []string{`="` + id + `"`, "dinner", "'" + formulaUser, "redeemed"}; len(rows) != 2 || !slices.Equal(rows[1][:4], want) {
		t.Fatalf("the CSV is %q, want one row that begins %q", rows, want)
	}

	b.AwaitCount("tbody tr", 1)
	b.See(`[data-column="Buyer"]`, formulaUser)
	b.Review("orders")

	b.Fill("user_id", "buyer-1", "order_id", id)
	b.Click("Search")
	b.See(".empty", "No orders match")
	b.Click("Download CSV")
	b.See(".toasts", "Nothing was downloaded")

	b.Fill("voucher_id", "", "user_id", "", "order_id", " "+id[:9]+" "+id[9:]+" ")
	b.Click("Search")
	b.Click(id)
	b.See(".timeline strong", "Ordered Paid Redeemed")
	b.See(".timeline", "Reference <b>pay</b>", "UTC")
	b.Review("order-operator")
}
