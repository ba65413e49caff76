package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"voucherd/internal/testkit"
)

// comparison measures this tree's binary beside another, by default the last release's.
type comparison struct {
	currentBinary, otherBinary string
	parts                      []part
	// The results that other figures are set against.
	accepted, soldOut *result
}

// part is one load that both binaries get. `make compare PART=…` takes any piece of its name.
type part struct {
	name string
	// measure returns a reading for each binary, and takes them in the order given.
	measure func(b *testing.B, binaries []string) []reading
	results []*result
}

// reading holds one binary's figures by their units.
type reading map[string]float64

// result is one figure of a part, over all rounds.
type result struct {
	name, label, unit string
	// target is the lowest ratio for a rate, and the highest for a time.
	target float64
	// simpler is set if the report also shows the rate as a share of the accepted orders, and names those.
	simpler string
	rounds  []pair
}

// pair is the two figures of one round.
type pair struct {
	round          int
	current, other float64
}

func (p pair) ratio() float64 { return p.current / p.other }

func newComparison(b *testing.B) *comparison {
	c := &comparison{
		currentBinary: testkit.Binary(b),
		otherBinary:   *against,
		accepted:      &result{name: "accepted", label: "Accepted orders on one voucher", unit: answered, target: 1.25},
		soldOut:       &result{name: "sold-out", label: "Sold-out answers", unit: answered, target: 1.2},
	}
	if c.otherBinary == "" {
		c.otherBinary = testkit.ReleaseBinary(b)
	}
	c.parts = []part{
		{"orders-accepted-stored", inTurns(orderBursts(1, 1)), []*result{
			c.accepted,
			{name: "stored", label: "The same, counted in Postgres", unit: stored, target: 1.2},
		}},
		{"sold-out", inTurns(soldOutBursts), []*result{c.soldOut}},
		{"payments", inTurns(paymentBursts), []*result{
			{name: "payments", label: "A burst of payments on one voucher", unit: answered, target: 1.1},
		}},
		{"hundred-vouchers", inTurns(orderBursts(100, 1)), []*result{
			{name: "hundred-vouchers", label: "100 vouchers at once", unit: answered, target: 1.3, simpler: "one voucher"},
		}},
		{"two-instances", inTurns(orderBursts(1, 2)), []*result{
			{name: "two-instances", label: "Two instances on one voucher", unit: answered, target: 1, simpler: "one instance"},
		}},
		{"lone", measureLonePayments, []*result{
			{name: "lone", label: "A lone payment on an idle system", unit: millis, target: 1.5},
		}},
	}
	return c
}

func (c *comparison) otherName() string { return filepath.Base(c.otherBinary) }

func (c *comparison) results() (all []*result) {
	for _, p := range c.parts {
		all = append(all, p.results...)
	}
	return all
}

// runRound measures each part once. The binaries take turns to go first, because a run is slowed
// by what the one before it has left the disk to do.
func (c *comparison) runRound(b *testing.B, round int) {
	otherFirst := round%2 == 1
	binaries := []string{c.currentBinary, c.otherBinary}
	if otherFirst {
		slices.Reverse(binaries)
	}
	for _, p := range c.parts {
		b.Run(fmt.Sprint("compare-", p.name, "/", round+1), func(b *testing.B) {
			readings := p.measure(b, binaries)
			if b.Failed() {
				return
			}
			if otherFirst {
				slices.Reverse(readings)
			}
			b.ReportMetric(0, "ns/op")
			for _, r := range p.results {
				both := pair{round: round, current: readings[0][r.unit], other: readings[1][r.unit]}
				r.rounds = append(r.rounds, both)
				b.ReportMetric(both.ratio(), r.name+"-ratio")
			}
		})
	}
}

// medians are NaN for a part that was left out. The ratio is taken within each round, where both
// figures have met much the same machine.
func (r *result) medians() (current, other, ratio float64) {
	var currents, others, ratios []float64
	for _, both := range r.rounds {
		currents = append(currents, both.current)
		others = append(others, both.other)
		ratios = append(ratios, both.ratio())
	}
	return median(currents), median(others), median(ratios)
}
