package logfile

import (
	"context"
	"fmt"

	"voucherd/eventstore"
)

// maxBatchBytes keeps a batch of long terms quick to send.
const maxBatchBytes = 4 << 20

// writer appends in batches, each on condition that nobody else has written to its vouchers.
type writer struct {
	log eventstore.Log
	// tails lacks a voucher that has no record yet.
	tails   table[string, eventstore.Position]
	entries []eventstore.Entry
	bytes   int
}

// findTails asks the log, since a foreign message may follow a voucher's last event.
func (w *writer) findTails(ctx context.Context, starts []start) error {
	for _, s := range starts {
		head, err := w.log.Head(ctx, s.voucherID)
		if err != nil {
			return err
		}
		if head.Event.Version > s.version {
			return fmt.Errorf("something is writing to voucher %s in the log; stop it, and import again", s.voucherID)
		}
		w.tails.set(s.voucherID, head.Position)
	}
	return nil
}

func (w *writer) write(ctx context.Context, events *sorter, observer Observer) error {
	err := events.each(ctx, observer.meter("events written", events.count), func(it *item) error { return w.add(ctx, it.Entry) })
	if err != nil {
		return err
	}
	return w.flush(ctx)
}

func (w *writer) add(ctx context.Context, entry eventstore.Entry) error {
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
	after := map[string]eventstore.Position{}
	for i := range w.entries {
		id := w.entries[i].VoucherID
		after[id], _ = w.tails.get(id)
	}
	positions, err := w.log.Append(ctx, eventstore.Batch{Entries: w.entries, After: after})
	for i, position := range positions {
		w.tails.set(w.entries[i].VoucherID, position)
	}
	w.entries, w.bytes = w.entries[:0], 0
	return err
}
