package till

import (
	"net/http"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestAVoidPausesTheSaleAndCancelsItsUnpaidOrders(t *testing.T) {
	s := serve(t, rig.AnyBroker(t))
	merchant, id := s.d.StaffToken("merchant", "mia", "A"), s.create(ofShopA, withCodes)
	paid, unpaid, bystander := s.paid(id, "ann"), s.place(id, "bob"), s.place(s.create(ofShopA), "bob")
	wantRefusal(t, s.post(voucherPath(id)+"/void", merchant, `{"refund":true}`), "invalid_request", "refund")

	reply := s.post(voucherPath(id)+"/void", merchant, `{"reason":"wrong price"}`)
	rig.WantFields(t, reply, "status", "paused")
	rig.Equal(t, "200 means that none is unpaid", reply.Status == http.StatusOK, parse[item](t, reply.Get("stock_breakdown")).get("unpaid") == "0")
	s.awaitStatus(unpaid, "cancelled")
	rig.WantFields(t, s.post(voucherPath(id)+"/void", rig.AdminKey, "").Want(t, "200"), "remaining", "99")
	events := s.events(id)[4:]
	rig.Equal(t, "the events", column(events, "type"), "VoucherChanged OrderCancelled")
	rig.Equal(t, "their actors", column(events, "actor"), "merchant:mia merchant:mia")
	rig.Equal(t, "the reason", events[0].get("reason"), "wrong price")
	rig.WantFields(t, s.get(voucherPath(id), ""), "id", id, "voided_by", "")

	s.buy(id, "cy").Want(t, "paused")
	s.redeem(merchant, paid.code, "r-1").Want(t, "200")
	rig.WantFields(t, s.read(bystander), "status", "unpaid")

	s.patch(id, `{"paused":false}`).Want(t, "200")
	again := s.place(id, "bob")
	s.patch(id, `{"paused":true}`).Want(t, "200")
	s.step(again, "pay", "p-1").Want(t, "200")
	s.wantStoresToAgree()
}

func TestAVoidIsFinishedAfterItsInstanceIsKilled(t *testing.T) {
	d := rig.AnyBroker(t)
	// Without Postgres the first instance cannot find the orders, so it is sure to die before it has finished.
	first, postgres := serveBehindProxy(t, d)
	takeDown(postgres)
	id := first.create()
	orders := rig.AtOnce(20, func(n int) rig.Reply { return first.buy(id, buyer(n)) })
	first.post(voucherPath(id)+"/void", rig.AdminKey, "").Want(t, "202")
	rig.WantFields(t, first.step(orderOf(orders[0]), "pay", "p-1"), "code", "wrong_status", "order_status", "cancelled")
	first.Kill()

	second := serve(t, d)
	second.awaitVoucher(id, "stock_breakdown", `{"available":100,"unpaid":0,"paid":0,"redeemed":0,"lapsed":0}`)
	for _, reply := range orders {
		rig.WantFields(t, second.read(orderOf(reply)), "status", "cancelled", "closing_reference", "void")
	}
	second.wantStoresToAgree()
}
