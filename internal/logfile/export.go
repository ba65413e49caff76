// Package logfile moves a log to and from JSON Lines, and audits one.
//
// A file has one event a line, exactly as the log stores it, and ends with {"end":true,"events":N}
// so that a cut-off file is noticed. Both directions stream, and keep only a few hashes of each event.
package logfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"voucherd/eventstore"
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
}

// walk visits each event of the log once, broken ones too.
func walk(ctx context.Context, log eventstore.Log, observer Observer, visit func(*eventstore.Record) error) (Summary, histories, error) {
	var summary Summary
	status, err := log.Status(ctx)
	if err = errors.Join(err, status.Usable()); err != nil {
		return summary, nil, err
	}
	all, broken := histories{}, map[string]bool{}
	var done int64
	for record, err := range log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return summary, nil, err
		}
		done++
		observer.progress(done, max(done, status.Records))
		event := &record.Event
		if record.IsEvent() && all.of(event.VoucherID).Holds(event) {
			record.Foreign = fmt.Errorf("a copy of version %d of voucher %s", event.Version, event.VoucherID)
		}
		if record.Foreign != nil {
			if summary.Skipped++; observer.OnSkip != nil {
				observer.OnSkip(record.Position, record.Foreign)
			}
		}
		if record.Foreign != nil || !record.IsEvent() {
			continue
		}
		if err := all.of(event.VoucherID).apply(event); err != nil && !broken[event.VoucherID] {
			broken[event.VoucherID] = true
			summary.Faults = append(summary.Faults, fmt.Errorf("log position %s: %w", record.Position, err))
		}
		summary.Events++
		if err := visit(&record); err != nil {
			return summary, nil, err
		}
	}
	summary.Vouchers = int64(len(all))
	for id := range broken {
		delete(all, id)
	}
	return summary, all, nil
}

// Export writes the log as it was at some moment of the call. An event that breaks an invariant is
// written too, so that nothing is lost, and is among the summary's faults.
func Export(ctx context.Context, log eventstore.Log, out io.Writer, observer Observer) (Summary, error) {
	var line bytes.Buffer
	summary, _, err := walk(ctx, log, observer, func(record *eventstore.Record) error {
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
	if err == nil {
		_, err = fmt.Fprintf(out, "{\"end\":true,\"events\":%d}\n", summary.Events)
	}
	return summary, err
}
