package doctor

import (
	"context"
	"time"

	"voucherd/domain"
	"voucherd/internal/beacon"
)

// roundsBehind leaves time for a round to reach the relay.
const roundsBehind = 2

// ExamineBeacon fetches a recent round and verifies it, as a draw would.
func ExamineBeacon(ctx context.Context, relay *beacon.Relay, chain domain.Beacon) []Finding {
	r := &report{store: "beacon"}
	latest := (time.Now().Unix()-chain.Genesis)/chain.Period + 1
	round := max(1, latest-roundsBehind)
	if _, err := relay.Fetch(ctx, chain, round); err != nil {
		r.note(Fail, "round", err.Error(), "Let this machine reach --beacon-url, or name another relay of the chain. Draws wait until then.")
	} else {
		r.ok("round", "the recent round %d has the chain's signature", round)
	}
	return r.findings
}
