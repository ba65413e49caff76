// Package bench measures voucherd against the ceiling, the classic designs and the last release, all
// in one run, and writes docs/performance.md's tables and chart. Run it with `make bench`.
package bench

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"voucherd/internal/testkit"
)

var (
	runTime = flag.Duration("run-time", 10*time.Second, "how long wrk runs")
	rounds  = flag.Int("rounds", 3, "the runs of which the median is taken")
	update  = flag.Bool("update", false, "rewrite the tables and the chart in docs/")
	against = flag.String("against", "", "the absolute `path` of a voucherd to compare with, in place of the last release")
)

func TestMain(m *testing.M) { testkit.Main(m) }

// figures holds each measurement's value in every round.
type figures map[string][]float64

func (f figures) add(b *testing.B, subject, unit string, value float64) {
	f[subject+" "+unit] = append(f[subject+" "+unit], value)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
}

// median is NaN for what was left out or has failed.
func (f figures) median(subject, unit string) float64 {
	return median(f[subject+" "+unit])
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// The units.
const (
	answered, stored, p99 = "answers/s", "stored/s", "p99-ms"
	acked, lost           = "acknowledged", "lost"
	eventsPerSecond       = "events/s"
	megabytes, bytesEach  = "peak-MB", "bytes/order"
	millis, exitStatus    = "ms", "exit-status"
	seconds, scans        = "s", "sequential-scans"
)

// Every run gets fresh stores, and the rounds are interleaved, so that a slow spell of the machine
// falls on all alike.
func BenchmarkSale(b *testing.B) {
	f := figures{}
	tools := prepare(b)
	versus := newComparison(b)
	for round := range *rounds {
		for _, s := range scenarios(tools) {
			b.Run(fmt.Sprint(s.name, "/", round+1), func(b *testing.B) { s.run(b, f, s.name) })
		}
		versus.runRound(b, round)
	}
	for _, d := range designs {
		for _, fault := range []string{killService, restartRedis} {
			b.Run("loss/"+d.name+"/"+fault, func(b *testing.B) { measureLoss(b, f, tools, d.name, fault) })
		}
	}
	b.Run("crowd", func(b *testing.B) { measureCrowd(b, f) })
	b.Run("drop", func(b *testing.B) { measureDrop(b, f) })
	b.Run("draw", func(b *testing.B) { measureDraw(b, f) })
	b.Run("lapse", func(b *testing.B) { measureLapse(b, f) })
	b.Run("webhooks", func(b *testing.B) { measureDrain(b, f) })
	b.Run("filters", func(b *testing.B) { measureFilters(b, f) })
	b.Run("few-vouchers", func(b *testing.B) { measureFewVouchers(b, f, "few-vouchers") })
	b.Run("many-vouchers", func(b *testing.B) { measureManyVouchers(b, f, "many-vouchers") })
	b.Run("million", func(b *testing.B) { measureHistory(b, f, "million", 1_000_000, *rounds) })
	b.Run("large-reload", func(b *testing.B) { measureLargeReload(b, f, versus.otherBinary) })
	fmt.Println(tables(f, versus))
	if *update && !b.Failed() {
		publish(b, f, versus)
	}
}

// BenchmarkCompare is only the comparison with another binary. It never rewrites the docs.
func BenchmarkCompare(b *testing.B) {
	versus := newComparison(b)
	for round := range *rounds {
		versus.runRound(b, round)
	}
	fmt.Printf("\n%s\n%s\n%s", roundsTable(versus), targetsHeader, comparisonRows(versus, math.NaN()))
}
