package bench

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"voucherd/internal/testkit/rig"
)

var sprintf = message.NewPrinter(language.English).Sprintf

const targetsHeader = "| What | Target | Measured | | From |\n|---|---|--:|---|---|"

func targetRow(what, target, measured string, met bool, from string) string {
	if strings.Contains(measured, "NaN") {
		return sprintf("| %s | %s | | not measured | |\n", what, target)
	}
	verdict := "**missed**"
	if met {
		verdict = "met"
	}
	return sprintf("| %s | %s | %s | %s | %s |\n", what, target, measured, verdict, from)
}

// comparisonRows holds the median of the rounds' ratios to each target. The ceiling is NaN if it was not measured.
func comparisonRows(c *comparison, ceilingRate float64) string {
	var out strings.Builder
	for _, r := range c.results() {
		current, other, ratio := r.medians()
		target, met := sprintf("%v times the rate of %s", r.target, c.otherName()), ratio >= r.target
		from := sprintf("%.0f and %.0f a second", current, other) + shares(current/ceilingRate, other/ceilingRate, "the ceiling")
		if r.simpler != "" {
			currentBase, otherBase, _ := c.accepted.medians()
			from += shares(current/currentBase, other/otherBase, r.simpler)
		}
		if r.unit == millis {
			target, met = sprintf("at most %v times as long as %s", r.target, c.otherName()), ratio <= r.target
			from = sprintf("%.2f and %.2f ms", current, other)
		}
		out.WriteString(targetRow(r.label, target, sprintf("%.2f", ratio), met, from))
	}
	return out.String()
}

func shares(current, other float64, of string) string {
	if math.IsNaN(current) {
		return ""
	}
	return sprintf("; %.2f and %.2f of %s", current, other, of)
}

// dropRow has no verdict, since the drop has no target.
func dropRow(f figures) string {
	what := sprintf("The real drop: %d units, %d buyers with RS256 tokens and a new connection each", dropUnits(), *dropBuyers)
	took := f.median("drop", seconds)
	if math.IsNaN(took) {
		return targetRow(what, "none", "NaN", false, "")
	}
	return sprintf("| %s | none | %.1f s | | %.0f buyers a second; %.0f requests were repeated |\n", what, took, float64(*dropBuyers)/took, f.median("drop", repeats))
}

// roundsTable shows every round, so that a reader can tell a difference from noise.
func roundsTable(c *comparison) string {
	var out strings.Builder
	out.WriteString(sprintf("| Part | Round | This tree | %s | Ratio |\n|---|--:|--:|--:|--:|\n", c.otherName()))
	for _, r := range c.results() {
		for _, both := range r.rounds {
			out.WriteString(sprintf("| %s, %s | %d | %.2f | %.2f | %.3f |\n", r.name, r.unit, both.round+1, both.current, both.other, both.ratio()))
		}
	}
	return out.String()
}

