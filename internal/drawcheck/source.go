package drawcheck

import (
	"regexp"
	"time"

	"voucherd/internal/beacon"
)

// lateAfter is how long after draw_at a closing still counts as on time.
const lateAfter = 5 * time.Second

var sha256InHex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (v *verifier) checkClosing() {
	d := &v.draw
	delay := d.ClosedAt.UTC().Sub(d.DrawAt.UTC())
	shown := delay.Round(time.Millisecond)
	switch {
	case d.DrawAt == 0 || d.ClosedAt == 0:
		v.report.add(Fault, "It lacks its draw_at or its closed_at.")
	case delay < 0:
		v.report.add(Fault, "It closed at %s, before its draw_at, %s.", d.ClosedAt, d.DrawAt)
	case delay <= lateAfter:
		v.report.add(Sound, "It closed %s after its draw_at, %s.", shown, d.DrawAt)
	case d.Source == sourceLocal:
		v.report.add(Note, "It closed late, %s after its draw_at, %s. An outage does that. For so long, no digest had fixed the tickets.", shown, d.DrawAt)
	default:
		v.report.add(Note, "It closed late, %s after its draw_at, %s. An outage does that. But the closing picks the round, "+
			"so an operator could also have waited for a round that suited them, unless somebody saw the digest before that round.", shown, d.DrawAt)
	}
}

func (v *verifier) checkSource() {
	switch d := &v.draw; {
	case d.Source == sourceLocal:
		v.checkLocalRandomness()
	case d.Chain != v.Chain.Chain:
		v.report.add(Unchecked, "Its randomness is not checked: its chain is %.64q, and not %s. If you trust that chain, "+
			"give its /info as --beacon-chain FILE. Whoever holds a chain's key knows every round in advance.", d.Chain, v.chainName())
	case d.Status == statusOpen:
		v.report.add(Sound, "Its randomness will come from %s.", v.chainName())
	default:
		v.checkRound()
	}
}

func (v *verifier) chainName() string {
	if v.Chain == beacon.Quicknet {
		return "drand's quicknet"
	}
	return "the chain of --beacon-chain"
}

func (v *verifier) checkLocalRandomness() {
	v.report.isLocal = true
	if v.draw.Status == statusDrawn && !sha256InHex.MatchString(v.draw.Randomness) {
		v.report.add(Fault, "Its randomness, %.80q, is not 64 hex digits.", v.draw.Randomness)
	}
	v.report.add(Note, "Its randomness is the server's own. The ranking can be recomputed, but not proven unbiased: "+
		"an operator could have tried values until one suited them.")
}

func (v *verifier) checkRound() {
	d := &v.draw
	due := v.Chain.RoundFor(d.ClosedAt)
	if d.Round != due {
		v.report.add(Fault, "It names round %d, and the round for its closing is %d.", d.Round, due)
		return
	}
	v.report.add(Sound, "Round %d, at %s, is the one for that closing.", due, v.Chain.DueAt(due))
	if d.Status != statusDrawn {
		return
	}
	switch randomness, err := beacon.Verify(v.Chain, due, d.Signature); {
	case err != nil:
		v.report.add(Fault, "Its signature is refused: %v.", err)
	case randomness != d.Randomness:
		v.report.add(Fault, "Its randomness is %.80q, and the signature gives %s.", d.Randomness, randomness)
	default:
		v.report.add(Sound, "The round is signed by %s, and gives the randomness %s.", v.chainName(), randomness)
	}
}
