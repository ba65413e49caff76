package redisscripts

import (
	"errors"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"voucherd/domain"
)

func TestAClockAMinuteApartDecidesNothing(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := soldOnce(g)
		for _, command := range []domain.Command{place("bob", ""), {Action: domain.Change, ID: newID(), Terms: flash(5), TermsVersion: 1}} {
			call := v.call("a", command)
			for _, skew := range []time.Duration{-24 * time.Hour, -90 * time.Second, 90 * time.Second} {
				call.Clock = func() time.Time { return time.Now().Add(skew) }
				before := v.inspect().Version
				if _, err := g.Attempt(ctx, call); !errors.As(err, new(*ClockError)) || v.inspect().Version != before {
					t.Fatalf("%s at a skew of %s: got %v", command.Action, skew, err)
				}
			}
			call.Clock = func() time.Time { return time.Now().Add(50 * time.Second) }
			wantOutcomes(t, must(g.Attempt(ctx, call)), domain.Done)
		}
	})
}

func TestALateCallIsRefusedWithoutBlamingAClock(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := soldOnce(g)
		call, frozenFor := v.call("a", place("bob", "")), 5*time.Minute
		call.Clock = func() time.Time {
			defer func() { frozenFor = 0 }()
			return time.Now().Add(-frozenFor)
		}
		if _, err := g.Attempt(ctx, call); !errors.Is(err, errLate) || v.inspect().Version != 2 {
			t.Fatalf("got %v", err)
		}
		wantOutcomes(t, must(g.Attempt(ctx, call)), domain.Done)
	})
}

func TestAWrongClockLeavesNoTraceInIDs(t *testing.T) {
	server := miniredis.RunT(t)
	g := connect(t, "redis://"+server.Addr())
	server.SetTime(time.Now().Add(24 * time.Hour))
	if _, _, err := g.ReserveIDs(ctx); !errors.As(err, new(*ClockError)) {
		t.Fatalf("got %v", err)
	}
	server.SetTime(time.Time{})
	first, _, err := g.ReserveIDs(ctx)
	if at := time.Unix(int64(first>>32)+idEpoch, 0); err != nil || time.Since(at).Abs() > time.Minute {
		t.Fatalf("the next id is of %s: %v", at, err)
	}
}
