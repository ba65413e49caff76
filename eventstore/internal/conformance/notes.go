package conformance

import "voucherd/internal/history"

func (s *suite) notes() {
	log := s.stamped()
	wantNote := func(name, want string) {
		s.Helper()
		if got := must(log.Note(s.Context(), name)); string(got) != want {
			s.Fatalf("the note %s is %q, want %q", name, got, want)
		}
	}
	wantNote("a", "")
	for _, note := range []string{`{"n":1}`, `{"n":2}`} {
		if err := log.SetNote(s.Context(), "a", []byte(note)); err != nil {
			s.Fatal(err)
		}
		wantNote("a", note)
	}
	wantNote("b", "")
	if halted := must(log.HaltNoteIDs(s.Context())); len(halted) > 0 {
		s.Fatalf("a note has halted %v", halted)
	}
	for _, record := range s.all("") {
		if record.Foreign != nil || history.Claim(&record) > 0 {
			s.Fatalf("readers take a note for %+v", record)
		}
	}
}
