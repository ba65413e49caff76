package history

import (
	"context"
	"maps"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Marks holds events that a witness has seen committed, and that are yet to be found in the log.
// Read the witnesses before the log, so that whatever they have seen must be in it.
type Marks map[VoucherMark]bool

// VoucherMark names one event of any voucher.
type VoucherMark struct {
	VoucherID string
	domain.Mark
}

// Add records the last event that a witness has seen of each voucher. It ignores a zero mark.
func (m Marks) Add(marks map[string]domain.Mark) {
	for id, mark := range marks {
		if mark.Version > 0 {
			m[VoucherMark{id, mark}] = true
		}
	}
}

// Strike removes the mark of an event that has been found in the log. A repair replaces the marks that it passes
// over with the mark of its own last event, so they count as found only if the repair is complete.
func (m Marks) Strike(record *eventstore.Record) {
	event := &record.Event
	if event.Repair != nil {
		before := len(m)
		maps.DeleteFunc(m, func(mark VoucherMark, _ bool) bool {
			return mark.VoucherID == event.VoucherID && event.PassesOver(mark.Version)
		})
		if len(m) < before {
			m[VoucherMark{event.VoucherID, event.RepairEnd()}] = true
		}
	}
	delete(m, VoucherMark{event.VoucherID, event.Mark()})
}

// VoucherIDs lists, in order, the vouchers that have a mark left.
func (m Marks) VoucherIDs() []string {
	ids := map[string]bool{}
	for mark := range m {
		ids[mark.VoucherID] = true
	}
	return slices.Sorted(maps.Keys(ids))
}

// ReadVerified calls read, which looks for marks in the log. If one is missing, it writes a barrier
// and calls read once more: a deposed leader can serve old reads, but cannot take a write. Only
// what the second read misses is lost.
func ReadVerified(ctx context.Context, log eventstore.Log, read func() (missesMarks bool, err error)) error {
	missesMarks, err := read()
	if err != nil || !missesMarks {
		return err
	}
	if err := log.Barrier(ctx); err != nil {
		return err
	}
	_, err = read()
	return err
}

// Locate finds the place in a log of a reader that has come to the given mark of each voucher. It
// returns the last record up to which the reader has everything, and the marks that the log has lost.
func Locate(ctx context.Context, log eventstore.Log, marks map[string]domain.Mark) (last eventstore.Record, lost Marks, err error) {
	err = ReadVerified(ctx, log, func() (bool, error) {
		last, lost, err = locateOnce(ctx, log, marks)
		return len(lost) > 0, err
	})
	return last, lost, err
}

func locateOnce(ctx context.Context, log eventstore.Log, marks map[string]domain.Mark) (last eventstore.Record, missing Marks, err error) {
	missing = Marks{}
	missing.Add(marks)
	if len(missing) == 0 {
		return last, missing, nil
	}
	behind := false
	for record, err := range log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return last, nil, err
		}
		missing.Strike(&record)
		behind = behind || Claim(&record) > marks[record.VoucherID()].Version
		if !behind {
			last = record
		} else if len(missing) == 0 {
			break
		}
	}
	return last, missing, nil
}
