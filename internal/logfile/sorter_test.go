package logfile

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

func spillEarly(t *testing.T) (tempDir string) {
	earlier, tempDir := runBytes, t.TempDir()
	runBytes = 4 << 10
	t.Cleanup(func() { runBytes = earlier })
	t.Setenv("TMPDIR", tempDir)
	return tempDir
}

func TestASorterGivesBackWhatItHasSpilled(t *testing.T) {
	tempDir := spillEarly(t)
	s := sorter{compare: byVersion}
	defer s.close()
	var want []*item
	for round := range 2 { // An import adds the log's events after it has read the files' once.
		for range 1000 {
			it := &item{
				Entry:   eventstore.Entry{VoucherID: fmt.Sprint("v", rand.N(20)), Type: domain.OrderPaid, Version: rand.Int64N(50)},
				arrival: s.count, source: rand.N(3), line: rand.Int(), position: eventstore.Position{Major: rand.Uint64(), Minor: 7}, malformed: rand.N(2) == 0,
			}
			it.Data = bytes.Repeat([]byte{byte(s.count)}, 1+rand.N(300))
			want = append(want, it)
			if err := s.add(it); err != nil {
				t.Fatal(err)
			}
		}
		var got []*item
		err := s.eachVoucher(t.Context(), Observer{}.meter("", 0), func(_ string, items iter.Seq[*item]) error {
			got = slices.AppendSeq(got, items)
			return nil
		})
		slices.SortFunc(want, byVersion)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: got %d of %d items or other ones, %v", round, len(got), len(want), err)
		}
	}
	if len(s.runEnds) < 100 || s.heldBytes > runBytes {
		t.Errorf("it has %d runs and holds %d bytes", len(s.runEnds), s.heldBytes)
	}
	if files, err := os.ReadDir(tempDir); len(files) > 0 {
		t.Errorf("a kill would leave %v, %v", files, err)
	}
}

func TestASorterWithoutRoomNamesTheSetting(t *testing.T) {
	t.Setenv("TMPDIR", spillEarly(t)+"/missing")
	s := sorter{compare: byArrival}
	if err := s.add(&item{Entry: eventstore.Entry{Data: make([]byte, runBytes)}}); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Fatalf("got %v", err)
	}
}
