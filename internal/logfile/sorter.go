package logfile

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
)

// runBytes is how much a sorter holds in memory. A test lowers it.
var runBytes = 8 << 20

// itemOverhead is about what an item takes in memory beside its data.
const itemOverhead = 160

// sorter is an external merge sort. It needs a temporary file only once it outgrows runBytes.
type sorter struct {
	compare func(a, b *item) int
	count   int64

	held      []*item
	heldBytes int
	// file has the runs, each of them sorted, and runEnds says where they end.
	file    *os.File
	runEnds []int64
}

func (s *sorter) add(it *item) error {
	s.count++
	s.held = append(s.held, it)
	s.heldBytes += len(it.Data) + itemOverhead
	if s.heldBytes < runBytes {
		return nil
	}
	if err := s.writeRun(); err != nil {
		return fmt.Errorf("sort the events in a temporary file (TMPDIR names the folder): %w", err)
	}
	return nil
}

func (s *sorter) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "voucherd-sort-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // It lasts while it is open, so not even a kill leaves it behind.
	}
	slices.SortFunc(s.held, s.compare)
	out := bufio.NewWriterSize(s.file, 1<<16)
	var length, encoded []byte
	for _, it := range s.held {
		encoded = it.appendTo(encoded[:0])
		length = binary.AppendUvarint(length[:0], uint64(len(encoded)))
		_, _ = out.Write(length) // Flush reports the error.
		_, _ = out.Write(encoded)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.runEnds = append(s.runEnds, end)
	s.held, s.heldBytes = nil, 0
	return err
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing will be read from it.
	}
	s.file, s.held = nil, nil
}

// each visits all items in order.
func (s *sorter) each(ctx context.Context, progress *meter, visit func(*item) error) error {
	m := s.merge()
	for m.peek() != nil {
		if err := visit(m.take(ctx, progress)); err != nil {
			return err
		}
	}
	return m.err
}

// eachVoucher is for an order that keeps a voucher's items together. The visitor may leave some unread.
func (s *sorter) eachVoucher(ctx context.Context, progress *meter, visit func(voucherID string, items iter.Seq[*item]) error) error {
	m := s.merge()
	for m.peek() != nil {
		id := m.peek().VoucherID
		hasMore := func() bool { return m.peek() != nil && m.peek().VoucherID == id }
		err := visit(id, func(yield func(*item) bool) {
			for hasMore() {
				if !yield(m.take(ctx, progress)) {
					return
				}
			}
		})
		if err != nil {
			return cmp.Or(m.err, err) // A merge that has failed makes a history look short.
		}
		for hasMore() {
			m.take(ctx, progress)
		}
	}
	return m.err
}
