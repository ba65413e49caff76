package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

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
			{name: "orders", label: "Orders on one voucher", unit: answered, target: 0.95, measure: oneAtATime(measureOrders)},
			{name: "payments", label: "A burst of payments on one voucher", unit: answered, target: 0.9, measure: oneAtATime(measurePayments)},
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

// oneAtATime gives each binary fresh stores in a benchmark of its own, so that its servers are gone
// before the next one starts.
func oneAtATime(measure func(*testing.B, *rig.Deployment) float64) func(*testing.B, []string) []float64 {
	return func(b *testing.B, binaries []string) []float64 {
		rates := make([]float64, len(binaries))
		for n, binary := range binaries {
			b.Run(filepath.Base(binary), func(b *testing.B) {
				rates[n] = measure(b, newDeployment(b, rig.JetStream).WithBinary(binary))
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(rates[n], answered)
			})
		}
		return rates
	}
}

func measureOrders(b *testing.B, d *rig.Deployment) float64 {
	i := d.Serve()
	i.Create(fmt.Sprintf(`{"id":"v1","title":"t","stock":%d}`, plentiful))
	return wrk(b, load{url: i.URL}).accepted()
}
