// Package eventstore defines the log, which is the only truth about every voucher, and the format
// of its events.
//
// The log is append-only and kept for good. The gate and the read model are derived from it, so a
// crash anywhere else loses nothing that the log has acknowledged. The subpackages implement it on
// JetStream and on Redis Streams.
package eventstore

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"voucherd/domain"
)

// MaxBatch is the most entries that one append takes.
const MaxBatch = 1000

var (
	// ErrConflict means that an append's condition failed and nothing was written.
	ErrConflict = errors.New("the log has moved")
	// ErrRefused means that the broker rejects this batch, for example because of a limit on one voucher
	// or on the size of a batch. Nothing was written, and other appends may work.
	ErrRefused = errors.New("the log has refused the write")
	// ErrDamagedReplica means that the replica which answers reads lacks what the log holds. Nothing
	// is lost while another replica has it.
	ErrDamagedReplica = errors.New("a replica of the log is damaged")
	// ErrGap means that a feed lost its place. Follow again from the last position applied.
	ErrGap = errors.New("the feed lost its place in the log")
	// ErrMissing means that the server is reachable and holds no log.
	ErrMissing = errors.New("there is no log")
	// ErrUnsuitable means that the server is reachable but cannot hold a log safely. Waiting
	// does not help.
	ErrUnsuitable = errors.New("unsuitable for the log")
)

// Log is an ordered, durable store of the events of all vouchers. It is safe for concurrent use.
type Log interface {
	// Status reads the log's identity and its end.
	Status(ctx context.Context) (Status, error)

	// Append writes the whole batch or none of it, and returns each entry's position once it is on
	// disk. After any error but ErrConflict and ErrRefused the batch may or may not be in the log.
	Append(ctx context.Context, batch Batch) ([]Position, error)

	// Head returns a voucher's last record, or the zero Record if it has none.
	Head(ctx context.Context, voucherID string) (Record, error)

	// Read yields a voucher's records, or with an empty id all records, in order from the given
	// position on. It ends, unless it yields an error, no sooner than where the log ended at the
	// call. Stopping after the first record is cheap.
	Read(ctx context.Context, voucherID string, from Position) iter.Seq2[Record, error]

	// Vouchers lists the ids that have records.
	Vouchers(ctx context.Context) ([]string, error)

	// Follow places the broker's durable consumer "projector" just after the given position.
	Follow(ctx context.Context, after Position) (Feed, error)

	// Backlog counts the records that the consumer has not acknowledged.
	Backlog(ctx context.Context) (int64, error)

	// Barrier writes a record without an event. A read that follows it cannot come from an outdated replica.
	Barrier(ctx context.Context) error

	// SetImporting sets or clears [Status.Importing].
	SetImporting(ctx context.Context, importing bool) error

	// Close releases the connection.
	Close() error
}

// Feed delivers the log to one reader, in order and without gaps.
type Feed interface {
	// Next returns up to limit records. On a quiet log it returns none after about a second.
	Next(ctx context.Context, limit int) ([]Record, error)
	// Ack tells the broker that everything up to the last record of this batch is applied.
	Ack(ctx context.Context, batch []Record) error
	// Close stops the deliveries and leaves the consumer in place.
	Close()
}

// Status describes the log as a whole.
type Status struct {
	// Identity changes when the log is created anew. Positions mean nothing across identities.
	Identity string
	Last     Position
	Records  int64
	// Replicas is above 1 if the broker keeps that many copies of the log, each on a server of its own.
	Replicas int
	// Importing says that an import has begun and not ended: the log must not be used.
	Importing bool
}

// Usable returns an error while an import is unfinished.
func (s Status) Usable() error {
	if s.Importing {
		return errors.New("an import into the log is unfinished: let `voucherd log import` end, or run it again")
	}
	return nil
}

// Record is one message of the log: an event, a barrier, or something foreign.
type Record struct {
	Position Position
	// Data is the message as it is stored.
	Data []byte
	// Event is zero unless IsEvent.
	Event domain.Event
	// Foreign says why the message is neither an event nor a barrier. Readers report it, and skip it
	// unless it is [Record.Unreadable].
	Foreign error
}

// Unreadable returns nil unless the record is an event that this version cannot understand.
func (r *Record) Unreadable() *Unreadable {
	unreadable, _ := errors.AsType[*Unreadable](r.Foreign)
	return unreadable
}

// VoucherID names the voucher of an event, readable or not. It is empty for any other record.
func (r *Record) VoucherID() string {
	if unreadable := r.Unreadable(); unreadable != nil {
		return unreadable.VoucherID
	}
	return r.Event.VoucherID
}

// IsEvent says whether the record holds an event.
func (r *Record) IsEvent() bool { return r.Event.Version > 0 }

// ParseRecord decodes a stored message. The only error is ErrNewerFormat. A caller may go on after it
// if the record is [Record.Unreadable], and then must stop only that voucher.
func ParseRecord(position Position, data []byte) (Record, error) {
	record := Record{Position: position, Data: data}
	event, err := Decode(data)
	if err == nil {
		record.Event = event
	}
	record.Foreign = err
	if errors.Is(err, ErrNewerFormat) {
		return record, fmt.Errorf("log position %s: %w", position, err)
	}
	return record, nil
}

// Batch is one atomic append. It may span vouchers.
type Batch struct {
	Entries []Entry
	// After is the condition: each voucher's last position, zero for one without records.
	After map[string]Position
}

// Entry is an encoded event with the fields that a broker needs to file it.
type Entry struct {
	VoucherID string
	Type      domain.EventType
	Version   int64
	Data      []byte
}

// NewEntry encodes an event.
func NewEntry(e *domain.Event) Entry {
	return Entry{VoucherID: e.VoucherID, Type: e.Type, Version: e.Version, Data: Encode(e)}
}

func (e *Entry) mayFollow(version int64) bool {
	return e.Version == version+1 || e.Type == domain.VoucherRepaired && e.Version > version
}

// Check is run by every Log before it writes. It returns ErrConflict if a voucher's versions do not
// follow each other. A broker checks each voucher's condition only once per batch, so it would accept
// the events of two competing writers if they came in one batch.
func (b Batch) Check() error {
	if len(b.Entries) == 0 || len(b.Entries) > MaxBatch {
		return fmt.Errorf("a batch takes 1 to %d entries, not %d", MaxBatch, len(b.Entries))
	}
	latest := make(map[string]int64, len(b.After))
	for i := range b.Entries {
		entry := &b.Entries[i]
		version, seen := latest[entry.VoucherID]
		if seen && !entry.mayFollow(version) {
			return fmt.Errorf("%w: version %d of %s follows %d in one batch", ErrConflict, entry.Version, entry.VoucherID, version)
		}
		if !seen {
			if _, conditional := b.After[entry.VoucherID]; !conditional {
				return fmt.Errorf("the batch has no condition for voucher %s", entry.VoucherID)
			}
			if err := domain.CheckVoucherID("voucher id", entry.VoucherID); err != nil {
				return err
			}
		}
		latest[entry.VoucherID] = entry.Version
	}
	return nil
}