func tables(f figures, versus *comparison) string {
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(sprintf(format+"\n", args...)) }
	top, selling := f.median(ceiling, answered), f.median(onJetStream, answered)
	line("%s Each run lasted %s, and each rate is the median of %d.\n", hardware(), *runTime, *rounds)
	line("| Design | Accepted a second | Of the ceiling | Stored a second | p99 | Lost to `kill -9` | Lost to a Redis restart |")
	line("|---|--:|--:|--:|--:|--:|--:|")
	line("| The ceiling: a fixed reply | %.0f | 1.00 | | %.0f ms | | |", top, f.median(ceiling, p99))
	for _, d := range designs {
		loss := func(fault string) string {
			return sprintf("%.0f of %.0f", f.median(d.name+" "+fault, lost), f.median(d.name+" "+fault, acked))
		}
		line("| %s | %.0f | %.2f | %.0f | %.0f ms | %s | %s |", d.label, f.median(d.name, answered), f.median(d.name, answered)/top,
			f.median(d.name, stored), f.median(d.name, p99), loss(killService), loss(restartRedis))
	}

	line("\n%s", targetsHeader)
	row := func(what, target, measured string, met bool, from string) {
		out.WriteString(targetRow(what, target, measured, met, from))
	}
	ratio := func(what string, value, base, least float64, of string) {
		row(what, sprintf("%v %s", least, of), sprintf("%.2f", value/base), value/base >= least, sprintf("%.0f and %.0f a second", value, base))
	}
	below := func(what string, value, most float64, unit string) {
		row(what, sprintf("under %.0f %s", most, unit), sprintf("%.0f", value), value < most, "")
	}
	const replay, reload, replayMemory = "replay-" + eventsPerSecond, "reload-" + eventsPerSecond, "replay-" + megabytes
	out.WriteString(comparisonRows(versus, top))
	ratio("Buyers with HS256 tokens", f.median("tokens", answered), selling, 0.8, "of the service key's rate")
	order, publish, script := f.median("lone-order", "order-"+millis), f.median("lone-order", "publish-"+millis), f.median("lone-order", "script-"+millis)
	row("A lone order on an idle system", "at most 3 times a synced publish and a script call", sprintf("%.2f", order/(publish+script)),
		order <= 3*(publish+script), sprintf("%.2f ms; %.2f and %.2f ms", order, publish, script))
	redemption := f.median("lone-order", "redemption-"+millis)
	row("A lone redemption by code", "under 3 times a lone order", sprintf("%.2f", redemption/order), redemption < 3*order, sprintf("%.2f and %.2f ms", redemption, order))
	row("100,000 orders lapse at once", "under 10 s", sprintf("%.1f", f.median("lapse", seconds)), f.median("lapse", seconds) < 10, "")
	row("Filters at 1,000,000 orders", "no sequential scan", sprintf("%.0f", f.median("filters", scans)), f.median("filters", scans) == 0,
		sprintf("the slowest takes %.1f ms", f.median("filters", millis)))
	drain, beside := f.median("webhooks", eventsPerSecond), f.median("dead-endpoint", "ratio")
	row("Webhooks to a receiver that takes 50 ms", "1,000 a second", sprintf("%.0f", drain), drain >= 1000, "")
	row("Selling beside a dead endpoint", "0.95 of the rate without", sprintf("%.2f", beside), beside >= 0.95, "")
	few, many := f.median("hundred-thousand", "dead-"+megabytes), f.median("million", "dead-"+megabytes)
	row("Memory with 1,000,000 webhooks behind", "at most 1.1 times that with 100,000", sprintf("%.2f", many/few), many <= 1.1*few, sprintf("%.0f and %.0f MB", many, few))
	ratio("The feed of 1,000,000 events", f.median("million", "feed-"+eventsPerSecond), selling, 3, "times the selling rate")
	ratio("Replay of 100,000 events", f.median("hundred-thousand", replay), selling, 3, "times the selling rate")
	ratio("Replay of 1,000,000 events", f.median("million", replay), selling, 3, "times the selling rate")
	below("Memory of the replay of 100,000", f.median("hundred-thousand", replayMemory), 200, "MB")
	below("Memory of the replay of 1,000,000", f.median("million", replayMemory), 200, "MB")
	exit := f.median("crowd", exitStatus)
	row("10,000 units, 500,000 buyers", "an exact result", cmp.Or(map[float64]string{0: "exact", 1: "wrong"}[exit], "NaN"), exit == 0, "`voucherd loadtest`")
	below("Memory of voucherd in that sale", f.median("crowd", megabytes), 200, "MB")
	out.WriteString(dropRow(f))
	ratio("Entries into a waiting list", f.median("waiting", "entries/s"), selling, 0.7, "of the order rate")
	soldOut, _, _ := versus.soldOut.medians()
	ratio("Buyers who ask for their position", f.median("waiting", "positions/s"), soldOut, 0.7, "of the sold-out rate")
	row("A draw of 10,000 units among 500,000, until every winner has an order", "under 10 s", sprintf("%.1f", f.median("draw", seconds)), f.median("draw", seconds) < 10, "")
	below("Memory of voucherd in that draw", f.median("draw", megabytes), 400, "MB")
	below("Redis in that draw", f.median("draw", bytesEach), 300, "bytes an entry")
	ratio("Selling after 1,000,000 orders", f.median("million", answered), f.median("hundred-thousand", answered), 0.8, "of the rate after 100,000")
	below("Redis at 1,000,000 orders", f.median("million", bytesEach), 300, "bytes an order")
	ratio("Reload of 1,000,000 orders", f.median("million", reload), selling, 5, "times the selling rate")
	ratio("A sale beside 50,000 vouchers, 300 in use", f.median("many-vouchers", answered), f.median("many-vouchers", "empty-"+answered), 0.9, "of its rate on an empty log")
	idle := f.median("many-vouchers", idleShare)
	row("NATS while those vouchers are idle", "under 5% of a core", sprintf("%.1f", idle), idle < 5, "")
	for _, size := range [][2]string{{"5,000", "few-vouchers"}, {"50,000", "many-vouchers"}} {
		took, base := f.median(size[1], reconcileSeconds), f.median(size[1], replaySeconds)
		row("`reconcile` of "+size[0]+" vouchers", "at most 3 times as long as `replay`", sprintf("%.2f", took/base), took <= 3*base, sprintf("%.1f and %.1f s", took, base))
	}
	large, largeBefore := f.median("large-reload", seconds), f.median("large-reload-release", seconds)
	row("Reload of 2,000,000 orders", "no longer than "+versus.otherName(), sprintf("%.2f", large/largeBefore), large <= largeBefore, sprintf("%.1f and %.1f s", large, largeBefore))
	largePeak := f.median("large-reload", megabytes)
	row("Memory of that reload", "under 400 MB", sprintf("%.0f", largePeak), largePeak < 400, sprintf("%.0f MB in %s", f.median("large-reload-release", megabytes), versus.otherName()))

	if ceilings := f[ceiling+" "+answered]; len(ceilings) > 0 {
		line("\nThe ceiling itself ranged from %.0f to %.0f between the rounds.", slices.Min(ceilings), slices.Max(ceilings))
	}
	return out.String()
}

