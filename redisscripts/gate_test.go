package redisscripts

import (
	"errors"
	"fmt"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
)

func TestOnlyTheLeaseHolderGetsTheOutbox(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(10))
		first, second := v.decide("a", place("alice", "")), v.decide("b", place("bob", ""))
		if len(first.Outbox) != 1 || len(second.Outbox) != 0 || second.Receipt == "" {
			t.Fatalf("the holder got %d chunks, and the other %d", len(first.Outbox), len(second.Outbox))
		}
		v.commit(first)
		if round := v.decide("c"); !round.Committed(first.Receipt) || round.Committed(second.Receipt) || len(round.Outbox) != 1 {
			t.Fatalf("after the first confirm: %+v", round)
		}
	})
}

func TestAFullOutboxDecidesNothingAndIsHandedOverInParts(t *testing.T) {
	g := connect(t, testkit.Redis(t).URL())
	v := onSale(g, &domain.Terms{Kind: domain.Ordinary, Title: "t", Stock: domain.Unlimited, PerUserLimit: 1})
	v.rate = Rate{Requests: 5, Window: 1e10}
	for _, size := range []int{400, 600, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000} {
		commands := make([]domain.Command, size)
		for i := range commands {
			commands[i] = place(newID().String(), "key")
		}
		v.decide("a", commands...)
	}
	round := v.decide("a", place("late", ""))
	if len(round.Answers) != 0 || round.Version != 10_001 || len(round.Outbox) != 2 {
		t.Fatalf("%d answers, version %d and %d chunks; want none, 10001 and 2", len(round.Answers), round.Version, len(round.Outbox))
	}
	v.commit(round)
	if round = v.decide("a", place("late", "")); len(round.Outbox) != 1 || len(round.Outbox[0].Events) != eventstore.MaxBatch {
		t.Fatalf("got %d chunks", len(round.Outbox))
	}
	wantOutcomes(t, round, domain.Done)
}

func TestConfirmRefusesAnotherHistory(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(10))
		forgotten := v.decide("a", place("alice", ""))
		v.reload() // The mark is the same again, and version 2 goes to somebody else.
		current := v.decide("b", place("bob", ""))
		if must(g.Confirm(ctx, v.id, forgotten.Mark, v.mark(), forgotten.Outbox)) {
			t.Fatal("alice's append was taken for bob's")
		}
		v.commit(current)
		if must(g.Confirm(ctx, v.id, current.Mark, v.mark(), nil)) || must(g.FlagStale(ctx, v.id, current.Mark)) {
			t.Fatal("a mark that has moved was accepted")
		}
		if v.decide("a").Committed(forgotten.Receipt) {
			t.Fatal("alice's chunk has a receipt")
		}
	})
}

func TestADamagedGateDecidesNothing(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		damages := map[string][]any{
			"edited stock": {"HSET", "gate", "remaining", 0}, "lost field": {"HDEL", "gate", "limit"},
			"lost buyer": {"HDEL", "buyers", "alice"}, "wrong type": {"SET", "orders", "x"}, "gate of a wrong type": {"SET", "gate", "x"},
		}
		for _, part := range []string{"gate", "orders", "buyers", "keys", "creation", "outbox"} {
			damages["lost "+part] = []any{"DEL", part}
		}
		for name, command := range damages {
			v := onSale(g, flash(10))
			v.commit(v.decide("a", place("alice", "k")))
			v.decide("a", place("bob", ""))
			command[1] = key(v.id, fmt.Sprint(command[1]))
			must(g.client.Do(ctx, command...).Result())
			if snapshot := must(g.Inspect(ctx, v.id)); snapshot.Whole {
				t.Errorf("%s: the gate passes for whole", name)
			}
			if round := v.decide("a", place("alice", "")); round.State == Live || len(round.Answers)+len(round.Outbox) > 0 {
				t.Errorf("%s: got %+v", name, round)
			}
			v.reload()
			wantOutcomes(t, v.decide("a", place("alice", ""), place("bob", "")), domain.AlreadyOrdered, domain.Done)
		}
	})
}

func TestAnUnreadableRecordIsDamageAndChangesNothing(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(10))
		v.commit(v.decide("a", place("alice", "")))
		must(g.client.HSet(ctx, key(v.id, "buyers"), "alice", "junk").Result())
		if _, err := g.Decide(ctx, v.call("a", place("bob", ""), place("alice", ""))); !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v", err)
		}
		if snapshot := must(g.Inspect(ctx, v.id)); snapshot.Version != 2 || snapshot.Orders != 1 {
			t.Fatalf("the failed call left %+v", snapshot)
		}
	})
}

func TestInstallReplacesOnlyWhatItSaw(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(10))
		install := func(seen *Snapshot) bool { return must(g.Install(ctx, v.id, v.log, v.mark(), seen)) }
		must(0, g.Invalidate(ctx, v.id))
		slow := must(g.Inspect(ctx, v.id))
		v.reload()
		if install(slow) || install(&Snapshot{State: Missing}) {
			t.Fatal("a live gate was replaced")
		}
		v.commit(v.decide("a", place("alice", "")))
		must(0, g.Invalidate(ctx, v.id))
		if install(slow) {
			t.Fatal("a stale gate with a later mark was replaced")
		}
		stale := must(g.Inspect(ctx, v.id))
		must(0, g.Halt(ctx, v.id, "why"))
		if round := v.decide("a", place("bob", "")); install(stale) || round.State != Halted || round.Reason != "why" {
			t.Fatalf("a halted gate was replaced, or gave %+v", round)
		}
		if life := must(g.client.PTTL(ctx, key(v.id, "orders")).Result()); life != -1 {
			t.Fatalf("a halted gate's orders expire in %s", life)
		}
		if !install(must(g.Inspect(ctx, v.id))) {
			t.Fatal("the halt cannot be ended")
		}
		for _, name := range must(g.client.Keys(ctx, key(v.id, "*")).Result()) {
			if must(g.client.PTTL(ctx, name).Result()) <= 0 || len(name) > len(key(v.id, "creation")) {
				t.Errorf("%s is left over, or never expires", name)
			}
		}
	})
}

func TestAtItsMemoryLimitRedisDecidesNothing(t *testing.T) {
	g := connect(t, testkit.Redis(t).URL())
	v := onSale(g, flash(10))
	pending := v.decide("a", place("alice", ""))
	must(g.client.ConfigSet(ctx, "maxmemory", "1").Result())
	if _, err := g.Decide(ctx, v.call("a", place("bob", ""))); err == nil || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	v.commit(pending)
	if snapshot := must(g.Inspect(ctx, v.id)); !snapshot.Whole || snapshot.Version != 2 {
		t.Fatalf("got %+v", snapshot)
	}
}

func TestIDsStayUniqueWhenRedisForgets(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		var next domain.ID
		for i := range 300 {
			if i%3 == 0 {
				must(g.client.FlushAll(ctx).Result())
			}
			first, count, err := g.ReserveIDs(ctx)
			if err != nil || first < next || first>>32 != (first+domain.ID(count)-1)>>32 {
				t.Fatalf("got %d ids from %d on (%v), and all below %d are taken", count, first, err, next)
			}
			next = first + domain.ID(count)
		}
		// A counter from a clock that ran ahead is not undercut, and rolls over into the next second.
		ahead := int64(next>>32) + 3600
		must(g.client.HSet(ctx, idsKey, "seconds", ahead, "sequence", 1<<32-10).Result())
		if first, _, err := g.ReserveIDs(ctx); err != nil || int64(first) != (ahead+1)<<32 {
			t.Fatalf("got %d, %v", first, err)
		}
	})
}
