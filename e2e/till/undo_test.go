package till

import (
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestUndo(t *testing.T) {
	s := serve(t, rig.AnyBroker(t))
	s.run("the order is paid again", undoesARedemption)
	s.run("a retry never reverses a later redemption", retriesAnUndo)
	s.run("a till undoes only its own", confinesATill)
	s.run("a redemption without a reference needs none", undoesWithoutAReference)
	s.run("bad input is told why", refusesBadUndos)
	s.wantStoresToAgree()
}

// redeemed returns an order of shop A that till-1 has redeemed under r-1, and that till's token.
func (s shop) redeemed() (o order, till string) {
	s.t.Helper()
	o, till = s.paid(s.create(ofShopA, withCodes), "ann"), s.d.StaffToken("till", "till-1", "A")
	s.redeem(till, o.code, "r-1").Want(s.t, "200")
	return o, till
}

func undoesARedemption(t *testing.T, s shop) {
	o, till := s.redeemed()
	reply := s.undo(till, o, "r-1").Want(t, "200")
	event := s.events(o.voucherID)[4]
	rig.Equal(t, "the event", event.get("type")+", "+event.get("reference")+", "+event.get("reason"), "OrderUnredeemed, r-1, wrong table")
	rig.WantFields(t, reply, "status", "paid", "redeemed_at", "", "redeemed_by", "", "closing_reference", "", "updated_at", event.get("at"))
	s.awaitVoucher(o.voucherID, "stock_breakdown", `{"available":99,"unpaid":0,"paid":1,"redeemed":0,"lapsed":0}`)
	s.d.AwaitProjected(o.voucherID)
	rig.Equal(t, "the order in Postgres", s.get("/v1/orders/"+o.id, rig.ServiceKey).String(), s.read(o).String())

	stream, err := s.d.JetStream().StreamNameBySubject(t.Context(), "vouchers."+o.voucherID+".unredeemed")
	rig.Check(t, err)
	log, err := s.d.JetStream().Stream(t.Context(), stream)
	rig.Check(t, err)
	_, err = log.GetLastMsgForSubject(t.Context(), "vouchers."+o.voucherID+".unredeemed")
	rig.Check(t, err)
}

func retriesAnUndo(t *testing.T, s shop) {
	o, till := s.redeemed()
	rig.Equal(t, "undos at once", outcomes(rig.AtOnce(4, func(int) rig.Reply { return s.undo(till, o, "r-1") })), "map[200:4]")
	rig.WantFields(t, s.redeem(till, o.code, "r-1"), "code", "redemption_undone", "order_status", "paid")
	s.redeem(till, o.code, "r-2").Want(t, "200")
	rig.WantFields(t, s.undo(till, o, "r-1").Want(t, "200"), "status", "redeemed", "closing_reference", "r-2")
	s.redeem(till, o.code, "r-1").Want(t, "redemption_undone")
	s.step(o, "redeem", "r-1").Want(t, "redemption_undone")
	rig.Equal(t, "history", s.history(o), "VoucherOrdered OrderPaid OrderRedeemed OrderUnredeemed OrderRedeemed")
}

func confinesATill(t *testing.T, s shop) {
	o, _ := s.redeemed()
	other := s.d.StaffToken("till", "till-2", "A")
	wantRefusal(t, s.undo(other, o, "r-1"), "forbidden", "its own")
	rig.WantFields(t, s.undo(s.d.StaffToken("support", "sam", "A"), o, "r-1"), "status", "paid")
	s.undo(other, o, "r-1").Want(t, "forbidden")
}

func undoesWithoutAReference(t *testing.T, s shop) {
	o := s.paid(s.create(), "ann")
	undo := func() rig.Reply { return s.post(o.path()+"/unredeem", rig.ServiceKey, "") }
	undo().Want(t, "wrong_status")
	s.step(o, "redeem", "").Want(t, "200")
	rig.WantFields(t, undo(), "status", "paid")
	rig.WantFields(t, undo(), "status", "paid")
	s.step(o, "redeem", "").Want(t, "redemption_undone") // It may be a late retry.
	s.step(o, "redeem", "r-2").Want(t, "200")
	rig.WantFields(t, undo(), "status", "redeemed")
	rig.WantFields(t, s.undo(rig.ServiceKey, o, "r-2").Want(t, "200"), "status", "paid")
}

func refusesBadUndos(t *testing.T, s shop) {
	o, till := s.redeemed()
	for _, reference := range []string{"", "r-9"} {
		wantRefusal(t, s.undo(till, o, reference), "wrong_status", "reference")
	}
	for _, reason := range []string{strings.Repeat("x", 5000), "a\x00b"} {
		wantRefusal(t, s.post(o.path()+"/unredeem", till, object("reference", "r-1", "reason", reason)), "invalid_request", "reason")
	}
	rig.WantFields(t, s.read(o), "status", "redeemed")
}