func hardware() string {
	model, gibibytes := "unknown", 0.0
	if processors, err := cpu.Info(); err == nil && len(processors) > 0 {
		model = processors[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		gibibytes = float64(memory.Total) / (1 << 30)
	}
	return fmt.Sprintf("Measured on %d cores (%s) and %.0f GiB, shared by wrk, the service and all stores; %s on %s/%s.",
		runtime.NumCPU(), model, gibibytes, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// chart draws accepted and stored orders a second, as a pair of bars for each design.
func chart(f figures) string {
	const left, width, top, step = 240.0, 440.0, 56, 38
	var widest float64
	for _, d := range designs {
		widest = max(widest, f.median(d.name, answered), f.median(d.name, stored))
	}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 %d" font-family="sans-serif" font-size="13" fill="#1f2933" role="img">
<title>Orders a second, accepted and stored in Postgres, for each design</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="28" font-size="15" font-weight="bold">Orders a second</text>
<rect x="240" y="17" width="12" height="12" fill="#a9c4ea"/><text x="258" y="28">accepted</text>
<rect x="340" y="17" width="12" height="12" fill="#1d5bb4"/><text x="358" y="28">stored in Postgres</text>
`, top+step*len(designs))
	for n, d := range designs {
		y := top + n*step
		fmt.Fprintf(&out, `<text x="%.0f" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+13, html.EscapeString(d.label))
		for bar, unit := range []string{answered, stored} {
			value := f.median(d.name, unit)
			length := max(1, width*value/widest)
			fmt.Fprintf(&out, `<rect x="%.0f" y="%d" width="%.1f" height="13" fill="%s"/><text x="%.0f" y="%d" font-size="11">%s</text>`+"\n",
				left, y-5+14*bar, length, []string{"#a9c4ea", "#1d5bb4"}[bar], left+length+6, y+6+14*bar, sprintf("%.0f", value))
		}
	}
	return out.String() + "</svg>\n"
}

var generated = regexp.MustCompile(`(?s)(<!-- make bench writes from here -->\n).*(<!-- to here -->)`)

func publish(b *testing.B, f figures, versus *comparison) {
	const page = "../docs/performance.md"
	text, err := os.ReadFile(page)
	rig.Check(b, err)
	if !generated.Match(text) {
		b.Fatalf("%s lacks the comments between which the tables go", page)
	}
	rig.Check(b, os.WriteFile(page, generated.ReplaceAll(text, []byte("${1}"+tables(f, versus)+"${2}")), 0o644))
	rig.Check(b, os.WriteFile("../docs/performance.svg", []byte(chart(f)), 0o644))
}
