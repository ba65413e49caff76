package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

// measureList fills a waiting list, and then has those in it ask for their positions.
func measureList(b *testing.B, f figures, name string) {
	_, i := startVoucherd(b, rig.JetStream, 0, 0)
	i.Create(`{"id":"v1","title":"t","stock":0,"pay_within":"15m","waitlist":true}`)
	entering := wrk(b, load{url: i.URL, onEntry: http.MethodPost, buyers: plentiful})
	if waiting := waitingFor(b, i); entering.refusals > 0 || waiting < entering.requests {
		b.Fatalf("%d of %d entries were refused, and %d wait", entering.refusals, entering.requests, waiting)
	}
	f.add(b, name, "entries/s", entering.accepted())

	// wrk asks its script for a first request that it never sends, so the first few buyers may have no entry.
	for n := range 2 {
		i.Enter("v1", buyerID(n))
	}
	asking := wrk(b, load{url: i.URL, onEntry: http.MethodGet, buyers: entering.requests - connections})
	if position := i.Entry("v1", "buyer-2").Get("position"); asking.refusals > 0 || position == "null" {
		b.Fatalf("%d of %d reads were refused, and a position is %s", asking.refusals, asking.requests, position)
	}
	f.add(b, name, "positions/s", asking.accepted())
}

func waitingFor(b *testing.B, i *rig.Instance) int64 { return voucherNumber(b, i, "v1", "waiting") }

// measureDraw takes one instance through the entries, the draw and the serving of a large drop.
func measureDraw(b *testing.B, f figures) {
	const units, entries, patience = 10_000, 500_000, 2 * time.Minute
	d, i := startVoucherd(b, rig.JetStream, 0, 0)
	drawIn := func(span time.Duration) string { return time.Now().Add(span).Format(time.RFC3339Nano) }
	i.Create(fmt.Sprintf(`{"id":"v1","title":"t","stock":%d,"pay_within":"1h","draw_at":%q}`, units, drawIn(time.Hour)))
	peak, emptyBytes := watchMemory(i.PID()), usedBytes(b, d)
	for sent := int64(0); waitingFor(b, i) < entries; {
		if sent > 3*entries {
			b.Fatalf("%d wait after %d requests", waitingFor(b, i), sent)
		}
		result := wrk(b, load{url: i.URL, onEntry: http.MethodPost, buyers: entries, skipped: sent, lasts: 5 * time.Second})
		sent += result.requests - connections // Those under way at the end may not have been sent.
	}

	i.Patch("v1", fmt.Sprintf(`{"draw_at":%q}`, drawIn(time.Second))).Want(b, "200")
	giveUp := time.Now().Add(patience)
	await := func(what string, done func() bool) time.Time {
		for ; !done(); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(giveUp) {
				b.Fatalf("gave up waiting for %s: %s", what, i.Voucher("v1"))
			}
		}
		return time.Now()
	}
	drawnAt := await("the draw", func() bool { return i.Draw("v1").Get("status") == "drawn" })
	servedAt := await("the winners' orders", func() bool { return waitingFor(b, i) == entries-units })
	f.add(b, "draw", seconds, servedAt.Sub(drawnAt).Seconds())

	gate := d.Redis(d.RedisURL)
	await("every place, and the end of the rate limiter's window", func() bool {
		unplaced := gate.ZCount(b.Context(), rig.GateKey("v1", "queue-sorted"), "0", "0").Val()
		return unplaced+gate.Exists(b.Context(), "voucherd:{v1}:rate:0", "voucherd:{v1}:rate:1").Val() == 0
	})
	f.add(b, "draw", bytesEach, (usedBytes(b, d)-emptyBytes)/entries)
	f.add(b, "draw", megabytes, peak())
}
