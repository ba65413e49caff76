package conformance

import (
	"errors"
	"fmt"

	"voucherd/eventstore"
	"voucherd/internal/testkit"
)

func (s *suite) follow(after eventstore.Position) eventstore.Feed {
	return must(s.log.Follow(s.Context(), after))
}

func (s *suite) take(feed eventstore.Feed, count int) (records []eventstore.Record) {
	s.Helper()
	testkit.Eventually(s.T, "the feed to deliver", func() bool {
		records = append(records, must(feed.Next(s.Context(), count-len(records)))...)
		return len(records) >= count
	})
	return records
}

func (s *suite) awaitBacklog(want int64) {
	s.Helper()
	testkit.Eventually(s.T, "the backlog to settle", func() bool { return must(s.log.Backlog(s.Context())) == want })
}

func (s *suite) feedResumes() {
	positions := s.add("a", "b", "a", "b", "a")
	s.awaitBacklog(5)
	feed := s.follow(eventstore.Position{})
	applied := s.take(feed, 2)
	s.want(applied, "a1", "b1")
	if err := feed.Ack(s.Context(), applied); err != nil {
		s.Fatal(err)
	}
	s.want(s.take(feed, 2), "a2", "b2") // The reader dies with these pending.
	feed.Close()
	s.awaitBacklog(3)

	feed = s.follow(positions[1])
	s.want(s.take(feed, 3), "a2", "b2", "a3")
	feed.Close()

	// The caller's position rules, also where the broker has been told more.
	feed = s.follow(positions[0])
	defer feed.Close()
	s.add("c")
	applied = s.take(feed, 5)
	s.want(applied, "b1", "a2", "b2", "a3", "c1")
	if err := feed.Ack(s.Context(), applied); err != nil {
		s.Fatal(err)
	}
	s.awaitBacklog(0)
	s.want(must(feed.Next(s.Context(), 10)))
}

// drain follows as the projector does, and returns the records and the number of gaps.
func (s *suite) drain(feed eventstore.Feed, after eventstore.Position, count int) (records []eventstore.Record, gaps int) {
	s.Helper()
	testkit.Eventually(s.T, "the feed to recover", func() bool {
		batch, err := feed.Next(s.Context(), 10)
		if errors.Is(err, eventstore.ErrGap) {
			feed.Close()
			feed, gaps = s.follow(after), gaps+1
		} else if err != nil {
			s.Fatal(err)
		}
		records = append(records, batch...)
		if len(batch) > 0 {
			after = batch[len(batch)-1].Position
		}
		return len(records) >= count
	})
	feed.Close()
	return records, gaps
}

func (s *suite) feedLosesConsumer() {
	first := s.add("a")[0]
	feed := s.follow(eventstore.Position{})
	s.want(s.take(feed, 1), "a1")
	s.DeleteConsumer()
	s.add("a", "a")
	records, gaps := s.drain(feed, first, 2)
	s.want(records, "a2", "a3")
	if gaps == 0 {
		s.Fatal("the feed did not report that its consumer had gone")
	}
}

func (s *suite) feedLosesDelivery() {
	feed := s.follow(eventstore.Position{})
	var names []string
	stolen := make(chan struct{})
	go func() {
		defer close(stolen)
		s.Steal()
	}()
	testkit.Eventually(s.T, "another reader to get a delivery", func() bool {
		s.add("a")
		names = append(names, fmt.Sprint("a", s.versions["a"]))
		select {
		case <-stolen:
			return true
		default:
			return false
		}
	})
	records, gaps := s.drain(feed, eventstore.Position{}, len(names))
	s.want(records, names...)
	if gaps == 0 {
		s.Fatal("the feed did not report the delivery that it missed")
	}
}

func (s *suite) feedSkipsRemoved() {
	positions := s.add("a", "b", "a")
	s.Remove(positions[1])
	feed := s.follow(eventstore.Position{})
	defer feed.Close()
	s.want(s.take(feed, 2), "a1", "a2")
}

func (s *suite) trimmedBacklog() {
	s.add("a")
	feed := s.follow(eventstore.Position{})
	applied := s.take(feed, 1)
	if err := feed.Ack(s.Context(), applied); err != nil {
		s.Fatal(err)
	}
	feed.Close()
	s.add("a", "a", "a")
	s.awaitBacklog(3)
	s.Trim()
	s.awaitBacklog(0)
	s.add("b")
	s.awaitBacklog(1)
}
