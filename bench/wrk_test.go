package bench

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

// load is by default new buyers' orders. With payments set, it pays an imported history's orders.
type load struct {
	url, tokens           string
	connections, vouchers int
	payments              bool
	// onEntry is the method with which so many buyers act on their entries instead.
	onEntry string
	buyers  int64
	// skipped is the number of orders before the first to pay, or of buyers before the first to act.
	skipped int64
	// lasts is by default the time of a run.
	lasts time.Duration
}

type wrkResult struct {
	started            time.Time
	took, p99          time.Duration
	requests, refusals int64
}

func (r wrkResult) accepted() float64 { return float64(r.requests-r.refusals) / r.took.Seconds() }

func wrk(b *testing.B, l load) wrkResult { return wrkTogether(b, l)[0] }

// wrkTogether runs a wrk for each load, all from the same moment.
func wrkTogether(b *testing.B, loads ...load) []wrkResult {
	// Or the kernel writes out the set-up's files in mid-run, and every sync waits behind them.
	syscall.Sync()
	results := make([]wrkResult, len(loads))
	var running sync.WaitGroup
	for n, l := range loads {
		running.Go(func() { results[n] = l.run(b) })
	}
	running.Wait()
	return results
}

// script returns wrk's script and the script's arguments.
func (l load) script() (file string, args []string) {
	if l.payments {
		return "payments.lua", []string{firstID.String(), rig.ServiceKey, fmt.Sprint(l.skipped)}
	}
	if l.onEntry != "" {
		return "entries.lua", []string{l.onEntry, rig.ServiceKey, fmt.Sprint(l.buyers), fmt.Sprint(l.skipped)}
	}
	args = []string{rand.Text()[:6] + "-", fmt.Sprint(max(l.vouchers, 1)), rig.ServiceKey}
	if l.tokens != "" {
		args = append(args, l.tokens)
	}
	return "orders.lua", args
}

func (l load) run(b *testing.B) wrkResult {
	script, scriptArgs := l.script()
	args := []string{
		"-t1", fmt.Sprint("-c", cmp.Or(l.connections, connections)), fmt.Sprintf("-d%.0fs", cmp.Or(l.lasts, *runTime).Seconds()), "--timeout", "30s",
		"-s", script, l.url, "--",
	}
	args = append(args, scriptArgs...)
	result := wrkResult{started: time.Now()}
	output, err := exec.CommandContext(b.Context(), "wrk", args...).CombinedOutput()
	_, line, _ := strings.Cut(string(output), "result ")
	var tookMicros, p99Micros int64
	if _, scanErr := fmt.Sscan(line, &tookMicros, &result.requests, &result.refusals, &p99Micros); err != nil || scanErr != nil {
		b.Errorf("wrk: %v\n%s", err, output)
	}
	result.took, result.p99 = time.Duration(tookMicros)*time.Microsecond, time.Duration(p99Micros)*time.Microsecond
	return result
}
