package settlement

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

func TestTheShapeOfTheReplies(t *testing.T) {
	d, h := rig.AnyBroker(t), oneDinner(t)
	h.create("unsold", terms{"A", 1, "CNY"})
	h.create("sly", terms{"=1+1", 5, "EUR"})
	h.create("numbered", terms{"007", 5, "EUR"})
	h.order("sly", moment(t, "2025-06-02T10:00:00Z"), 0, paid, refunded)
	h.order("numbered", moment(t, "2025-06-02T10:00:00Z"), 0, paid)
	api := h.serve(t, d)
	const dinnerUndone = `{"day":"2025-06-04","shop_id":"A","currency":"CNY","paid":{"count":0,"amount":0},` +
		`"refunded":{"count":0,"amount":0},"redeemed":{"count":-1,"amount":-8000}}`
	for path, want := range map[string]string{
		settlementPath + "from=2025-06-04&to=2025-06-04":                   `{"timezone":"UTC","items":[` + dinnerUndone + `]}`,
		settlementPath + "from=2025-06-01&to=2025-06-01&timezone=%2B05:30": `{"timezone":"+05:30","items":[]}`,
		settlementPath + "to=0001-01-01":                                   `{"timezone":"UTC","items":[]}`,
		settlementPath + "to=9999-12-31&timezone=-12:00":                   `{"timezone":"-12:00","items":[]}`,
		"/v1/vouchers/unsold/sales":                                        `{"step":"minute","items":[],"next":null}`,
		"/v1/vouchers/sly/sales?step=day&timezone=Asia/Kolkata": `{"step":"day","items":[` +
			`{"at":"2025-06-01T18:30:00Z","ordered":1,"paid":1,"refunded":1,"redeemed":0}],"next":null}`,
	} {
		reply := get(api, path).Want(t, "200")
		rig.Equal(t, path, string(reply.Body), want+"\n")
		rig.Equal(t, "the type of "+path, reply.Header.Get("Content-Type"), "application/json")
		rig.Equal(t, "the caching of "+path, reply.Header.Get("Cache-Control"), "private, no-store")
	}

	file := send(api, rig.Request{Path: settlementPath + "to=2025-06-30", Key: rig.AdminKey, Header: map[string]string{"Accept": "text/csv"}})
	rig.Equal(t, "the CSV", string(file.Want(t, "200").Body), "\uFEFF"+strings.Join([]string{
		"day,shop_id,currency,paid_count,paid_amount,refunded_count,refunded_amount,redeemed_count,redeemed_amount",
		`2025-06-02,"=""007""",EUR,1,5,0,0,0,0`,
		"2025-06-02,'=1+1,EUR,1,5,1,5,0,0",
		"2025-06-02,A,CNY,1,8000,0,0,0,0",
		"2025-06-03,A,CNY,0,0,0,0,1,8000",
		"2025-06-04,A,CNY,0,0,0,0,-1,-8000",
		"",
	}, "\r\n"))
	for name, want := range map[string]string{
		"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": `attachment; filename="settlement.csv"`,
		"Cache-Control": "private, no-store", "Vary": "Accept",
	} {
		rig.Equal(t, name, file.Header.Get(name), want)
	}
}

func TestStaffSeeTheirOwnShop(t *testing.T) {
	d, h := rig.AnyBroker(t), &history{}
	for _, shopID := range []string{"A", "B"} {
		h.create("of-"+shopID, terms{shopID, 1, "CNY"})
		h.order("of-"+shopID, moment(t, "2025-06-02T10:00:00Z"), 0, paid)
	}
	api := h.serve(t, d)
	for _, test := range []struct{ role, ownShop, askedShop, want string }{
		{"viewer", "", "", "A B"}, {"support", "", "B", "B"}, {"merchant", "A", "", "A"}, {"viewer", "A", "A", "A"}, {"merchant", "A", "B", ""},
	} {
		reply := send(api, rig.Request{Path: settlementPath + "to=2025-06-02&shop_id=" + test.askedShop, Key: d.StaffToken(test.role, "sam", test.ownShop)})
		var shops []string
		for _, line := range settlementLines(t, reply) {
			shops = append(shops, strings.Trim(strings.Fields(line)[1], `"`))
		}
		rig.Equal(t, fmt.Sprintf("the shops of %+v", test), strings.Join(shops, " "), test.want)
	}
	merchant := d.StaffToken("merchant", "sam", "A")
	send(api, rig.Request{Path: "/v1/vouchers/of-A/sales", Key: merchant}).Want(t, "200")
	send(api, rig.Request{Path: "/v1/vouchers/of-B/sales", Key: merchant}).Want(t, "forbidden")
	for _, path := range []string{settlementPath, "/v1/vouchers/of-A/sales"} {
		send(api, rig.Request{Path: path}).Want(t, "unauthenticated")
		send(api, rig.Request{Path: path, Key: rig.Token(t, "ann")}).Want(t, "forbidden")
		send(api, rig.Request{Path: path, Key: d.StaffToken("till", "sam", "A")}).Want(t, "forbidden")
	}
}

