package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// maxBatchBytes keeps a batch of long terms quick to send.
const maxBatchBytes = 4 << 20

// Import appends the events that the log lacks. The log must hold nothing but a start of each
// voucher's events, as an empty log does or one that an import was interrupted in. While it is
// incomplete it is flagged, so that nothing sells from it.
func (f *File) Import(ctx context.Context, log eventstore.Log, observer Observer) (Summary, error) {
	w := &writer{log: log, versions: map[string]int64{}, tails: map[string]eventstore.Position{}}
	summary := Summary{Events: f.events, Vouchers: int64(len(f.vouchers)), Unreadable: f.unreadable}
	if err := f.compare(ctx, w); err != nil {
		return summary, err
	}
	for _, version := range w.versions {
		summary.Skipped += version
	}
	if summary.Skipped < f.events {
		if err := log.SetImporting(ctx, true); err != nil {
			return summary, err
		}
		if err := f.appendMissing(ctx, w, observer); err != nil {
			return summary, fmt.Errorf("%w; run the import again to go on from here", err)
		}
	}
	return summary, log.SetImporting(ctx, false)
}

// compare finds out how much of the file the log has.
func (f *File) compare(ctx context.Context, w *writer) error {
	for record, err := range history.Events(ctx, w.log) {
		if err != nil {
			return err
		}
		entry := entryOf(record)
		reached := w.versions[entry.VoucherID]
		switch {
		case f.holds(record) && entry.Version <= reached+1:
			w.versions[entry.VoucherID] = max(reached, entry.Version)
		case record.IsEvent() || !record.Unreadable().MayBeForeign():
			return f.conflict(record)
		}
	}
	for id := range f.vouchers {
		head, err := w.log.Head(ctx, id)
		if err != nil {
			return err
		}
		w.tails[id] = head.Position
		if head.Event.Version > w.versions[id] {
			return fmt.Errorf("something is writing to voucher %s in the log; stop it, and import again", id)
		}
	}
	return nil
}

func (f *File) conflict(record *eventstore.Record) error {
	event := entryOf(record)
	number, relation := f.endLine, "which the file lacks"
	err := f.readAgain(func(l *line) error {
		if entry := entryOf(&l.Record); entry.VoucherID == event.VoucherID && entry.Version == event.Version {
			number, relation = l.number, "which does not fit this line"
		}
		return nil
	})
	return errors.Join(err, lineError(number, "the log holds other events: at position %s it has version %d of voucher %s, %s; nothing was written",
		record.Position, event.Version, event.VoucherID, relation))
}

func (f *File) appendMissing(ctx context.Context, w *writer, observer Observer) error {
	var done int64
	err := f.readAgain(func(l *line) error {
		done++
		observer.progress(done, f.events)
		if !f.holds(&l.Record) {
			return lineError(l.number, "the file has changed since it was checked")
		}
		entry := entryOf(&l.Record)
		if entry.Version <= w.versions[entry.VoucherID] {
			return nil
		}
		return w.add(ctx, entry)
	})
	if err != nil {
		return err
	}
	return w.flush(ctx)
}

// writer appends in batches, in the file's order.
type writer struct {
	log      eventstore.Log
	versions map[string]int64
	tails    map[string]eventstore.Position
	entries  []eventstore.Entry
	bytes    int
}

func (w *writer) add(ctx context.Context, entry eventstore.Entry) error {
	entry.Data = bytes.Clone(entry.Data)
	w.entries = append(w.entries, entry)
	w.bytes += len(entry.Data)
	if len(w.entries) == eventstore.MaxBatch || w.bytes > maxBatchBytes {
		return w.flush(ctx)
	}
	return nil
}

func (w *writer) flush(ctx context.Context) error {
	if len(w.entries) == 0 {
		return nil
	}
	positions, err := w.log.Append(ctx, eventstore.Batch{Entries: w.entries, After: w.tails})
	for i, position := range positions {
		w.tails[w.entries[i].VoucherID] = position
	}
	w.entries, w.bytes = w.entries[:0], 0
	return err
}
