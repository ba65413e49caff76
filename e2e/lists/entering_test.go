package lists

import (
	"net/http"
	"sync"
	"testing"

	"voucherd/internal/testkit/rig"
)

const shopOrigin = "https://shop.example"

// Nothing here depends on the broker.
func TestWhatBuyersAndShopsAreTold(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	serve(t, d, "--cors-origin", shopOrigin).runAll(map[string]func(*testing.T, shop){
		"a buyer keeps a place until they leave":  keepsAPlace,
		"presses at once make one entry":          entersOnce,
		"an entry obeys the terms":                obeysTheTerms,
		"a token acts on its own entry":           actsOnItsOwnEntry,
		"a page on another origin may leave":      allowsDeleteAcrossOrigins,
		"a draw is the only way in, by a ticket":  keepsOneTicketBeforeADraw,
		"bad terms are refused by name":           refusesBadTerms,
		"terms are read as people write them":     readsLooseTerms,
		"a change keeps what entrants were told":  guardsChanges,
		"a group is read from the claim groups":   func(t *testing.T, s shop) { checksGroups(t, s, "groups") },
		"a group can be changed, and taken away":  changesTheGroup,
		"a pause holds the list back":             servesNobodyWhilePaused,
		"a hidden voucher holds the list back":    servesNobodyWhileHidden,
		"those who wait at the end have lost":     endsTheList,
		"the winner of a free voucher has a code": paysAFreeWin,
		"a buyer wins up to the limit":            winsUpToTheLimit,
	})

	const claim = "https://shop.example/claims.groups"
	serve(t, d, "--groups-claim", claim, "--rate-limit", "3/1h").runAll(map[string]func(*testing.T, shop){
		"a group is read from --groups-claim": func(t *testing.T, s shop) { checksGroups(t, s, claim) },
		"entries and orders share a rate":     limitsTheRate,
	})
	d.MustRun(0, "reconcile")
}

func keepsAPlace(t *testing.T, shop shop) {
	s := shop.create(0, withList)
	s.entry("ann").Want(t, "entry_not_found")
	s.leave("ann").Want(t, "entry_not_found")
	first := s.join("ann")
	rig.WantFields(t, first, "voucher_id", s.id, "user_id", "ann", "status", "waiting", "position", "1")
	rig.WantFields(t, s.join("bob", "cy"), "position", "3")
	rig.Equal(t, "a repeat", string(s.enter("ann").Want(t, "200").Body), string(first.Body))
	s.awaitVoucher("waiting", "3")

	for range 2 {
		rig.WantFields(t, s.leave("ann").Want(t, "200"), "status", "left", "position", "null", "ticket", first.Get("ticket"))
	}
	s.wantQueue("bob", "cy")
	s.awaitVoucher("waiting", "2")
	s.join("ann")
	s.wantQueue("bob", "cy", "ann")
}

func entersOnce(t *testing.T, shop shop) {
	s := shop.create(0, withList)
	replies := make([]rig.Reply, 8)
	var presses sync.WaitGroup
	for n := range replies {
		presses.Go(func() { replies[n] = s.enter("ann") })
	}
	presses.Wait()
	for _, reply := range replies {
		rig.WantFields(t, reply, "ticket", s.entry("ann").Get("ticket"), "position", "1")
	}
	rig.Equal(t, "events", len(s.list(s.path()+"/events?limit=100", rig.AdminKey)), 2)
}

func obeysTheTerms(t *testing.T, shop shop) {
	for terms, refusal := range map[string]string{
		`"begins_at":"2120-12-25T02:00:00Z"`: "not_started",
		`"ends_at":"2020-12-25T02:00:00Z"`:   "ended",
		`"paused":true`:                      "paused",
		`"visibility":"hidden"`:              "voucher_not_found",
	} {
		rig.Equal(t, terms, shop.create(1, withList, terms).enter("ann").Outcome(), refusal)
	}
	sale{shop, "none"}.enter("ann").Want(t, "voucher_not_found")

	s := shop.create(1, `"pay_within":"1h"`)
	for _, call := range []func(string) rig.Reply{s.enter, s.entry, s.leave} {
		call("ann").Want(t, "no_waitlist")
	}
	s.send(rig.Request{Path: s.path() + "/draw"}).Want(t, "draw_not_found")
	s.send(rig.Request{Path: s.path() + "/draw/tickets"}).Want(t, "draw_not_found")
	s.change(`{"waitlist":true}`)
	order := s.buy("ann").Want(t, "201").Get("id")
	rig.WantFields(t, s.enter("ann"), "code", "already_ordered", "order_id", order)
}

