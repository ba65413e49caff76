package e2e

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

// item has the fields of a voucher, an order or an event that the lists are checked by.
type item struct {
	ID, Type string
	Version  int
}

// all follows a list to its end, two items a page.
func (s shop) all(t *testing.T, path string, describe func(item) string) string {
	t.Helper()
	var items []string
	for cursor := ""; ; {
		page := parse[struct {
			Items []item
			Next  string
		}](t, s.get(path+"&limit=2&cursor="+cursor, rig.AdminKey).Want(t, "200").Body)
		for _, one := range page.Items {
			items = append(items, describe(one))
		}
		if cursor = page.Next; cursor == "" {
			return strings.Join(items, " ")
		}
		rig.Equal(t, "the size of a page that is not the last", len(page.Items), 2)
	}
}

func paging(t *testing.T, d *rig.Deployment, s shop) {
	for _, id := range []string{"page-c", "page-a", "page-b"} {
		s.flash(id, 10, `"shop_id":"店 7"`)
	}
	var ids []string
	for n := range 6 {
		ids = append(ids, s.win(t, "page-b", buyer(n)))
	}
	s.step("page-b", ids[3], "pay").Want(t, "200")
	d.AwaitProjected("page-b")

	idOf := func(one item) string { return one.ID }
	rig.Equal(t, "a shop's vouchers", s.all(t, "/v1/vouchers?shop_id=%E5%BA%97+7", idOf), "page-a page-b page-c")
	rig.Equal(t, "paid orders", s.all(t, "/v1/orders?voucher_id=page-b&status=paid", idOf), ids[3])
	rig.Equal(t, "a buyer's orders", s.all(t, "/v1/orders?voucher_id=page-b&user_id=buyer-1", idOf), ids[1])
	slices.Reverse(ids)
	rig.Equal(t, "orders, newest first", s.all(t, "/v1/orders?voucher_id=page-b", idOf), strings.Join(ids, " "))
}

func badListings(t *testing.T, _ *rig.Deployment, s shop) {
	s.flash("listed-1", 1)
	s.patch("listed-1", `{"stock":2}`).Want(t, "200")
	eventCursor := s.get("/v1/vouchers/listed-1/events?limit=1", rig.AdminKey).Get("next")
	for path, name := range map[string]string{
		"/v1/orders?cursor=x": "cursor", "/v1/orders?cursor=" + eventCursor: "cursor", "/v1/orders?limit=0": "limit", "/v1/vouchers?limit=many": "limit",
		"/v1/orders?status=shipped": "status", "/v1/orders?voucher=v": "voucher", "/v1/orders?user_id=%00": "user_id", "/v1/vouchers?shop_id=%ff": "shop_id",
		"/v1/orders?status=paid&status=unpaid": "status", "/v1/vouchers/listed-1/events?after=-1": "after",
	} {
		contains(t, s.get(path, rig.AdminKey).Want(t, "invalid_request").Get("detail"), name)
	}
}

func (s shop) export(t *testing.T, voucherID string) [][]string {
	t.Helper()
	reply := s.send(rig.Request{Path: "/v1/orders?voucher_id=" + voucherID, Key: rig.ServiceKey, Header: map[string]string{"Accept": "text/csv"}})
	text, marked := strings.CutPrefix(string(reply.Want(t, "200").Body), "\uFEFF")
	rig.Equal(t, "the file begins with a byte order mark", marked, true)
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	rig.Check(t, err)
	rig.Equal(t, "the header", strings.Join(rows[0][:4], ","), "id,voucher_id,user_id,status")
	return rows[1:]
}

func spreadsheet(t *testing.T, d *rig.Deployment, s shop) {
	s.flash("sheet", 10)
	want := map[string]string{}
	for user, cell := range map[string]string{
		"=1+1": "'=1+1", "@me": "'@me", "张三": "张三", `a,"b"`: `a,"b"`, "007": `="007"`, "636507967185264641": `="636507967185264641"`,
	} {
		id := s.win(t, "sheet", user)
		s.step("sheet", id, "pay", user).Want(t, "200")
		want[`="`+id+`"`] = cell
	}
	d.AwaitProjected("sheet")
	got := map[string]string{}
	for _, row := range s.export(t, "sheet") {
		got[row[0]] = row[2]
		rig.Equal(t, "the payment's reference", row[11], row[2])
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func longExport(t *testing.T, d *rig.Deployment, s shop) {
	const lanes, each = 100, 21
	s.flash("long", lanes*each)
	rig.AtOnce(lanes, func(lane int) (last rig.Reply) {
		for n := range each {
			last = s.buy("long", buyer(lane*each+n))
		}
		return last
	})
	d.AwaitProjected("long")
	rows, buyers := s.export(t, "long"), map[string]bool{}
	for _, row := range rows {
		buyers[row[2]] = true
	}
	rig.Equal(t, "rows and buyers", [2]int{len(rows), len(buyers)}, [2]int{lanes * each, lanes * each})
}

func history(t *testing.T, p pair) {
	p.a.flash("history", 5)
	id := p.a.win(t, "history", "alice")
	p.a.flash("history-between", 5)
	p.b.win(t, "history", "bob")
	p.b.step("history", id, "pay").Want(t, "200")
	p.a.step("history", id, "refund").Want(t, "200")

	describe := func(event item) string { return fmt.Sprint(event.Version, event.Type) }
	const events = "/v1/vouchers/history/events?after="
	rig.Equal(t, "all events", p.a.all(t, events, describe), "1VoucherCreated 2VoucherOrdered 3VoucherOrdered 4OrderPaid 5OrderRefunded")
	rig.Equal(t, "events after 2", p.b.all(t, events+"2", describe), "3VoucherOrdered 4OrderPaid 5OrderRefunded")
	rig.Equal(t, "events after the last", p.b.all(t, events+"5", describe), "")
	rig.Equal(t, "an order's events", p.b.all(t, "/v1/vouchers/history/orders/"+id+"/events?", describe), "2VoucherOrdered 4OrderPaid 5OrderRefunded")
}
