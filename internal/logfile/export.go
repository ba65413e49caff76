// Package logfile moves a log to and from JSON Lines, and audits one.
//
// A file has one event a line, exactly as the log stores it, and ends with {"end":true,"events":N}
// so that a cut-off file is noticed. Both directions stream, and keep only a few hashes of each event.
package logfile

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// Observer hears of a long run's progress. Either function may be nil.
type Observer struct {
	// OnProgress is told now and then how much is done, and how much there is in all.
	OnProgress func(done, total int64)
	// OnSkip is told of each message that is no event, or is a copy of one.
	OnSkip func(position eventstore.Position, why error)
}

const progressEvery = 1000

func (o Observer) progress(done, total int64) {
	if o.OnProgress != nil && (done%progressEvery == 0 || done == total) {
		o.OnProgress(done, total)
	}
}

// Summary counts what a run has been through.
type Summary struct {
	Events, Vouchers int64
	// Skipped counts foreign messages in a log, or for an import the events that were there already.
	Skipped int64
	// Faults are the broken invariants. For each voucher the first is enough.
	Faults []error
	// Unreadable has, for each voucher that stops at one, the first event that this version cannot
	// understand. Export and import pass such events on.
	Unreadable []error
}

// endLine is the last line of a file.
type endLine struct {
	End    bool   `json:"end"`
	Events *int64 `json:"events"`
	// Malformed counts the unreadable events of format 1. No release has written such a thing, so
	// one that the export has not counted is damage to the file.
	Malformed int64 `json:"malformed,omitempty"`
}

// walk visits each event of the log once, broken and unreadable ones too. It returns the last
// version of each voucher that has none of those.
func walk(ctx context.Context, log eventstore.Log, observer Observer, visit func(*eventstore.Record) error) (Summary, map[string]int64, error) {
	var summary Summary
	status, err := history.Status(ctx, log)
	if err != nil {
		return summary, nil, err
	}
	var done int64
	folds, err := history.FoldAll(ctx, log, newCompactSale, history.Observer{
		OnRecord: func() {
			done++
			observer.progress(done, max(done, status.Records))
		},
		OnSkip: func(position eventstore.Position, why error) {
			summary.Skipped++
			if observer.OnSkip != nil {
				observer.OnSkip(position, why)
			}
		},
		OnEvent: func(record *eventstore.Record) error {
			summary.Events++
			return visit(record)
		},
	})
	sound := map[string]int64{}
	for _, id := range slices.Sorted(maps.Keys(folds)) {
		summary.Vouchers++
		switch fold := folds[id]; {
		case fold.Break == nil:
			sound[id] = fold.State.Version
		case fold.Break.Unreadable && fold.Break.Version == fold.Break.Due:
			summary.Unreadable = append(summary.Unreadable, fold.Break)
		default:
			summary.Faults = append(summary.Faults, fold.Break)
		}
	}
	return summary, sound, err
}

// Export writes the log as it was at some moment of the call. An event that breaks an invariant or
// cannot be read is written too, so that nothing is lost, and is named in the summary.
func Export(ctx context.Context, log eventstore.Log, out io.Writer, observer Observer) (Summary, error) {
	var line bytes.Buffer
	var malformed int64
	summary, _, err := walk(ctx, log, observer, func(record *eventstore.Record) error {
		if unreadable := record.Unreadable(); unreadable != nil && unreadable.MayBeForeign() {
			malformed++
		}
		line.Reset()
		if !bytes.ContainsAny(record.Data, "\r\n") {
			line.Write(record.Data)
		} else if err := json.Compact(&line, record.Data); err != nil {
			return fmt.Errorf("log position %s: %w", record.Position, err)
		}
		line.WriteByte('\n')
		_, err := out.Write(line.Bytes())
		return err
	})
	if err != nil {
		return summary, err
	}
	return summary, json.NewEncoder(out).Encode(endLine{End: true, Events: &summary.Events, Malformed: malformed})
}
