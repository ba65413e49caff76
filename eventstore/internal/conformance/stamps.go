package conformance

import "voucherd/internal/pairing"

func (s *suite) stamped() pairing.Log {
	s.Helper()
	log, ok := s.log.(pairing.Log)
	if !ok {
		s.Fatal("the log does not implement pairing.Log")
	}
	return log
}

func (s *suite) wantStamp(want string) {
	s.Helper()
	if got := must(s.stamped().Stamp(s.Context())); string(got) != want {
		s.Fatalf("the stamp is %q, want %q", got, want)
	}
}

func (s *suite) stamps() {
	s.wantStamp("")
	identity := must(s.log.Status(s.Context())).Identity
	for _, stamp := range []string{"first", "second"} {
		if err := s.stamped().SetStamp(s.Context(), identity, []byte(stamp)); err != nil {
			s.Fatal(err)
		}
		if err := s.log.SetImporting(s.Context(), stamp == "first"); err != nil {
			s.Fatal(err)
		}
		s.wantStamp(stamp)
	}
	if err := s.stamped().SetStamp(s.Context(), "another log's", []byte("third")); err == nil {
		s.Fatal("the log has taken a stamp that was meant for another")
	}
	s.wantStamp("second")
}
