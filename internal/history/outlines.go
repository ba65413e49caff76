package history

import (
	"context"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Outline is what one read of the whole log keeps of a voucher. It does not grow with the history.
type Outline struct {
	// Terms is the event that set the current terms, without its bytes.
	Terms eventstore.Record
	// Last is the position of the last event.
	Last eventstore.Position
}

type outlining struct {
	Outline
	voucher   domain.Voucher
	irregular bool
}

// PlainHistories reads the log once, and outlines the vouchers in which each event simply follows from
// the one before. It leaves out one with a gap, a rival, a copy, a repair or an unreadable event: only
// a [Fold] can say what those mean. onProgress gets the number of records read.
func PlainHistories(ctx context.Context, log eventstore.Log, onProgress func(records int64)) (map[string]*Outline, error) {
	all := map[string]*outlining{}
	var records int64
	err := ReadBatches(ctx, log, "", eventstore.Position{}, func(batch []eventstore.Record) error {
		for i := range batch {
			id := batch[i].VoucherID()
			if id == "" {
				continue
			}
			if all[id] == nil {
				all[id] = &outlining{}
			}
			all[id].add(&batch[i])
		}
		records += int64(len(batch))
		onProgress(records)
		return nil
	})
	if err != nil {
		return nil, err
	}
	plain := make(map[string]*Outline, len(all))
	for id, o := range all {
		if !o.irregular {
			plain[id] = &o.Outline
		}
	}
	return plain, nil
}

func (o *outlining) add(record *eventstore.Record) {
	event := &record.Event
	if o.irregular || !record.IsEvent() || event.Repair != nil || o.voucher.Apply(event) != nil {
		o.irregular = true
		return
	}
	o.Last = record.Position
	if o.voucher.TermsVersion == event.Version {
		o.Terms = eventstore.Record{Position: record.Position, Event: *event}
	}
}
