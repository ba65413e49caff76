package logfile

import (
	"hash/maphash"
	"io"

	"voucherd/domain"
	"voucherd/eventstore"
)

// File is an export that has been checked from its first line to its last.
type File struct {
	source     io.ReadSeeker
	vouchers   map[string]*fileVoucher
	events     int64
	endLine    int
	unreadable []error
}

// fileVoucher is what a file has of one voucher.
type fileVoucher struct {
	sale *compactSale
	// opaque has a hash of each event from the first unreadable one on. Those cannot be folded, so
	// only their versions are checked.
	opaque []uint64
}

func (v *fileVoucher) add(record *eventstore.Record) error {
	if record.IsEvent() && len(v.opaque) == 0 {
		return v.sale.Apply(&record.Event)
	}
	entry := entryOf(record)
	if due := v.sale.Version + int64(len(v.opaque)) + 1; entry.Version != due {
		return domain.Errorf(domain.ErrBroken, "version %d of voucher %s does not follow: version %d was due", entry.Version, entry.VoucherID, due)
	}
	v.opaque = append(v.opaque, maphash.Bytes(hashSeed, record.Data))
	return nil
}

// holds says whether the file has this very event.
func (f *File) holds(record *eventstore.Record) bool {
	entry := entryOf(record)
	v := f.vouchers[entry.VoucherID]
	if v == nil {
		return false
	}
	index := entry.Version - v.sale.Version - 1
	if index < 0 {
		return v.sale.Holds(&record.Event)
	}
	return index < int64(len(v.opaque)) && v.opaque[index] == maphash.Bytes(hashSeed, record.Data)
}

// entryOf takes an event, readable or not, by its header and its bytes.
func entryOf(record *eventstore.Record) eventstore.Entry {
	if message := record.Unreadable(); message != nil {
		return eventstore.Entry{VoucherID: message.VoucherID, Type: message.Type, Version: message.Version, Data: record.Data}
	}
	return eventstore.Entry{VoucherID: record.Event.VoucherID, Type: record.Event.Type, Version: record.Event.Version, Data: record.Data}
}

// Check reads a whole export. Its errors name the line.
func Check(source io.ReadSeeker) (file *File, err error) {
	file = &File{source: source, vouchers: map[string]*fileVoucher{}}
	file.endLine, err = readFile(source, file.checkLine)
	return file, err
}

func (f *File) checkLine(l *line) error {
	id := l.VoucherID()
	if f.vouchers[id] == nil {
		f.vouchers[id] = &fileVoucher{sale: newCompactSale()}
	}
	voucher := f.vouchers[id]
	if err := voucher.add(&l.Record); err != nil {
		return lineError(l.number, "%w", err)
	}
	if len(voucher.opaque) == 1 {
		f.unreadable = append(f.unreadable, lineError(l.number, "%w", l.Foreign))
	}
	f.events++
	return nil
}

func (f *File) readAgain(visit func(*line) error) error {
	if _, err := f.source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := readFile(f.source, visit)
	return err
}
