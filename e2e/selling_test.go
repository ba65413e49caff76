package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// pair is two instances of one deployment. Scenarios share it, each with vouchers of its own.
type pair struct {
	*rig.Deployment
	a, b shop
}

func (p pair) either(n int) shop { return []shop{p.a, p.b}[n%2] }

func TestTwoInstances(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		p := pair{d, serve(d, "--rate-limit", "off"), serve(d, "--rate-limit", "off")}
		for _, scenario := range []struct {
			name string
			run  func(*testing.T, pair)
		}{
			{"a thousand buyers for a hundred units", thousandBuyers},
			{"one buyer sends a hundred requests", oneEagerBuyer},
			{"orders before the window opens", beforeTheWindow},
			{"refusals come in their order", orderOfRefusals},
			{"idempotency keys", idempotencyKeys},
			{"ordinary vouchers and limits above one", limits},
			{"creating twice", creatingTwice},
			{"changes hold on both at once", changes},
			{"changes race for one ETag", racingChanges},
			{"the history comes from the log", history},
			{"the last unit expires and is sold again", lastUnitExpires},
			{"cancel races expiry", cancelRacesExpiry},
			{"pay races cancel", payRacesCancel},
			{"an event is delivered again", deliveredAgain},
			{"an order id passes through JavaScript and Lua", longOrderID},
			{"a flush forgets no buyer", flushForgetsNobody},
			{"the lifecycle with a flush between all steps", lifecycleWithFlushes},
			{"redis is flushed mid-sale", flushMidSale},
			{"redis loses one key mid-sale", keyLossMidSale},
			{"redis restarts from an older snapshot mid-sale", snapshotMidSale},
		} {
			t.Run(scenario.name, func(t *testing.T) {
				own := *d
				own.T = t
				scenario.run(t, pair{&own, p.a, p.b})
			})
		}
	})
}

func thousandBuyers(t *testing.T, p pair) {
	p.a.flash("crowd", 100)
	replies := rig.AtOnce(1000, func(n int) rig.Reply { return p.either(n).buy("crowd", buyer(n)) })
	wantOutcomes(t, replies, map[string]int{"201": 100, "sold_out": 900})
	orders := winners(replies)
	rig.Equal(t, "different buyers", len(slices.Compact(slices.Sorted(maps.Values(orders)))), 100)
	wantBooks(t, p.Deployment, "crowd", orders, 0, p.a, p.b)
}

func oneEagerBuyer(t *testing.T, p pair) {
	p.a.flash("eager", 100)
	replies := rig.AtOnce(100, func(n int) rig.Reply { return p.either(n).buy("eager", "alice") })
	wantOutcomes(t, replies, map[string]int{"201": 1, "already_ordered": 99})
	orders := winners(replies)
	for _, reply := range replies {
		rig.Equal(t, "the buyer of the order named", orders[reply.Get("id")+reply.Get("order_id")], "alice")
	}
	wantBooks(t, p.Deployment, "eager", orders, 99, p.a, p.b)
}

func beforeTheWindow(t *testing.T, p pair) {
	rig.Equal(t, "status", p.a.flash("early", 10, `"begins_at":"2120-01-01T00:00:00Z"`).Get("status"), "scheduled")
	wantOutcomes(t, rig.AtOnce(20, func(n int) rig.Reply { return p.either(n).buy("early", buyer(n)) }), map[string]int{"not_started": 20})
	wantBooks(t, p.Deployment, "early", nil, 10, p.a, p.b)
}

func orderOfRefusals(t *testing.T, p pair) {
	p.a.flash("refusals", 1)
	id := p.a.win(t, "refusals", "alice")
	for _, stage := range []struct{ change, refusal, status string }{
		{`{"paused":true,"begins_at":"2120-01-01T00:00:00Z"}`, "paused", "paused"},
		{`{"paused":false}`, "not_started", "scheduled"},
		{`{"begins_at":null,"ends_at":"2020-01-01T00:00:00Z"}`, "ended", "ended"},
		{`{"ends_at":null}`, "sold_out", "sold_out"},
	} {
		rig.Equal(t, "status", p.a.patch("refusals", stage.change).Get("status"), stage.status)
		p.b.buy("refusals", "bob").Want(t, stage.refusal)
		rig.Equal(t, "the winner's order", p.b.buy("refusals", "alice").Want(t, "already_ordered").Get("order_id"), id)
	}
}

func idempotencyKeys(t *testing.T, p pair) {
	p.a.flash("keys", 10, `"per_user_limit":5`)
	replies := rig.AtOnce(20, func(n int) rig.Reply { return p.either(n).buyWithKey("keys", "alice", "k") })
	wantOutcomes(t, replies, map[string]int{"201": 20})
	id := replies[0].Get("id")
	rig.Equal(t, "the order at Location", p.b.get(replies[0].Header.Get("Location"), rig.ServiceKey).Get("id"), id)
	rig.Equal(t, "with the key in quotes", p.a.buyWithKey("keys", "alice", `"k"`).Get("id"), id)
	replies = append(replies, p.a.buyWithKey("keys", "bob", "k"), p.a.buyWithKey("keys", "alice", "other"))

	p.a.step("keys", id, "cancel").Want(t, "200")
	p.a.patch("keys", `{"paused":true}`).Want(t, "200")
	again := p.b.buyWithKey("keys", "alice", "k").Want(t, "201")
	rig.Equal(t, "the repeat of a cancelled order", again.Get("id")+" "+again.Get("status"), id+" cancelled")
	wantBooks(t, p.Deployment, "keys", winners(replies), 8, p.a)
}

