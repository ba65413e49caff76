package logfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"strings"

	"voucherd/domain"
	"voucherd/eventstore"
)

// item is one copy of an event, readable or not, with the place where it was found.
type item struct {
	eventstore.Entry
	// arrival numbers the items in the order of reading.
	arrival int64
	// source is theLog, where the item is at position, or the number of a file, where it is on line.
	source   int
	line     int
	position eventstore.Position
	// malformed says that it is an unreadable event of format 1.
	malformed bool
}

const theLog = 0

// itemOf takes an event by its header and its bytes.
func itemOf(record *eventstore.Record) *item {
	it := &item{position: record.Position}
	if message := record.Unreadable(); message != nil {
		it.Entry = eventstore.Entry{VoucherID: message.VoucherID, Type: message.Type, Version: message.Version, Data: record.Data}
		it.malformed = message.MayBeForeign()
		return it
	}
	it.Entry = eventstore.Entry{VoucherID: record.Event.VoucherID, Type: record.Event.Type, Version: record.Event.Version, Data: record.Data}
	return it
}

func (it *item) record() eventstore.Record {
	record, _ := eventstore.ParseRecord(it.position, it.Data) // It was an event when it was read, if an unreadable one.
	return record
}

// sameEvent disregards how the JSON is spelled, since a tool may have rewritten a file.
func (it *item) sameEvent(other *item) bool {
	return bytes.Equal(it.Data, other.Data) || bytes.Equal(it.canonical(), other.canonical())
}

func (it *item) canonical() []byte {
	if record := it.record(); record.IsEvent() {
		return eventstore.Encode(&record.Event)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, it.Data) // Only valid JSON has a sound header.
	return compact.Bytes()
}

// The orders in which items are sorted.

func byVoucher(a, b *item) int {
	return cmp.Or(strings.Compare(a.VoucherID, b.VoucherID), cmp.Compare(a.arrival, b.arrival))
}

func byVersion(a, b *item) int {
	return cmp.Or(strings.Compare(a.VoucherID, b.VoucherID), cmp.Compare(a.Version, b.Version), cmp.Compare(a.arrival, b.arrival))
}

func byArrival(a, b *item) int {
	return cmp.Or(cmp.Compare(a.arrival, b.arrival), cmp.Compare(a.Version, b.Version))
}

// appendTo encodes the item for a temporary file.
func (it *item) appendTo(out []byte) []byte {
	var malformed uint64
	if it.malformed {
		malformed = 1
	}
	for _, number := range [...]uint64{
		uint64(it.Version), uint64(it.arrival), uint64(it.source), uint64(it.line), it.position.Major, it.position.Minor, malformed,
		uint64(len(it.VoucherID)), uint64(len(it.Type)),
	} {
		out = binary.AppendUvarint(out, number)
	}
	out = append(out, it.VoucherID...)
	out = append(out, it.Type...)
	return append(out, it.Data...)
}

// decodeItem is the inverse of appendTo. The item keeps the bytes.
func decodeItem(data []byte) *item {
	next := func() uint64 {
		number, length := binary.Uvarint(data)
		data = data[length:]
		return number
	}
	it := &item{}
	it.Version, it.arrival, it.source, it.line = int64(next()), int64(next()), int(next()), int(next())
	it.position = eventstore.Position{Major: next(), Minor: next()}
	it.malformed = next() == 1
	idEnd := next()
	typeEnd := idEnd + next()
	it.VoucherID, it.Type, it.Data = string(data[:idEnd]), domain.EventType(data[idEnd:typeEnd]), data[typeEnd:]
	return it
}
