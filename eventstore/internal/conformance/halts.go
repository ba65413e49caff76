package conformance

import (
	"fmt"
	"slices"

	"voucherd/eventstore"
	"voucherd/internal/reload"
)

func (s *suite) haltBook() reload.HaltBook {
	s.Helper()
	book, ok := s.log.(reload.HaltBook)
	if !ok {
		s.Fatal("the log does not implement reload.HaltBook")
	}
	return book
}

func (s *suite) setNote(voucherID, note string) {
	s.Helper()
	if err := s.haltBook().SetHaltNote(s.Context(), voucherID, []byte(note)); err != nil {
		s.Fatal(err)
	}
}

func (s *suite) wantNote(voucherID, want string) {
	s.Helper()
	if got := must(s.haltBook().HaltNote(s.Context(), voucherID)); string(got) != want {
		s.Fatalf("the note of %s is %q, want %q", voucherID, got, want)
	}
	if ids := must(s.haltBook().HaltNoteIDs(s.Context())); want != "" && !slices.Contains(ids, voucherID) {
		s.Fatalf("%s has a note, and the list is %v", voucherID, ids)
	}
}

func (s *suite) haltNotes() {
	s.add("a")
	s.wantNote("a", "")
	if ids := must(s.haltBook().HaltNoteIDs(s.Context())); len(ids) > 0 {
		s.Fatalf("no note is set, and the list is %v", ids)
	}
	s.setNote("a", `{"halted":"first"}`)
	s.setNote("a", `{"halted":"second"}`)
	s.setNote("ab", `{"halted":"without events"}`)
	s.setNote("b", `{"halted":"for a while"}`)
	s.setNote("b", "")
	s.setNote("c", "")

	s.Crash()
	s.log = s.Open()
	s.wantNote("a", `{"halted":"second"}`)
	s.wantNote("ab", `{"halted":"without events"}`)
	s.wantNote("b", "")
	s.wantNote("c", "")
	s.setNote("b", `{"halted":"again"}`)
	s.wantNote("b", `{"halted":"again"}`)
}

// A broker may keep a note among its messages. Readers of the whole log then get it as a barrier.
func (s *suite) haltNotesAreNoEvents() {
	s.add("a")
	s.setNote("a", string(entry("a", 2, "a note that looks like an event").Data))
	s.setNote("b", `{"halted":"without events"}`)
	s.want([]eventstore.Record{s.head("a")}, "a1")
	s.add("a")

	s.want(s.all("a"), "a1", "a2")
	s.want(s.all("b"))
	everything := s.all("")
	feed := s.follow(eventstore.Position{})
	defer feed.Close()
	followed := s.take(feed, len(everything))
	if err := feed.Ack(s.Context(), followed); err != nil {
		s.Fatal(err)
	}
	s.awaitBacklog(0)
	isBarrier := func(r eventstore.Record) bool { return !r.IsEvent() && r.Foreign == nil }
	s.want(slices.DeleteFunc(everything, isBarrier), "a1", "a2")
	s.want(slices.DeleteFunc(followed, isBarrier), "a1", "a2")
	if ids := must(s.log.Vouchers(s.Context())); !slices.Equal(ids, []string{"a"}) {
		s.Fatalf("the vouchers are %v", ids)
	}
}

// writeNotesAndBarriers writes more of each than a limit on one subject allows.
func (s *suite) writeNotesAndBarriers(voucherID string, count int) {
	for i := range count {
		note := fmt.Sprintf(`{"halted":"%d"}`, i)
		s.setNote(voucherID, note)
		s.wantNote(voucherID, note)
		if err := s.log.Barrier(s.Context()); err != nil {
			s.Fatal(err)
		}
	}
	s.setNote(voucherID, "")
	s.wantNote(voucherID, "")
}
