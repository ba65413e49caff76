package logfile

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// merge reads a sorter's runs as one.
type merge struct {
	compare func(a, b *item) int
	// runs are those with items left, in the order of their heads.
	runs []*run
	// err has ended the merge early.
	err error
}

// run is a sorted sequence of items. next returns nil at its end.
type run struct {
	head *item
	next func() (*item, error)
}

func (s *sorter) merge() *merge {
	m := &merge{compare: s.compare}
	slices.SortFunc(s.held, s.compare)
	m.advance(runInMemory(s.held))
	var start int64
	for _, end := range s.runEnds {
		m.advance(runInFile(io.NewSectionReader(s.file, start, end-start)))
		start = end
	}
	return m
}

// peek returns the next item, or nil at the end.
func (m *merge) peek() *item {
	if m.err != nil || len(m.runs) == 0 {
		return nil
	}
	return m.runs[0].head
}

func (m *merge) take(ctx context.Context, progress *meter) *item {
	first := m.runs[0]
	it := first.head
	m.runs = slices.Delete(m.runs, 0, 1)
	m.advance(first)
	if m.err == nil {
		m.err = progress.advance(ctx, 1)
	}
	return it
}

// advance moves a run on by one item, and puts it in its place among the others.
func (m *merge) advance(r *run) {
	var err error
	if r.head, err = r.next(); err != nil {
		m.err = fmt.Errorf("read a temporary file: %w", err)
	}
	if r.head != nil {
		at, _ := slices.BinarySearchFunc(m.runs, r, func(a, b *run) int { return m.compare(a.head, b.head) })
		m.runs = slices.Insert(m.runs, at, r)
	}
}

func runInMemory(items []*item) *run {
	return &run{next: func() (*item, error) {
		if len(items) == 0 {
			return nil, nil
		}
		it := *items[0] // A copy, as from a file, which the reader may change.
		items = items[1:]
		return &it, nil
	}}
}

func runInFile(file io.Reader) *run {
	in := bufio.NewReaderSize(file, 1<<15)
	return &run{next: func() (*item, error) {
		length, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		data := make([]byte, length)
		if _, err := io.ReadFull(in, data); err != nil {
			return nil, err
		}
		return decodeItem(data), nil
	}}
}
