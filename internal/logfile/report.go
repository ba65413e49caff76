package logfile

import (
	"context"
	"fmt"
	"slices"

	"voucherd/eventstore"
)

// Observer hears of a long run's progress. Either function may be nil.
type Observer struct {
	// OnProgress is told now and then how far a stage has come. The unit, such as "records read",
	// names the stage.
	OnProgress func(unit string, done, total int64)
	// OnSkip is told of each message that is no event, or is a copy of one.
	OnSkip func(position eventstore.Position, why error)
}

func (o Observer) skip(position eventstore.Position, why error) {
	if o.OnSkip != nil {
		o.OnSkip(position, why)
	}
}

// meter counts the work of one stage.
type meter struct {
	observer           Observer
	unit               string
	done, total, steps int64
}

const progressEvery = 1000

func (o Observer) meter(unit string, total int64) *meter {
	return &meter{observer: o, unit: unit, total: total}
}

// advance also returns the context's error, since most stages make no other call that would notice it.
func (m *meter) advance(ctx context.Context, amount int64) error {
	m.done += amount
	m.steps++
	if m.steps%progressEvery != 0 && m.done != m.total {
		return nil
	}
	if m.observer.OnProgress != nil && m.total > 0 {
		m.observer.OnProgress(m.unit, m.done, m.total)
	}
	return ctx.Err()
}

// Summary counts what a run has been through.
type Summary struct {
	Events, Vouchers int64
	// Skipped counts foreign messages in a log, or for an import the events that were there already.
	Skipped int64
	// Draws is set by an audit.
	Draws Draws
	// Faults are what is lost or broken. For each voucher the first of a kind is enough.
	Faults Findings
	// Warnings do not fail a run.
	Warnings Findings
}

// Findings keeps the first maxFindings and only counts the rest, since every voucher may have one.
type Findings struct {
	first []string
	more  int
}

const maxFindings = 100

func (f *Findings) addf(format string, args ...any) {
	if len(f.first) == maxFindings {
		f.more++
		return
	}
	f.first = append(f.first, fmt.Sprintf(format, args...))
}

// addFirst is for a finding that explains the others.
func (f *Findings) addFirst(finding string) {
	f.first = slices.Insert(f.first, 0, finding)
	if len(f.first) > maxFindings {
		f.first = f.first[:maxFindings]
		f.more++
	}
}

// Any says whether there is a finding.
func (f *Findings) Any() bool { return len(f.first) > 0 }

// Lines has one finding a line.
func (f *Findings) Lines() []string {
	if f.more == 0 {
		return f.first
	}
	return append(f.first[:maxFindings:maxFindings], fmt.Sprintf("and %d more", f.more))
}

// versionRange counts some versions of one voucher, which are added in rising order.
type versionRange struct{ first, last, count int64 }

func (s *versionRange) add(version int64) {
	if s.count == 0 {
		s.first = version
	}
	s.last = version
	s.count++
}

func versionsBetween(first, last int64) versionRange {
	return versionRange{first, last, last - first + 1}
}

func (s versionRange) String() string {
	switch s.count {
	case 1:
		return fmt.Sprintf("version %d", s.first)
	case s.last - s.first + 1:
		return fmt.Sprintf("versions %d to %d", s.first, s.last)
	default:
		return fmt.Sprintf("%d of the versions %d to %d", s.count, s.first, s.last)
	}
}
