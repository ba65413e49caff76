package loadtest

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Result is a rehearsal's figures and its verdict.
type Result struct {
	VoucherID string  `json:"voucher_id"`
	Stock     int     `json:"stock"`
	Users     int     `json:"users"`
	Seconds   float64 `json:"seconds"`

	// Each rate is taken over the time in which such answers were given.
	Accepted          int            `json:"accepted"`
	AcceptedPerSecond float64        `json:"accepted_per_second"`
	Refused           int            `json:"refused"`
	RefusedPerSecond  float64        `json:"refused_per_second"`
	Refusals          map[string]int `json:"refusals"`
	Retries           int            `json:"retries"`
	Unanswered        int            `json:"unanswered"`
	LastFailure       string         `json:"last_failure,omitempty"`

	LatencyMillis map[string]float64 `json:"latency_ms"`
	Histogram     []Bucket           `json:"histogram"`
	// PostgresSeconds runs from the last answer, or from a draw's last winner, until Postgres had every order.
	PostgresSeconds float64 `json:"postgres_seconds"`

	Draw *DrawFigures `json:"draw,omitempty"`

	Checks []Check `json:"checks"`
	Passed bool    `json:"passed"`
}

// Bucket counts the buyers who waited up to this long, and longer than the bucket before.
type Bucket struct {
	UpToMillis float64 `json:"up_to_ms"`
	Buyers     int     `json:"buyers"`
}

// Check is something that must not happen, and how often it did.
type Check struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

var percentiles = []struct {
	name  string
	share float64
}{{"p50", .5}, {"p90", .9}, {"p99", .99}, {"p99.9", .999}, {"max", 1}}

func (r *rehearsal) measure(took time.Duration) *Result {
	result := &Result{VoucherID: r.voucherID, Stock: r.Stock, Users: r.Users, Seconds: took.Seconds(), Refusals: map[string]int{}}
	millis := make([]float64, len(r.buyers))
	lastAccepted, firstRefused := time.Duration(0), took
	for i := range r.buyers {
		b := &r.buyers[i]
		millis[i] = b.latency.Seconds() * 1000
		result.Retries += b.retries
		switch {
		case b.orderID != "" || b.ticket != "":
			result.Accepted++
			lastAccepted = max(lastAccepted, b.answeredAfter)
		case b.refusal != "":
			result.Refused++
			firstRefused = min(firstRefused, b.answeredAfter-b.latency)
			result.Refusals[b.refusal]++
		default:
			result.Unanswered++
			result.LastFailure = b.failure
		}
	}
	result.AcceptedPerSecond = float64(result.Accepted) / max(lastAccepted, 1).Seconds()
	result.RefusedPerSecond = float64(result.Refused) / max(took-firstRefused, 1).Seconds()

	slices.Sort(millis)
	result.LatencyMillis = map[string]float64{}
	for _, p := range percentiles {
		result.LatencyMillis[p.name] = millis[int(math.Ceil(p.share*float64(len(millis))))-1]
	}
	result.Histogram = histogram(millis)
	return result
}

// histogram has the bounds 1, 2, 5, 10, 20 and so on, from the first bucket in use to the last.
func histogram(sorted []float64) (buckets []Bucket) {
	for step := 0; len(sorted) > 0; step++ {
		bound := []float64{1, 2, 5}[step%3] * math.Pow10(step/3)
		count, _ := slices.BinarySearch(sorted, math.Nextafter(bound, math.Inf(1)))
		sorted = sorted[count:]
		if count > 0 || len(buckets) > 0 {
			buckets = append(buckets, Bucket{UpToMillis: bound, Buyers: count})
		}
	}
	return buckets
}

// Print writes the result for a person.
func (r *Result) Print(out io.Writer) error {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("Voucher %s: %d units, %d buyers, %.2f s\n", r.VoucherID, r.Stock, r.Users, r.Seconds)
	accepted, promise := "accepted", "the orders are exactly those that were promised"
	if r.Draw != nil {
		accepted, promise = "entered", "the draw has every ticket, verifies, and has given each winner an order"
	}
	line("  %-9s %9d  %8.0f a second", accepted, r.Accepted, r.AcceptedPerSecond)
	line("  refused   %9d  %8.0f a second", r.Refused, r.RefusedPerSecond)
	for _, code := range slices.Sorted(maps.Keys(r.Refusals)) {
		line("    %-8s%9d", code, r.Refusals[code])
	}
	line("  retries   %9d", r.Retries)
	if d := r.Draw; d != nil {
		line("  won       %9d  %8.0f a second", d.Winners, d.WinnersPerSecond)
		line("  The draw closed %.2f s after draw_at. Its source is %s.", d.ClosingSeconds, d.Source)
		line("  The last winner had an order %.2f s after the randomness.", d.ServingSeconds)
		line("  Postgres had everything %.2f s after that.\n", r.PostgresSeconds)
	} else {
		line("  Postgres had everything %.2f s after the last answer.\n", r.PostgresSeconds)
	}

	b.WriteString("Latency")
	for _, p := range percentiles {
		fmt.Fprintf(&b, "  %s %.1f ms", p.name, r.LatencyMillis[p.name])
	}
	line("\n")
	tallest := slices.MaxFunc(r.Histogram, func(a, b Bucket) int { return a.Buyers - b.Buyers }).Buyers
	for _, bucket := range r.Histogram {
		line("  ≤ %5.0f ms %9d  %s", bucket.UpToMillis, bucket.Buyers, strings.Repeat("█", (40*bucket.Buyers+tallest-1)/tallest))
	}
	line("")
	for _, check := range r.Checks {
		line("  %-34s %d", check.Name, check.Count)
	}
	if r.Draw != nil {
		for _, objection := range r.Draw.Objections {
			line("  The verifier: %s", objection)
		}
	}
	if r.LastFailure != "" {
		line("  The last failure: %s", r.LastFailure)
	}
	if r.Passed {
		line("\nPASS: every buyer was answered, and %s.", promise)
	} else {
		line("\nFAIL")
	}
	_, err := io.WriteString(out, b.String())
	return err
}
