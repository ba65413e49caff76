package e2e

import (
	"strconv"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestRateLimit(t *testing.T) {
	d := rig.AnyBroker(t)
	p := pair{d, serve(d, "--rate-limit", "4/1h"), serve(d, "--rate-limit", "4/1h")}
	p.a.flash("v", 10)
	p.a.flash("other", 10)
	id := p.a.buyWithKey("v", "alice", "k").Want(t, "201").Get("id")
	wantOutcomes(t, rig.AtOnce(10, func(n int) rig.Reply { return p.either(n).buyWithKey("v", "alice", "k") }), map[string]int{"201": 10})

	answered, undecided := 1, 0
	for n := 0; answered <= 4; n++ {
		reply := p.either(n).Order("v", "alice")
		if reply.Outcome() == "rate_limited" {
			if wait, _ := strconv.Atoi(reply.Header.Get("Retry-After")); wait < 3000 || wait > 3600 {
				t.Errorf("Retry-After is %d, want the rest of the hour", wait)
			}
			break
		}
		if reply.Undecided() {
			undecided++ // It may have been charged.
		} else {
			reply.Want(t, "already_ordered")
			answered++
		}
	}
	if answered > 4 || answered+undecided < 4 {
		t.Errorf("%d orders were let through, want 4", answered)
	}

	p.a.buy("v", "alice").Want(t, "rate_limited")
	rig.Equal(t, "the repeat of a known key", p.b.buyWithKey("v", "alice", "k").Want(t, "201").Get("id"), id)
	p.b.step("v", id, "pay").Want(t, "200")
	p.b.win(t, "v", "bob")
	p.b.win(t, "other", "alice")
}

func TestRateLimitGivesItsMemoryBack(t *testing.T) {
	d := rig.AnyBroker(t)
	s, gate := serve(d, "--rate-limit", "1/1s"), d.Redis(d.RedisURL)
	s.flash("v", 0)
	rateKeys := func() int { return len(gate.Keys(t.Context(), "voucherd:{v}:rate*").Val()) }
	testkit.Eventually(t, "the limiter to refuse", func() bool { return s.buy("v", "alice").Outcome() == "rate_limited" && rateKeys() > 0 })
	testkit.Eventually(t, "the limiter's keys to go", func() bool { return rateKeys() == 0 })
	s.buy("v", "alice").Want(t, "sold_out")
}

func TestPressesBeforeTheOpeningDoNotCountAfterIt(t *testing.T) {
	s := serve(rig.AnyBroker(t), "--rate-limit", "2/1h")
	s.flash("v", 10, `"begins_at":"`+time.Now().Add(time.Hour).UTC().Format(time.RFC3339)+`"`)
	for range 5 {
		reply := s.buy("v", "alice").Want(t, "not_started")
		if wait, _ := strconv.Atoi(reply.Header.Get("Retry-After")); wait < 3000 || wait > 3600 {
			t.Errorf("Retry-After is %q, want the time until the opening", reply.Header.Get("Retry-After"))
		}
	}
	s.patch("v", `{"begins_at":"2020-01-01T00:00:00Z"}`).Want(t, "200")
	s.win(t, "v", "alice")
}