func limits(t *testing.T, p pair) {
	p.a.flash("three", 10, `"per_user_limit":3`)
	replies := rig.AtOnce(10, func(n int) rig.Reply { return p.either(n).buy("three", "alice") })
	wantOutcomes(t, replies, map[string]int{"201": 3, "already_ordered": 7})
	p.a.step("three", slices.Collect(maps.Keys(winners(replies)))[0], "cancel").Want(t, "200")
	p.b.win(t, "three", "alice")
	p.b.buy("three", "alice").Want(t, "already_ordered")

	p.a.Create(`{"id":"ordinary","kind":"ordinary","title":"t"}`)
	wantOutcomes(t, rig.AtOnce(10, func(n int) rig.Reply { return p.either(n).buy("ordinary", "alice") }), map[string]int{"201": 10})
	testkit.Eventually(t, "ten unpaid orders and no stock", func() bool {
		return p.b.voucher("ordinary").Get("stock_breakdown") == `{"available":null,"unpaid":10,"paid":0,"redeemed":0,"lapsed":0}`
	})
	contains(t, p.a.patch("ordinary", `{"stock":5}`).Want(t, "invalid_request").Get("detail"), "stock")

	p.a.Create(`{"id":"ordinary-once","kind":"ordinary","title":"t","per_user_limit":1}`)
	p.a.win(t, "ordinary-once", "alice")
	p.b.buy("ordinary-once", "alice").Want(t, "already_ordered")
}

func creatingTwice(t *testing.T, p pair) {
	p.b.buy("twice", "alice").Want(t, "voucher_not_found")
	p.a.flash("twice", 5)
	p.b.win(t, "twice", "alice")
	p.a.patch("twice", `{"stock":6}`).Want(t, "200")
	rig.Equal(t, "remaining", p.b.flash("twice", 5).Want(t, "200").Get("remaining"), "5")
	p.b.post("/v1/vouchers", rig.AdminKey, `{"id":"twice","title":"100 for 80","stock":6}`).Want(t, "voucher_exists")
	rig.Equal(t, "events", len(p.Events("twice")), 3)
}

func TestOrderIsKnownWithoutAProjector(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := serve(d, "--roles", "api")
		s.flash("v", 10)
		id := s.win(t, "v", "alice")
		rig.Equal(t, "the order named", s.buy("v", "alice").Want(t, "already_ordered").Get("order_id"), id)
		rig.Equal(t, "status", s.order("v", id).Want(t, "200").Get("status"), "unpaid")

		worker := serve(d, "--roles", "projector")
		worker.voucher("v").Want(t, "not_found")
		wantBooks(t, d, "v", map[string]string{id: "alice"}, 9, s)
	})
}

func TestWindowIgnoresTheServersZone(t *testing.T) {
	d := rig.AnyBroker(t)
	instance := d.Prepare("--rate-limit", "off")
	instance.Env = []string{"TZ=America/Los_Angeles"}
	s := start(d, instance)
	rig.Equal(t, "begins_at", s.flash("fixed", 1, `"begins_at":"2026-12-25T10:00:00+08:00"`).Get("begins_at"), "2026-12-25T02:00:00Z")
	contains(t, s.post("/v1/vouchers", rig.AdminKey, `{"title":"t","stock":1,"begins_at":"2026-12-25 10:00"}`).Want(t, "invalid_request").Get("detail"), "begins_at", "--timezone")

	opens := time.Now().Add(time.Second).In(time.FixedZone("", 8*3600))
	s.flash("soon", 1, fmt.Sprintf(`"begins_at":%q`, opens.Format(time.RFC3339Nano)))
	var reply rig.Reply
	testkit.Eventually(t, "the sale to open", func() bool {
		sent := time.Now()
		reply = s.buy("soon", "alice")
		if reply.Outcome() == "not_started" && sent.After(opens) {
			t.Fatalf("still closed at %s, after %s", sent, opens)
		}
		return reply.Outcome() != "not_started"
	})
	if created := moment(t, reply.Want(t, "201"), "created_at"); created.Before(opens.Truncate(time.Microsecond)) {
		t.Errorf("sold at %s, before %s", created, opens)
	}

	zoned := serve(d, "--timezone", "Asia/Shanghai")
	rig.Equal(t, "begins_at", zoned.flash("local", 1, `"begins_at":"2026-12-25 10:00"`).Get("begins_at"), "2026-12-25T02:00:00Z")
}

func moment(t *testing.T, reply rig.Reply, field string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339Nano, reply.Get(field))
	rig.Check(t, err)
	return parsed
}
