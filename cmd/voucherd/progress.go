package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

const plainProgressEvery = 2 * time.Second

// progress shows on stderr how far a long job is: as a bar in a terminal, else in plain lines.
type progress struct {
	label, unit      string
	bar              *progressbar.ProgressBar
	started, printed time.Time
	// A stage counts as started at the last report of the stage before it.
	stageStarted, lastReport time.Time
}

// newProgress is for a job with one stage, which reports through set.
func newProgress(label, unit string) *progress {
	p := newStagedProgress(label)
	p.beginStage(unit)
	return p
}

// newStagedProgress is for a job that reports through setStage.
func newStagedProgress(label string) *progress {
	now := time.Now()
	return &progress{label: label, started: now, lastReport: now}
}

// newQuietProgress is newStagedProgress for a job that is often short, and then prints no line.
func newQuietProgress(label string) *progress {
	p := newStagedProgress(label)
	p.printed = p.started
	return p
}

func (p *progress) beginStage(unit string) {
	p.clear()
	p.unit, p.stageStarted = unit, p.lastReport
	if isTerminal(os.Stderr) {
		p.bar = progressbar.NewOptions64(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionFullWidth())
	}
}

// setStage begins again from zero whenever the unit changes.
func (p *progress) setStage(unit string, done, total int64) {
	if unit != p.unit {
		p.beginStage(unit)
	}
	p.lastReport = time.Now()
	p.set(done, total)
}

func (p *progress) set(done, total int64) {
	total = max(total, done, 1)
	if p.bar != nil {
		if p.bar.GetMax64() != total {
			p.bar.ChangeMax64(total)
		}
		_ = p.bar.Set64(done) // A bar that cannot draw does not stop the job.
		return
	}
	if time.Since(p.printed) < plainProgressEvery {
		return
	}
	p.printed = time.Now()
	rate := float64(max(done, 1)) / time.Since(p.stageStarted).Seconds()
	left := time.Duration(float64(total-done) / rate * float64(time.Second))
	fmt.Fprintf(os.Stderr, "%s: %d of %d %s (%d%%), %.0f a second, %s left\n", p.label, done, total, p.unit, 100*done/total, rate, left.Round(time.Second))
}

// finish clears the bar and returns the time taken.
func (p *progress) finish() time.Duration {
	p.clear()
	return time.Since(p.started).Round(time.Millisecond)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
