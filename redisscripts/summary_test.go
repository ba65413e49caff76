package redisscripts

import (
	"testing"
	"time"

	"voucherd/domain"
)

func (v *voucher) life(part string) time.Duration {
	return must(v.client.PTTL(ctx, key(v.id, part)).Result())
}

func (v *voucher) inspect() *Snapshot { return must(v.Inspect(ctx, v.id)) }

// soldOnce is a voucher of two units, of which alice has one.
func soldOnce(g *Gate) *voucher {
	v := onSale(g, flash(2))
	v.commit(v.decide("a", place("alice", "k")))
	return v
}

func (v *voucher) forget() { must(v.client.Del(ctx, gateKeys(v.id)...).Result()) }

func wantSummary(t *testing.T, v *voucher) {
	t.Helper()
	if snapshot := v.inspect(); snapshot.State != Summary || !snapshot.Whole || snapshot.Mark.Tally != v.log.Tally {
		t.Fatalf("got %+v", snapshot)
	}
	if round := v.decide("a"); round.State != Live || round.Mark.Tally != v.log.Tally || *round.Terms != v.log.Terms {
		t.Fatalf("a read got %+v", round)
	}
	for _, command := range []domain.Command{place("alice", ""), {Action: domain.ReadOrder, OrderID: 1}, {Action: domain.Create, Terms: flash(1)}} {
		if round := v.decide("a", command); round.State != Summary || len(round.Answers) > 0 {
			t.Fatalf("%s got %+v", command.Action, round)
		}
	}
}

func TestASummaryShowsTheVoucherAndYieldsToAReload(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := soldOnce(g)
		v.forget()
		missing := v.inspect()
		must(g.InstallSummary(ctx, v.id, &v.log.Voucher, v.mark(), missing))
		wantSummary(t, v)

		older := v.mark()
		older.Version--
		if must(g.InstallBriefly(ctx, v.id, v.log, older, missing)) {
			t.Fatal("a reload of an older log has replaced the summary")
		}
		if !must(g.InstallBriefly(ctx, v.id, v.log, v.mark(), missing)) || must(g.InstallSummary(ctx, v.id, &v.log.Voucher, v.mark(), missing)) {
			t.Fatal("the summary has won over a reload")
		}
		wantOutcomes(t, v.decide("a", place("alice", "")), domain.AlreadyOrdered)
	})
}

func TestOnlyAnEventKeepsRecordsForLong(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := soldOnce(g)
		must(g.client.Expire(ctx, key(v.id, "orders"), time.Hour).Result())
		v.decide("a")
		v.decide("a", place("alice", ""))
		if life := v.life("orders"); life > time.Hour {
			t.Fatalf("after a read and a refusal the orders live for %s", life)
		}

		v.forget()
		must(g.InstallBriefly(ctx, v.id, v.log, v.mark(), v.inspect()))
		must(g.client.Expire(ctx, key(v.id, "orders"), time.Minute).Result())
		if v.decide("a"); v.life("orders") > time.Minute {
			t.Fatal("a read has kept the orders")
		}
		if v.decide("a", place("alice", "")); v.life("orders") <= time.Minute || v.life("orders") > 2*time.Minute {
			t.Fatalf("after a refusal the orders live for %s", v.life("orders"))
		}
		must(g.client.Del(ctx, key(v.id, "orders")).Result()) // As if they had expired.
		wantSummary(t, v)

		must(g.InstallBriefly(ctx, v.id, v.log, v.mark(), v.inspect()))
		v.commit(v.decide("a", place("bob", "")))
		if v.decide("a", place("cy", "")); v.life("orders") < 23*time.Hour {
			t.Fatalf("after a sale the orders live for %s", v.life("orders"))
		}
	})
}

func TestDropKeepsTheMarkAndSparesEvidence(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		for name, disturb := range map[string]func(*voucher){
			"an outbox":    func(v *voucher) { v.decide("a", place("bob", "")) },
			"a later mark": func(v *voucher) { v.commit(v.decide("a", place("bob", ""))) },
			"a halt":       func(v *voucher) { must(0, g.Halt(ctx, v.id, "why")) },
			"a stale flag": func(v *voucher) { must(0, g.Invalidate(ctx, v.id)) },
		} {
			v := soldOnce(g)
			seen := v.inspect().Mark
			disturb(v)
			if must(g.Drop(ctx, v.id, seen)) || must(g.client.HLen(ctx, key(v.id, "orders")).Result()) == 0 {
				t.Errorf("a gate with %s was dropped", name)
			}
		}

		v := soldOnce(g)
		must(g.Drop(ctx, v.id, v.inspect().Mark))
		wantSummary(t, v)
		must(g.InstallBriefly(ctx, v.id, v.log, v.mark(), v.inspect()))
		must(g.Drop(ctx, v.id, v.inspect().Mark))
		wantSummary(t, v)

		v.forget()
		must(g.InstallSummary(ctx, v.id, &v.log.Voucher, v.mark(), v.inspect()))
		if !must(g.Drop(ctx, v.id, v.inspect().Mark)) || v.inspect().State != Missing {
			t.Error("what a read has left cannot be dropped")
		}
	})
}

func TestAHaltEndsTheBriefLifeOfReloadedOrders(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := soldOnce(g)
		v.forget()
		must(g.InstallBriefly(ctx, v.id, v.log, v.mark(), v.inspect()))
		must(0, g.Halt(ctx, v.id, "why"))
		v.decide("a", place("bob", ""))
		v.decide("a")
		if v.life("gate") != -1 || v.life("orders") != -1 {
			t.Fatalf("the gate expires in %s, and its orders in %s", v.life("gate"), v.life("orders"))
		}
	})
}
