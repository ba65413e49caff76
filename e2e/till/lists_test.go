package till

import (
	"bytes"
	"encoding/csv"
	"net/url"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestLists(t *testing.T) {
	s := serve(t, rig.AnyBroker(t))
	s.run("of vouchers", filtersVouchers)
	s.run("of orders", filtersOrders)
	s.run("of one buyer", listsABuyersOrders)
	s.run("as CSV", exportsTheNewColumns)
	s.run("bad input names its parameter", refusesBadFilters)
}

func (s shop) csv(path, key string) rig.Reply {
	s.t.Helper()
	return s.send(rig.Request{Path: path, Key: key, Header: map[string]string{"Accept": "text/csv"}}).Want(s.t, "200")
}

// wantList reads a list in one page, and again in pages of one item.
func (s shop) wantList(path, key, field, want string) {
	s.t.Helper()
	rig.Equal(s.t, path, column(s.list(path, key), field), want)
	rig.Equal(s.t, path+" in pages", column(s.list(path+"&limit=1", key), field), want)
}

func filtersVouchers(t *testing.T, s shop) {
	const ofShop = `"shop_id":"C"`
	s.createAs("open", ofShop, `"title":"Dinner 50% off"`)
	s.createAs("paused", ofShop, `"paused":true,"title":"CAFÉ 晚餐"`)
	s.createAs("ended", ofShop, `"ends_at":"2020-01-01T00:00:00Z"`)
	s.createAs("sold_out", ofShop, `"stock":0`)
	s.createAs("hidden", ofShop, hidden)
	s.createAs("scheduled", ofShop, `"begins_at":"2099-01-01T00:00:00Z"`)
	s.patch("open", `{"subtitle":"a change makes nothing newer"}`).Want(t, "200")
	s.d.AwaitProjected("open")

	const list = "/v1/vouchers?shop_id=C&"
	for _, status := range []string{"open", "paused", "ended", "sold_out", "hidden", "scheduled"} {
		s.wantList(list+"status="+status, rig.AdminKey, "status", status)
	}
	for query, want := range map[string]string{
		"sort=id":                          "ended open paused scheduled sold_out",
		"sort=newest":                      "scheduled sold_out ended paused open",
		"status=OPEN,sold_out&sort=newest": "sold_out open",
		"status=hidden":                    "",
		"q=dinner":                         "open",
		"q=ED":                             "ended paused scheduled",
		"q=ed&status=paused":               "paused",
		"q=_":                              "sold_out",
		"q=" + url.QueryEscape("%"):        "open",
		"q=" + url.QueryEscape("晚餐"):       "paused",
		"q=" + url.QueryEscape("café"):     "paused",
		"q=" + url.QueryEscape(`'\?`):      "",
	} {
		s.wantList(list+query, "", "id", want)
	}
}

func filtersOrders(t *testing.T, s shop) {
	ours, theirs := s.create(`"shop_id":"D"`), s.create(`"shop_id":"E"`)
	first := s.paid(ours, "dee")
	s.place(ours, "eve")
	s.paid(theirs, "fay")
	last := s.paid(ours, "gus")
	refundedAt := s.step(first, "refund", "").Want(t, "200").Get("updated_at")
	s.d.AwaitProjected(ours)

	for query, want := range map[string]string{
		"shop_id=D":                                    "gus eve dee",
		"shop_id=D&status=paid,refunded":               "gus dee",
		"shop_id=D&status=unpaid,%20paid,paid":         "gus eve",
		"payment_reference=pay-fay":                    "fay",
		"payment_reference=pay-fay&shop_id=D":          "",
		"updated_since=" + refundedAt:                  "dee",
		"updated_since=2099-01-01T08:00+08:00":         "",
		"shop_id=E&updated_since=2020-01-01T00:00:00Z": "fay",

		"updated_since=" + s.read(last).Get("updated_at"): "gus dee",
	} {
		s.wantList("/v1/orders?"+query, rig.ServiceKey, "user_id", want)
	}
	viewer := s.d.StaffToken("viewer", "vic", "D")
	s.wantList("/v1/orders?", viewer, "user_id", "gus eve dee")
	for _, query := range []string{"shop_id=E", "voucher_id=" + theirs, "user_id=fay", "payment_reference=pay-fay"} {
		s.wantList("/v1/orders?"+query, viewer, "user_id", "")
		rig.Equal(t, "lines in the CSV of "+query, bytes.Count(s.csv("/v1/orders?"+query, viewer).Body, []byte("\n")), 1)
	}
}

func listsABuyersOrders(t *testing.T, s shop) {
	for _, userID := range []string{"hal", "auth0|hal", "hal+1@example.com", "shop/7", "50%", "a%2Fb/c", "张 三"} {
		first := s.paid(s.create(`"title":"first","metadata":{"cost":"12"}`), userID)
		s.patch(first.voucherID, "{"+hidden+"}").Want(t, "200")
		second := s.place(s.create(`"title":"second"`), userID)
		s.d.AwaitProjected(second.voucherID)

		path, token := "/v1/users/"+url.PathEscape(userID)+"/orders", rig.Token(t, userID)
		s.wantList(path+"?", token, "id", second.id+" "+first.id)
		s.wantList(path+"/?status=paid", rig.ServiceKey, "id", first.id)
		rig.Equal(t, "a voucher that nobody has asked for", s.list(path, token)[0].get("voucher"), "")
		var vouchers []item
		for _, o := range s.list(path+"?expand=voucher&limit=1", token) {
			vouchers = append(vouchers, parse[item](t, o.get("voucher")))
		}
		rig.Equal(t, "titles", column(vouchers, "title"), "second first")
		rig.Equal(t, "the metadata that a buyer sees", vouchers[1].get("metadata"), "")
	}
	s.wantList("/v1/users/nobody/orders?expand=voucher", rig.ServiceKey, "id", "")
}

func exportsTheNewColumns(t *testing.T, s shop) {
	o := s.paid(s.create(withCodes, `"shop_id":"=F","pay_value":8000,"currency":"JPY","use_by":"2099-01-01T00:00:00Z"`), "ann")
	redeemed := s.redeem(s.d.StaffToken("till", "till-1", ""), o.code, "r-1").Want(t, "200")
	s.d.AwaitProjected(o.voucherID)
	file := s.csv("/v1/users/ann/orders?voucher_id="+o.voucherID, rig.ServiceKey)
	rig.Equal(t, "Cache-Control", file.Header.Get("Cache-Control"), private)
	rows, err := csv.NewReader(bytes.NewReader(file.Body)).ReadAll()
	rig.Check(t, err)
	const releasedColumns = 13
	rig.Equal(t, "the header", strings.Join(rows[0][releasedColumns:], ","), "shop_id,amount,currency,updated_at,use_by,lapsed_at,redeemed_by")
	rig.Equal(t, "the row", strings.Join(rows[1][releasedColumns:], ","), "'=F,8000,JPY,"+redeemed.Get("updated_at")+",2099-01-01T00:00:00Z,,till:till-1")
}

func refusesBadFilters(t *testing.T, s shop) {
	for path, parameter := range map[string]string{
		"/v1/vouchers?status=live":                  "status",
		"/v1/vouchers?sort=oldest":                  "sort",
		"/v1/vouchers?q=%00":                        "q",
		"/v1/vouchers?q=%FF":                        "q",
		"/v1/orders?status=paid,used":               "status",
		"/v1/orders?updated_since=yesterday":        "updated_since",
		"/v1/orders?updated_since=2026-01-01T10:00": "updated_since",
		"/v1/orders?expand=buyer":                   "expand",
		"/v1/orders?shop_id=%00":                    "shop_id",
		"/v1/orders?code=" + unknownCode:            "code",
		"/v1/users/ann/orders?user_id=bob":          "user_id",
		"/v1/users/%00/orders":                      "user",
	} {
		wantRefusal(t, s.get(path, rig.ServiceKey), "invalid_request", parameter)
	}
}