func TestWithoutParametersTheReportEndsTodayInTheInstancesZone(t *testing.T) {
	d, h := rig.AnyBroker(t), &history{}
	// It is near noon there, so the date cannot change during the test, and it is not the date in UTC.
	now := time.Now().UTC().Truncate(time.Second)
	hoursAhead := -12 - now.Hour()
	if now.Hour() >= 12 {
		hoursAhead += 47
	}
	zone := time.FixedZone(fmt.Sprintf("%+03d:00", hoursAhead), hoursAhead*3600)
	h.create("dinner", terms{"A", 8000, "CNY"})
	for _, daysAgo := range []int{31, 30, 0} {
		h.order("dinner", now.AddDate(0, 0, -daysAgo), 0, paid)
	}
	reply := get(h.serve(t, d, "--timezone="+zone.String()), settlementPath)
	rig.Equal(t, "the zone", reply.Get("timezone"), zone.String())
	sameLines(t, "the report", settlementLines(t, reply), []string{
		now.In(zone).AddDate(0, 0, -30).Format(time.DateOnly) + ` "A" "CNY" 1/8000 0/0 0/0`,
		now.In(zone).Format(time.DateOnly) + ` "A" "CNY" 1/8000 0/0 0/0`,
	})
}

func TestBadInputIsNamed(t *testing.T) {
	api := oneDinner(t).serve(t, rig.AnyBroker(t))
	const salesPath = "/v1/vouchers/dinner/sales?"
	for path, named := range map[string]string{
		settlementPath + "from=2025-02-30":               "from must be a day",
		settlementPath + "to=yesterday":                  "to must be a day",
		settlementPath + "to=2025-06-01T10:00:00Z":       "to must be a day",
		settlementPath + "from=2025-06-02&to=2025-06-01": "from (2025-06-02) must not be after to (2025-06-01)",
		settlementPath + "from=2025-01-01&to=2026-01-02": "at most 366 days",
		settlementPath + "from=0001-01-01&to=9999-12-31": "at most 366 days",
		settlementPath + "timezone=Mars/Olympus":         `timezone "Mars/Olympus"`,
		settlementPath + "timezone=%2B25:00":             `timezone "+25:00"`,
		settlementPath + "timezone=Asia":                 `timezone "Asia"`,
		settlementPath + "timezone=%2B24:60":             "timezone",
		settlementPath + "timezone=Local":                "timezone must name a zone",
		settlementPath + "shop=A":                        `unknown parameter "shop"`,
		settlementPath + "limit=5":                       `unknown parameter "limit"`,
		settlementPath + "shop_id=A&shop_id=B":           "shop_id is given twice",
		settlementPath + "shop_id=%00":                   "shop_id",
		salesPath + "step=week":                          "step must be",
		salesPath + "timezone=8":                         `timezone "8"`,
		salesPath + "from=2025-06-01":                    `unknown parameter "from"`,
		salesPath + "limit=0":                            "limit must be",
		salesPath + "cursor=ZTox":                        "cursor must be", // That of a history.
		salesPath + "cursor=cDo5OTk5OTk5OTk5OTk5OTk5":    "cursor must be", // Past the year 9999.
	} {
		reply := get(api, path)
		if reply.Outcome() != "invalid_request" || !strings.Contains(reply.Get("detail"), named) {
			t.Errorf("%s: got %s, want a 400 with %q", path, reply, named)
		}
	}
	get(api, "/v1/vouchers/unknown/sales").Want(t, "voucher_not_found")
}
