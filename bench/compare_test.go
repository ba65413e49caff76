package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// comparison measures this tree's binary beside another, by default the last release's.
type comparison struct {
	currentBinary, otherBinary string
	parts                      []*part
}

// part is one thing that is compared.
type part struct {
	name, label, unit string
	// target is the lowest ratio for a rate, and the highest for a time.
	target float64
	// measure returns a figure for each binary, and takes them in the order given.
	measure func(b *testing.B, binaries []string) []float64
	results []pair
}

// pair is the two figures of one round.
type pair struct {
	round          int
	current, other float64
}

func (p pair) ratio() float64 { return p.current / p.other }

func newComparison(b *testing.B) *comparison {
	otherBinary := *against
	if otherBinary == "" {
		otherBinary = testkit.ReleaseBinary(b)
	}
	return &comparison{
		currentBinary: testkit.Binary(b),
		otherBinary:   otherBinary,
		parts: []*part{
			{name: "orders", label: "Orders on one voucher", unit: answered, target: 0.95, measure: inTurns(orderBursts)},
			{name: "payments", label: "A burst of payments on one voucher", unit: answered, target: 0.9, measure: inTurns(paymentBursts)},
			{name: "lone", label: "A lone payment on an idle system", unit: millis, target: 1.5, measure: measureLonePayments},
		},
	}
}

func (c *comparison) otherName() string { return filepath.Base(c.otherBinary) }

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
			values := p.measure(b, binaries)
			if otherFirst {
				slices.Reverse(values)
			}
			result := pair{round: round, current: values[0], other: values[1]}
			if !b.Failed() {
				p.results = append(p.results, result)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(result.ratio(), "ratio")
		})
	}
}

// medians are NaN for a part that was left out. The ratio is taken within each round, where both
// figures have met much the same machine.
func (p *part) medians() (current, other, ratio float64) {
	var currents, others, ratios []float64
	for _, result := range p.results {
		currents = append(currents, result.current)
		others = append(others, result.other)
		ratios = append(ratios, result.ratio())
	}
	return median(currents), median(others), median(ratios)
}

// burstTime is short, because a shared machine changes its pace within seconds.
const burstTime = 2 * time.Second

// inTurns gives each binary stores of its own, and loads one at a time in short bursts: A B, B A, A B
// and so on, until each has had the time of a run.
func inTurns(prepare func(*testing.B, *rig.Deployment) (burst func() wrkResult)) func(*testing.B, []string) []float64 {
	return func(b *testing.B, binaries []string) []float64 {
		bursts, totals := make([]func() wrkResult, len(binaries)), make([]wrkResult, len(binaries))
		for n, binary := range binaries {
			bursts[n] = prepare(b, newDeployment(b, rig.JetStream).WithBinary(binary))
		}
		turns := []int{0, 1}
		for range max(*runTime/burstTime, 1) {
			for _, n := range turns {
				result := bursts[n]()
				totals[n].took += result.took
				totals[n].requests += result.requests - result.refusals
			}
			slices.Reverse(turns)
		}
		return []float64{totals[0].accepted(), totals[1].accepted()}
	}
}

func orderBursts(b *testing.B, d *rig.Deployment) func() wrkResult {
	i := d.Serve()
	i.Create(fmt.Sprintf(`{"id":"v1","title":"t","stock":%d}`, plentiful))
	return func() wrkResult { return wrk(b, load{url: i.URL, lasts: burstTime}) }
}
