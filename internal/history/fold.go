package history

import (
	"fmt"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// State is what a fold builds, such as a *domain.Sale.
type State interface {
	// Apply adds the next event, or changes nothing and says why it does not follow.
	Apply(*domain.Event) error
	// Holds says whether this very event has been applied.
	Holds(*domain.Event) bool
	// PassedOver says whether a repair that has been applied has voided the version.
	PassedOver(version int64) bool
}

// Observer hears what a fold makes of the records. Any function may be nil.
type Observer struct {
	// OnEvent gets each event of the history once, also one that is broken or unreadable, and one
	// that a later repair passes over. It is called after the state has taken the event.
	OnEvent func(*eventstore.Record) error
	// OnSkip gets each foreign message, each copy of an event, and each event that an earlier repair
	// has passed over.
	OnSkip func(position eventstore.Position, why error)
	// OnRecord is called for every record, before the others.
	OnRecord func()
}

func (o *Observer) event(record *eventstore.Record) error {
	if o.OnEvent == nil {
		return nil
	}
	return o.OnEvent(record)
}

func (o *Observer) skip(record *eventstore.Record, why error) {
	if o.OnSkip != nil {
		o.OnSkip(record.Position, why)
	}
}

func (o *Observer) count() {
	if o.OnRecord != nil {
		o.OnRecord()
	}
}

// Fold is one voucher's history, folded into a state.
type Fold[S State] struct {
	State S
	// Position is that of the last event applied, and Tail that of the voucher's last record.
	Position, Tail eventstore.Position
	// Break is the first event that could not be applied, if any. The state stays as it was there,
	// unless a repair passes over that event.
	Break *Break
	// RepairedAt is the version of the last event of the latest finished repair, or zero.
	RepairedAt int64

	observer  *Observer
	version   int64
	repairEnd domain.Mark
	// undecided are unreadable messages that may be foreign. One is foreign if a readable event has its version.
	undecided []eventstore.Record
	// unreadable holds the bytes of the unreadable messages so far, to recognise a copy.
	unreadable map[string]bool
}

// Break is an event at which a history stops.
type Break struct {
	Position eventstore.Position
	// Version is the event's, and Due the one that the history needed next.
	Version, Due int64
	// Unreadable says that this version of voucherd does not understand the event.
	Unreadable bool
	Cause      error
}

func (b *Break) Error() string { return fmt.Sprintf("log position %s: %v", b.Position, b.Cause) }
func (b *Break) Unwrap() error { return b.Cause }

// SkipsVersions says that events are missing before this one, unless it is forged.
func (b *Break) SkipsVersions() bool { return !b.Unreadable && b.Version > b.Due }

func (f *Fold[S]) add(record *eventstore.Record) error {
	f.Tail = record.Position
	event := &record.Event
	switch {
	case record.Unreadable() != nil:
		return f.addUnreadable(record)
	case !record.IsEvent():
		f.observer.skip(record, record.Foreign)
		return nil
	case f.State.Holds(event):
		f.observer.skip(record, copyOf(event.VoucherID, event.Version))
		return nil
	case f.State.PassedOver(event.Version):
		f.observer.skip(record, fmt.Errorf("version %d of voucher %s, which a repair has passed over", event.Version, event.VoucherID))
		return nil
	}
	if err := f.decideUpTo(event.Version); err != nil {
		return err
	}
	if f.Break == nil || event.PassesOver(f.Break.Version) {
		f.apply(record)
	}
	return f.observer.event(record)
}

func (f *Fold[S]) apply(record *eventstore.Record) {
	event := &record.Event
	if err := f.State.Apply(event); err != nil {
		f.breakAt(&Break{Position: record.Position, Version: event.Version, Cause: err})
		return
	}
	f.version, f.Position, f.Break = event.Version, record.Position, nil
	if event.Repair != nil {
		f.repairEnd = event.RepairEnd()
	}
	if event.Mark() == f.repairEnd {
		f.RepairedAt = event.Version
	}
}

// RepairIsUnfinished says that the history ends before the last event of its latest repair.
func (f *Fold[S]) RepairIsUnfinished() bool { return f.version < f.repairEnd.Version }

func (f *Fold[S]) addUnreadable(record *eventstore.Record) error {
	message := record.Unreadable()
	switch {
	case !mayBreak(record, f.version):
		f.observer.skip(record, record.Foreign)
		return nil
	case f.unreadable[string(record.Data)]:
		f.observer.skip(record, copyOf(message.VoucherID, message.Version))
		return nil
	}
	if f.unreadable == nil {
		f.unreadable = map[string]bool{}
	}
	f.unreadable[string(record.Data)] = true
	if message.MayBeForeign() {
		f.undecided = append(f.undecided, *record)
		return nil
	}
	if err := f.decideUpTo(message.Version); err != nil {
		return err
	}
	return f.keepUnreadable(record)
}

// decideUpTo settles the undecided messages, now that an event has come with the given version:
// one with that version is foreign, and one below it is an event of the history.
func (f *Fold[S]) decideUpTo(version int64) error {
	for i := range f.undecided {
		record := &f.undecided[i]
		claimed := record.Unreadable().Version
		if claimed == version {
			f.observer.skip(record, record.Foreign)
		} else if claimed < version {
			if err := f.keepUnreadable(record); err != nil {
				return err
			}
		}
	}
	f.undecided = slices.DeleteFunc(f.undecided, func(r eventstore.Record) bool { return r.Unreadable().Version <= version })
	return nil
}

// finish treats the messages that are still undecided as events, since no other event has their versions.
func (f *Fold[S]) finish() error {
	for i := range f.undecided {
		if err := f.keepUnreadable(&f.undecided[i]); err != nil {
			return err
		}
	}
	f.undecided = nil
	return nil
}

func (f *Fold[S]) keepUnreadable(record *eventstore.Record) error {
	f.breakAt(&Break{Position: record.Position, Version: record.Unreadable().Version, Unreadable: true, Cause: record.Foreign})
	return f.observer.event(record)
}

func (f *Fold[S]) breakAt(b *Break) {
	if f.Break == nil {
		b.Due = f.version + 1
		f.Break = b
	}
}

func copyOf(voucherID string, version int64) error {
	return fmt.Errorf("a copy of version %d of voucher %s", version, voucherID)
}

// mayBreak says whether the record is an unreadable event that a history which has come to the
// given version cannot simply skip.
func mayBreak(record *eventstore.Record, version int64) bool {
	message := record.Unreadable()
	return message != nil && (!message.MayBeForeign() || message.Version > version)
}

// Claim returns the version that a record surely has in its voucher's history, or zero for a record to skip. It is
// for a reader that takes one record at a time and cannot look ahead. If a skipped message was an event after all,
// the reader sees a gap at the next event.
func Claim(record *eventstore.Record) int64 {
	if message := record.Unreadable(); message != nil && !message.MayBeForeign() {
		return message.Version
	}
	return record.Event.Version
}
