package till

import (
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestValidity(t *testing.T) {
	s := serve(t, rig.AnyBroker(t), "--timezone", "Asia/Shanghai")
	s.run("nothing is redeemed before use_from", waitsForUseFrom)
	s.run("the earlier end holds", takesTheEarlierEnd)
	s.run("use_by moves only later", movesUseByLater)
	s.run("a date includes its day", readsDates)
	s.run("bad input names its field", refusesBadValidity)
	s.run("an order lapses after valid_for, and keeps its unit until it is refunded", lapsesAfterValidFor)
	s.run("paid orders lapse at use_by, and stay so when it moves", lapsesAtUseBy)
	s.wantStoresToAgree()
}

func waitsForUseFrom(t *testing.T, s shop) {
	o := s.paid(s.create(withCodes, term("use_from", fromNow(time.Hour))), "ann")
	rig.WantFields(t, s.check(rig.ServiceKey, o.code), "status", "paid", "redeemable", "false", "reason", "not_valid_yet")
	wantRefusal(t, s.redeem(rig.ServiceKey, o.code, "r-1"), "not_valid_yet", "use_from")
	s.step(o, "redeem", "r-1").Want(t, "not_valid_yet")

	useFrom := fromNow(2 * time.Second)
	soon := s.paid(s.create(term("use_from", useFrom)), "ann")
	testkit.Eventually(t, "the redemption", func() bool { return s.step(soon, "redeem", "r-1").Outcome() == "200" })
	rig.Equal(t, "it was redeemed too early", timeOf(t, s.read(soon).Get("redeemed_at")).Before(timeOf(t, useFrom)), false)
}

func takesTheEarlierEnd(t *testing.T, s shop) {
	useBy := fromNow(48 * time.Hour)
	rig.WantFields(t, s.read(s.paid(s.create(term("use_by", useBy), `"valid_for":"3d"`), "ann")), "use_by", useBy)

	id := s.create(term("use_by", useBy), `"valid_for":"1d"`)
	reply := s.read(s.paid(id, "ann"))
	rig.WantFields(t, reply, "use_by", stamp(timeOf(t, reply.Get("paid_at")).Add(24*time.Hour)))
	rig.WantFields(t, s.read(s.place(id, "bob")), "use_by", "")
	rig.WantFields(t, s.read(s.paid(s.create(), "ann")), "use_by", "")
}

func movesUseByLater(t *testing.T, s shop) {
	o := s.paid(s.create(term("use_by", fromNow(2*time.Hour))), "ann")
	wantRefusal(t, s.patch(o.voucherID, object("use_by", fromNow(time.Hour))), "invalid_request", "use_by", "later")
	later := fromNow(3 * time.Hour)
	rig.WantFields(t, s.patch(o.voucherID, object("use_by", later)), "use_by", later)
	rig.WantFields(t, s.read(o), "use_by", later)
	s.d.AwaitProjected(o.voucherID)
	rig.WantFields(t, s.get("/v1/orders/"+o.id, rig.ServiceKey), "use_by", later)

	s.patch(o.voucherID, `{"use_by":null}`).Want(t, "200")
	rig.WantFields(t, s.read(o), "use_by", "")
	wantRefusal(t, s.patch(o.voucherID, object("use_by", later)), "invalid_request", "use_by")
	wantRefusal(t, s.patch(o.voucherID, object("use_from", later)), "invalid_request", "use_from", "cannot be changed")
	wantRefusal(t, s.patch(o.voucherID, object("valid_for", "1d")), "invalid_request", "valid_for", "cannot be changed")
}

func readsDates(t *testing.T, s shop) {
	reply := s.get(voucherPath(s.create(`"use_from":"2099-12-25","use_by":"2099-12-25"`)), "")
	rig.WantFields(t, reply, "use_from", "2099-12-24T16:00:00Z", "use_by", "2099-12-25T16:00:00Z")
}

func refusesBadValidity(t *testing.T, s shop) {
	for terms, field := range map[string]string{
		`"use_from":"soon"`: "use_from",
		`"use_from":"2099-01-01T00:00:00Z","valid_for":"30d"`: "valid_for",
		`"use_by":1700000000`:   "use_by",
		`"use_by":"2099-02-30"`: "use_by",
		`"use_by":"2020-01-01"`: "use_by",
		`"valid_for":30`:        "valid_for",
		`"valid_for":"30"`:      "valid_for",
		`"valid_for":"0s"`:      "valid_for",
		`"valid_for":"-1d"`:     "valid_for",
		`"valid_for":"3661d"`:   "valid_for",

		`"use_from":"2099-02-01","use_by":"2099-01-01"`:  "use_from",
		`"begins_at":"2099-02-01","use_by":"2099-01-01"`: "begins_at",
	} {
		wantRefusal(t, s.post("/v1/vouchers", rig.AdminKey, voucherBody(`"id":"refused"`, terms)), "invalid_request", field)
	}
	s.get("/v1/vouchers/refused", rig.AdminKey).Want(t, "voucher_not_found")
}

func lapsesAfterValidFor(t *testing.T, s shop) {
	o := s.paid(s.create(withCodes, `"stock":1,"valid_for":"1s"`), "ann")
	useBy := s.read(o).Get("use_by")
	testkit.Eventually(t, "a lapse that nobody has asked for", func() bool { return strings.HasSuffix(column(s.events(o.voucherID), "type"), "OrderLapsed") })
	lapse := s.events(o.voucherID)[3]
	rig.Equal(t, "actor", lapse.get("actor"), "system")
	rig.Equal(t, "it lapsed too early", lapse.get("at") < useBy, false)
	rig.WantFields(t, s.check(rig.ServiceKey, o.code), "status", "lapsed", "redeemable", "false", "use_by", useBy, "lapsed_at", lapse.get("at"))
	rig.WantFields(t, s.redeem(rig.ServiceKey, o.code, "r-1"), "code", "wrong_status", "order_status", "lapsed")
	s.awaitVoucher(o.voucherID, "stock_breakdown", `{"available":0,"unpaid":0,"paid":0,"redeemed":0,"lapsed":1}`)
	s.buy(o.voucherID, "bob").Want(t, "sold_out")
	s.buy(o.voucherID, "ann").Want(t, "already_ordered")
	s.d.AwaitProjected(o.voucherID)
	rig.Equal(t, "the lapsed orders", column(s.list("/v1/orders?status=lapsed&voucher_id="+o.voucherID, rig.ServiceKey), "id"), o.id)

	rig.WantFields(t, s.step(o, "refund", "refund-1"), "status", "refunded", "lapsed_at", lapse.get("at"))
	s.awaitVoucher(o.voucherID, "stock_breakdown", `{"available":1,"unpaid":0,"paid":0,"redeemed":0,"lapsed":0}`)
	s.place(o.voucherID, "ann")
}

func lapsesAtUseBy(t *testing.T, s shop) {
	// A slow machine may miss a near use_by, so each try leaves more time.
	var unused, used order
	var useBy string
	for lead := 2 * time.Second; used.id == ""; lead *= 2 {
		useBy = fromNow(lead)
		id := s.post("/v1/vouchers", rig.AdminKey, voucherBody(free, term("use_by", useBy))).Get("id")
		unused = orderOf(s.buy(id, "ann"))
		used = orderOf(s.step(orderOf(s.buy(id, "bob")), "redeem", "r-1"))
		if used.id == "" && stamp(time.Now()) < useBy {
			t.Fatal("no order could be placed and redeemed before use_by")
		}
	}
	s.awaitStatus(unused, "lapsed")
	rig.WantFields(t, s.read(used), "status", "redeemed")
	s.buy(used.voucherID, "cy").Want(t, "ended")

	s.undo(rig.ServiceKey, used, "r-1").Want(t, "200")
	s.awaitStatus(used, "lapsed")
	s.patch(used.voucherID, object("use_by", fromNow(time.Hour))).Want(t, "200")
	rig.WantFields(t, s.read(unused), "status", "lapsed", "use_by", useBy)
	s.step(s.place(used.voucherID, "cy"), "redeem", "r-2").Want(t, "200")
}
