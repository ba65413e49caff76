package redisscripts

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"voucherd/domain"
	"voucherd/internal/testkit"
)

func TestTheRateComesAfterIdentityAndBeforeRefusals(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(1))
		v.rate = Rate{Requests: 2, Window: time.Hour}
		first := place("alice", "k")
		wantOutcomes(t, v.decide("a", first, place("alice", "k"), first, place("alice", ""), place("alice", ""), place("bob", "")),
			domain.Done, domain.Done, domain.Done, domain.AlreadyOrdered, domain.RateLimited, domain.SoldOut)

		call := v.call("b", place("bob", ""), place("bob", ""), place("bob", ""), place("alice", "k"))
		call.Commands[0].Again = true
		round := must(g.Decide(ctx, call))
		wantOutcomes(t, round, domain.SoldOut, domain.SoldOut, domain.RateLimited, domain.Done)
		if wait := round.Answers[2].RetryAfter; wait <= 0 || wait > time.Hour {
			t.Fatalf("retry after %s", wait)
		}
		counts := must(g.Refusals(ctx, v.id))
		if len(counts) != 3 || counts[domain.SoldOut] != 2 || counts[domain.RateLimited] != 2 || counts[domain.AlreadyOrdered] != 1 {
			t.Fatalf("the refusals are counted as %v", counts)
		}
	})
}

// Only miniredis has a clock that a test can set.
func TestEachBuyersWindowOpensWithTheirFirstOrder(t *testing.T) {
	server := miniredis.RunT(t)
	start := time.Unix(1_800_000_000, 0) // The start of a generation.
	server.SetTime(start)
	v := onSale(connect(t, "redis://"+server.Addr()), flash(0))
	v.rate = Rate{Requests: 2, Window: 10 * time.Second}
	for _, step := range []struct {
		at   int
		user string
		wait int
	}{
		{1000, "early", 0}, {1000, "early", 0}, {9000, "late", 0}, {10_999, "early", 1}, {11_000, "early", 0},
		{12_000, "late", 0}, {12_000, "late", 7000}, {18_999, "late", 1}, {19_000, "late", 0}, {19_000, "late", 0},
		{20_500, "early", 0}, {20_500, "early", 500}, {28_000, "late", 1000}, {29_000, "late", 0},
		{49_000, "late", 0}, {49_000, "late", 0}, {49_000, "late", 10_000},
	} {
		server.SetTime(start.Add(time.Duration(step.at) * time.Millisecond))
		if got := v.decide("a", place(step.user, "")).Answers[0]; got.RetryAfter != time.Duration(step.wait)*time.Millisecond {
			t.Fatalf("%+v: got %s, retry after %s", step, got.Outcome, got.RetryAfter)
		}
	}
}

func TestTheLimitersMemoryIsGivenBack(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(0))
		v.rate = Rate{Requests: 1, Window: 500 * time.Millisecond}
		held := func() bool { return len(must(g.client.Keys(ctx, sharedKey(v.id, "rate*")).Result())) > 0 }
		testkit.Eventually(t, "a charge to be seen", func() bool {
			v.decide("a", place(newID().String(), ""))
			return held()
		})
		testkit.Eventually(t, "the charges to go", func() bool { return !held() })
	})
}

func TestPressesBeforeTheOpeningAreNotCharged(t *testing.T) {
	server := miniredis.RunT(t)
	opening := time.Unix(1_800_000_005, 0)
	server.SetTime(opening.Add(-4 * time.Second))
	terms := flash(0)
	terms.BeginsAt = domain.TimeOf(opening)
	v := onSale(connect(t, "redis://"+server.Addr()), terms)
	v.rate = Rate{Requests: 1, Window: 10 * time.Second}
	early := v.decide("a", place("ann", ""), place("ann", ""))
	wantOutcomes(t, early, domain.NotStarted, domain.NotStarted)
	if wait := early.Answers[1].RetryAfter; wait != 4*time.Second {
		t.Fatalf("retry after %s", wait)
	}
	server.SetTime(opening)
	wantOutcomes(t, v.decide("a", place("ann", ""), place("ann", "")), domain.SoldOut, domain.RateLimited)
}
