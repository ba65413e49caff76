package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"voucherd/domain"
	"voucherd/eventstore"
)

// maxBatchBytes keeps a batch of long terms quick to send.
const maxBatchBytes = 4 << 20

// File is an export that has been checked from its first line to its last.
type File struct {
	source  io.ReadSeeker
	all     histories
	events  int64
	endLine int
}

// Check reads a whole export. Its errors name the line.
func Check(source io.ReadSeeker) (file *File, err error) {
	file = &File{source: source, all: histories{}}
	file.endLine, err = readFile(source, func(l *line) error {
		if err := file.all.of(l.event.VoucherID).apply(&l.event); err != nil {
			return lineError(l.number, "%w", err)
		}
		file.events++
		return nil
	})
	return file, err
}

func (f *File) readAgain(visit func(*line) error) error {
	if _, err := f.source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := readFile(f.source, visit)
	return err
}

// Import appends the events that the log lacks. The log must hold nothing but a start of each
// voucher's events, as an empty log does or one that an import was interrupted in. While it is
// incomplete it is flagged, so that nothing sells from it.
func (f *File) Import(ctx context.Context, log eventstore.Log, observer Observer) (Summary, error) {
	w := &writer{log: log, versions: map[string]int64{}, tails: map[string]eventstore.Position{}}
	summary := Summary{Events: f.events, Vouchers: int64(len(f.all))}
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
	for record, err := range w.log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return err
		}
		event := &record.Event
		if !record.IsEvent() {
			continue
		}
		history := f.all[event.VoucherID]
		if history == nil || !history.Holds(event) || event.Version > w.versions[event.VoucherID]+1 {
			return f.conflict(&record)
		}
		w.versions[event.VoucherID] = max(w.versions[event.VoucherID], event.Version)
	}
	for id := range f.all {
		head, err := w.log.Head(ctx, id)
		if err != nil {
			return err
		}
		if w.tails[id] = head.Position; head.Event.Version > w.versions[id] {
			return fmt.Errorf("something is writing to voucher %s in the log; stop it, and import again", id)
		}
	}
	return nil
}

func (f *File) conflict(record *eventstore.Record) error {
	event := &record.Event
	number, relation := f.endLine, "which the file lacks"
	err := f.readAgain(func(l *line) error {
		if l.event.VoucherID == event.VoucherID && l.event.Version == event.Version {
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
		if history := f.all[l.event.VoucherID]; history == nil || !history.Holds(&l.event) {
			return lineError(l.number, "the file has changed since it was checked")
		}
		if l.event.Version <= w.versions[l.event.VoucherID] {
			return nil
		}
		return w.add(ctx, &l.event, l.data)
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

func (w *writer) add(ctx context.Context, event *domain.Event, data []byte) error {
	w.entries = append(w.entries, eventstore.Entry{VoucherID: event.VoucherID, Type: event.Type, Version: event.Version, Data: bytes.Clone(data)})
	if w.bytes += len(data); len(w.entries) == eventstore.MaxBatch || w.bytes > maxBatchBytes {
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
