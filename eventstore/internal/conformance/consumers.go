package conformance

import (
	"errors"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
)

func (s *suite) consumers() eventstore.Consumers {
	s.Helper()
	consumers, ok := s.log.(eventstore.Consumers)
	if !ok {
		s.Fatal("the log does not implement eventstore.Consumers")
	}
	return consumers
}

func (s *suite) awaitBacklogOf(name string, want int64) {
	s.Helper()
	testkit.Eventually(s.T, "the backlog of "+name+" to settle", func() bool {
		return must(s.consumers().BacklogOf(s.Context(), name)) == want
	})
}

func (s *suite) takeAndAck(feed eventstore.Feed, names ...string) {
	s.Helper()
	records := s.take(feed, len(names))
	s.want(records, names...)
	if err := feed.Ack(s.Context(), records); err != nil {
		s.Fatal(err)
	}
}

func (s *suite) twoNames() {
	positions := s.add("a", "b", "a")
	s.awaitBacklogOf("mailer", 3)
	projector := s.follow(eventstore.Position{})
	defer projector.Close()
	mailer := must(s.consumers().FollowAs(s.Context(), "mailer", positions[0]))

	s.takeAndAck(projector, "a1", "b1", "a2")
	s.awaitBacklogOf(eventstore.DefaultConsumer, 0)
	s.awaitBacklogOf("mailer", 2)
	s.takeAndAck(mailer, "b1", "a2")
	s.awaitBacklogOf("mailer", 0)

	// One starts over, and the other's feed goes on without a gap.
	mailer.Close()
	mailer = must(s.consumers().FollowAs(s.Context(), "mailer", eventstore.Position{}))
	defer mailer.Close()
	s.add("c")
	s.takeAndAck(projector, "c1")
	s.awaitBacklog(0)
	s.awaitBacklogOf("mailer", 4)

	s.DeleteConsumer()
	s.takeAndAck(mailer, "a1", "b1", "a2", "c1")
	s.want(must(mailer.Next(s.Context(), 10)))
}

func (s *suite) badNames() {
	for _, name := range []string{"", "a.b", "a b", "*"} {
		if _, err := s.consumers().FollowAs(s.Context(), name, eventstore.Position{}); !errors.Is(err, domain.ErrInvalid) {
			s.Errorf("following as %q: got %v", name, err)
		}
		if _, err := s.consumers().BacklogOf(s.Context(), name); !errors.Is(err, domain.ErrInvalid) {
			s.Errorf("the backlog of %q: got %v", name, err)
		}
	}
}