func actsOnItsOwnEntry(t *testing.T, shop shop) {
	s := shop.create(0, withList)
	s.join("bob")
	own := rig.Request{Method: http.MethodPost, Path: s.path() + "/entry", Key: rig.Token(t, "ann")}
	rig.WantFields(t, s.wantNewEntry(own), "user_id", "ann", "position", "2")
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		forBob := s.onEntry(method, "bob")
		forBob.Key = own.Key
		s.send(forBob).Want(t, "forbidden")
		wantInvalid(t, s.send(rig.Request{Method: method, Path: own.Path, Key: rig.ServiceKey}), "X-User-ID")
	}
	wantInvalid(t, s.send(rig.Request{Method: http.MethodDelete, Path: own.Path + "?user_id=bob", Key: own.Key}), "user_id")
	wantInvalid(t, s.send(rig.Request{Method: http.MethodPost, Path: own.Path + "?tickets=5", Key: own.Key}), "tickets")
	wantInvalid(t, s.send(rig.Request{Method: http.MethodPost, Path: own.Path, Key: own.Key, Body: `{"user_id":"bob"}`}), "user_id")
	s.wantQueue("bob", "ann")

	own.Method = http.MethodDelete
	rig.WantFields(t, s.send(own), "user_id", "ann", "status", "left")
	s.wantQueue("bob")
}

func allowsDeleteAcrossOrigins(t *testing.T, s shop) {
	for origin, allowed := range map[string]string{shopOrigin: http.MethodDelete, "https://other.example": ""} {
		reply := s.send(rig.Request{Method: http.MethodOptions, Path: "/v1/vouchers/any/entry", Header: map[string]string{
			"Origin": origin, "Access-Control-Request-Method": http.MethodDelete, "Access-Control-Request-Headers": "authorization",
		}})
		rig.Equal(t, "the methods for "+origin, reply.Header.Get("Access-Control-Allow-Methods"), allowed)
	}
}

func limitsTheRate(t *testing.T, shop shop) {
	s := shop.create(0, withList)
	s.buy("ann").Want(t, "sold_out")
	s.join("ann")
	for range 5 {
		s.entry("ann").Want(t, "200")
	}
	s.leave("ann").Want(t, "200")
	s.join("ann")
	s.leave("ann").Want(t, "200")
	refused := s.enter("ann").Want(t, "rate_limited")
	rig.Equal(t, "Retry-After is missing", refused.Header.Get("Retry-After") == "", false)
	rig.WantFields(t, s.entry("ann"), "status", "left")
	rig.WantFields(t, s.join("bob"), "position", "1")
}

func keepsOneTicketBeforeADraw(t *testing.T, shop shop) {
	s := shop.create(1, withDraw)
	s.buy("ann").Want(t, "draw_only")
	ticket := s.join("ann").Get("ticket")
	for range 2 {
		rig.WantFields(t, s.leave("ann"), "status", "left")
		rig.WantFields(t, s.join("ann"), "ticket", ticket, "status", "waiting", "position", "null")
	}
	s.join("bob")
	s.leave("bob").Want(t, "200")
	s.awaitServing()
	rig.Equal(t, "winners before the draw", s.winners(), "")
	rig.WantFields(t, s.send(rig.Request{Path: s.path() + "/draw"}), "status", "open", "source", "local", "entries", "1", "randomness", "null")
	s.awaitVoucher("status", "open")

	s.DrawSoon(s.id)
	s.awaitWin("ann")
	rig.WantFields(t, s.send(rig.Request{Path: s.path() + "/draw"}), "status", "drawn", "entries", "1")
	s.buy("cy").Want(t, "sold_out")
	rig.WantFields(t, s.join("bob"), "position", "1")
	s.d.AwaitProjected(s.id)
	if tickets := s.list(s.path()+"/draw/tickets?limit=1", ""); len(tickets) != 1 || tickets[0] != (item{Ticket: ticket, Status: "won"}) {
		t.Errorf("the draw has %+v, want only ann's %s", tickets, ticket)
	}
	s.patch(`{"draw_at":"2120-12-25T02:00:00Z"}`).Want(t, "draw_has_come")
	s.patch(`{"draw_at":null}`).Want(t, "draw_has_come")
	s.change(`{"title":"other terms still change"}`)
}
