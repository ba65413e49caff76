package redisscripts

import (
	"slices"
	"testing"

	"voucherd/domain"
)

func TestAHaltInEitherLayoutStopsBothUntilAnInstall(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		for name, halt := range map[string]func(id string){
			"this layout": func(id string) { must(0, g.Halt(ctx, id, "why")) },
			"layout 1": func(id string) {
				must(g.client.HSet(ctx, earlierKey(id, "gate"), "state", "halted", "reason", "why").Result())
			},
		} {
			v := onSale(g, flash(10))
			halt(v.id)
			earlier := must(g.client.HGet(ctx, earlierKey(v.id, "gate"), "state").Result())
			if round := v.decide("a", place("ann", "")); round.State != Halted || round.Reason != "why" || earlier != string(Halted) {
				t.Fatalf("%s: got %+v, and layout 1 is %s", name, round, earlier)
			}
			must(g.client.Del(ctx, key(v.id, "gate")).Result())
			if round := v.decide("a"); round.State != Halted || must(g.Install(ctx, v.id, v.log, v.mark(), &Snapshot{State: Missing})) {
				t.Fatalf("%s: the halt has gone with the gate", name)
			}
			v.reload()
			wantOutcomes(t, v.decide("a", place("ann", "")), domain.Done)
			if must(g.client.Exists(ctx, earlierKey(v.id, "gate")).Result()) != 0 {
				t.Fatalf("%s: layout 1 is still halted", name)
			}
		}
	})
}

func TestTheMarkOfLayout1IsAWitness(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := &voucher{Gate: g, id: "earlier"}
		mark := Mark{Tally: domain.Tally{Mark: domain.Mark{Version: 7, CommandID: 9}}}
		must(g.client.HSet(ctx, earlierKey(v.id, "gate"), "state", "live", "mark", mark.encode()).Result())
		if snapshot := must(g.Inspect(ctx, v.id)); snapshot.State != Missing || snapshot.EarlierMark != mark.Mark {
			t.Fatalf("got %+v", snapshot)
		}
		if round := v.decide("a"); round.State != Stale {
			t.Fatalf("the gate is %s, which lets the voucher be denied without a reload", round.State)
		}
		if !slices.Contains(must(g.Vouchers(ctx)), v.id) || must(g.Marks(ctx))[v.id] != mark.Mark {
			t.Fatalf("the marks are %v", must(g.Marks(ctx)))
		}
	})
}

func TestAGateThatTheEarlierLayoutHasPassedIsStale(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		for version, want := range map[int64]State{1: Live, 2: Stale} {
			v := onSale(g, flash(1))
			mark := Mark{Tally: domain.Tally{Mark: domain.Mark{Version: version, CommandID: 9}, TermsVersion: 5}}
			must(g.client.HSet(ctx, earlierKey(v.id, "gate"), "state", "live", "mark", mark.encode()).Result())
			if round := v.decide("a", place("bob", "")); round.State != want {
				t.Errorf("beside a mark at version %d the gate is %s", version, round.State)
			}
		}
	})
}
