package lists

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

func TestFreeUnitsGoToThoseWhoWait(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		hooks := receiver.New(t)
		s := serve(t, d, hooks.Flags()...)
		s.runAll(map[string]func(*testing.T, shop){
			"after a cancellation, a refund and a restock": func(t *testing.T, s shop) { servesInOrder(t, s, hooks) },
			"after an expiry": passesAnOfferOn,
		})
		// This one is alone, since it flushes the gate.
		s.runAll(map[string]func(*testing.T, shop){"after Redis has forgotten them": survivesAFlush})
		d.MustRun(0, "reconcile", "--deep")
		d.MustRun(0, "log", "verify")
	})
}

func servesInOrder(t *testing.T, shop shop, hooks *receiver.Receiver) {
	s := shop.create(1, withList)
	held := s.buy("first").Want(t, "201").Get("id")
	s.join("ann", "gone", "bob", "cy", "dee", "eve", "fay")
	s.leave("gone").Want(t, "200")

	s.step(held, "cancel")
	s.buy("quick").Want(t, "sold_out")
	anns := s.awaitWin("ann")
	rig.WantFields(t, s.order(anns), "user_id", "ann", "status", "unpaid")
	s.wantQueue("bob", "cy", "dee", "eve", "fay")
	rig.WantFields(t, s.enter("ann").Want(t, "200"), "status", "won", "order_id", anns)
	rig.WantFields(t, s.leave("ann"), "code", "wrong_status", "order_id", anns)

	s.step(anns, "pay")
	s.step(anns, "refund")
	s.step(s.awaitWin("bob"), "cancel")
	s.enter("bob").Want(t, "offer_passed")
	s.awaitWin("cy")
	s.join("ann") // She has paid, so she has not let her offer pass.

	s.change(`{"stock":3}`)
	s.buy("quick").Want(t, "sold_out")
	s.awaitWin("eve")
	s.wantQueue("fay", "ann")

	s.change(`{"stock":6}`)
	s.awaitWin("ann")
	s.buy("quick").Want(t, "201")
	rig.Equal(t, "winners", s.winners(), "ann bob cy dee eve fay ann")
	history := s.list(s.path()+"/orders/"+anns+"/events", rig.ServiceKey)
	rig.Equal(t, "the events of ann's first order", typesOf(history), "VoucherOrdered OrderPaid OrderRefunded")
	s.wantAnnounced(hooks)
}

func typesOf(events []item) string {
	var types []string
	for _, event := range events {
		types = append(types, event.Type)
	}
	return strings.Join(types, " ")
}

// wantAnnounced waits until the receiver has every event of the voucher, each with its buyer and ticket.
func (s sale) wantAnnounced(hooks *receiver.Receiver) {
	s.t.Helper()
	for n, event := range s.list(s.path()+"/events?limit=1000", rig.AdminKey) {
		want := receiver.Event{Type: event.Type, Voucher: s.id, Version: int64(n + 1), User: event.User, Ticket: event.Ticket}
		testkit.Eventually(s.t, fmt.Sprintf("the webhook %+v", want), func() bool {
			return slices.ContainsFunc(hooks.Accepted(), func(hook receiver.Hook) bool {
				want.At, want.Order = hook.Event.At, hook.Event.Order
				return hook.Event == want
			})
		})
	}
	if hook, found := receiver.OutOfOrder(hooks.Accepted()); found {
		s.t.Errorf("%s came after a later event of its order or ticket", hook.Data)
	}
}

func passesAnOfferOn(t *testing.T, shop shop) {
	s := shop.create(0, `"waitlist":true,"pay_within":"1s"`)
	s.join("ann", "bob")
	s.change(`{"stock":1}`)
	s.awaitWin("bob")
	rig.WantFields(t, s.order(s.awaitWin("ann")), "status", "expired")
	s.enter("ann").Want(t, "offer_passed")

	s.awaitVoucher("status", "open")
	s.awaitServing()
	rig.Equal(t, "winners", s.winners(), "ann bob")
}

func survivesAFlush(t *testing.T, shop shop) {
	s, draw := shop.create(0, withList), shop.create(1, withDraw)
	s.join("ann", "bob", "cy", "dee")
	s.leave("bob").Want(t, "200")
	s.leave("dee").Want(t, "200")
	s.join("bob")
	draw.join("ann", "bob")
	draw.leave("bob").Want(t, "200")
	allEntries := func() (entries string) {
		for _, buyer := range []string{"ann", "bob", "cy", "dee"} {
			entries += string(s.entry(buyer).Want(t, "200").Body)
		}
		return entries + string(draw.entry("ann").Want(t, "200").Body) + string(draw.entry("bob").Want(t, "200").Body)
	}
	before, bobsTicket := allEntries(), draw.entry("bob").Get("ticket")

	s.d.FlushGate()
	rig.Equal(t, "the entries", allEntries(), before)
	s.wantQueue("ann", "cy", "bob")
	draw.buy("cy").Want(t, "draw_only")
	rig.WantFields(t, draw.join("bob"), "ticket", bobsTicket)

	// The pause keeps the unit free until the gate is gone, and then no request comes to reload it.
	s.change(`{"stock":1,"paused":true}`)
	s.d.FlushGate()
	s.change(`{"paused":false}`)
	s.d.FlushGate()
	testkit.Eventually(t, "the list to be served", func() bool {
		events := s.d.Events(s.id)
		return events[len(events)-1].OrderID != 0
	})
	rig.Equal(t, "winners", s.winners(), "ann")
	s.wantQueue("cy", "bob")
}

func servesNobodyWhilePaused(t *testing.T, s shop) {
	wantHeldBack(t, s, `"paused":true`, "paused", `"paused":false`)
}

func servesNobodyWhileHidden(t *testing.T, s shop) {
	wantHeldBack(t, s, `"visibility":"hidden"`, "voucher_not_found", `"visibility":"public"`)
}

func wantHeldBack(t *testing.T, shop shop, closing, refusal, opening string) {
	t.Helper()
	s := shop.create(0, withList)
	s.join("ann", "bob", "cy")
	s.change(`{"stock":1,` + closing + `}`)
	s.enter("late").Want(t, refusal)
	s.enter("ann").Want(t, "200")
	s.leave("ann").Want(t, "200")
	s.awaitServing()
	s.wantQueue("bob", "cy")

	s.change(`{` + opening + `}`)
	s.buy("quick").Want(t, "sold_out")
	s.awaitWin("bob")
	s.wantQueue("cy")
}

func endsTheList(t *testing.T, shop shop) {
	s := shop.create(0, withList)
	s.join("ann", "bob")
	rig.WantFields(t, s.change(`{"stock":1,"ends_at":"2020-12-25T02:00:00Z"}`), "status", "ended", "waiting", "0")
	s.awaitServing()
	rig.WantFields(t, s.entry("ann"), "status", "lost", "position", "null")
	rig.WantFields(t, s.leave("ann").Want(t, "200"), "status", "lost")
	s.enter("ann").Want(t, "ended")
	s.enter("late").Want(t, "ended")
	rig.Equal(t, "winners", s.winners(), "")

	s.change(`{"ends_at":null}`)
	s.awaitWin("ann")
	s.wantQueue("bob")
}

func paysAFreeWin(t *testing.T, shop shop) {
	s := shop.create(0, `"waitlist":true,"payment":"none","codes":"generated"`)
	s.join("ann", "bob")
	s.change(`{"stock":1}`)
	anns := s.awaitWin("ann")
	s.step(anns, "refund")
	bobs := s.order(s.awaitWin("bob"))
	rig.WantFields(t, bobs, "status", "paid")
	check := rig.Request{Method: http.MethodPost, Path: "/v1/redemptions/check", Key: rig.ServiceKey, Body: `{"code":"` + bobs.Get("code") + `"}`}
	rig.WantFields(t, s.send(check), "user_id", "bob", "redeemable", "true")
}

func winsUpToTheLimit(t *testing.T, shop shop) {
	s := shop.create(5, withList, `"per_user_limit":2`)
	s.join("ann")
	first := s.awaitWin("ann")
	s.awaitServing()
	rig.Equal(t, "winners of one entry", s.winners(), "ann")

	rig.WantFields(t, s.enter("ann").Want(t, "200"), "status", "won", "order_id", first)
	s.step(first, "pay").Want(t, "200")
	s.join("ann")
	second := s.awaitWin("ann")
	rig.Equal(t, "the second win is the first", second == first, false)
	rig.WantFields(t, s.enter("ann").Want(t, "200"), "status", "won", "order_id", second)
	s.awaitVoucher("remaining", "3")
}
