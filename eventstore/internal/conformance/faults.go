package conformance

import (
	"context"
	"errors"
	"sync"
	"time"

	"voucherd/eventstore"
)

func (s *suite) refusal() {
	s.add("a", "a", "a")
	s.Obstruct("a")
	after := map[string]eventstore.Position{"a": s.tails["a"], "b": {}}
	for _, entries := range [][]eventstore.Entry{
		{entry("a", 4, "u")},
		{entry("a", 4, "u"), entry("b", 1, "u")},
		{entry("b", 1, "u"), entry("a", 4, "u")},
	} {
		if _, err := s.log.Append(s.Context(), eventstore.Batch{Entries: entries, After: after}); !errors.Is(err, eventstore.ErrRefused) {
			s.Fatalf("got %v, want a refusal", err)
		}
	}
	s.add("b")
	s.want(s.all(""), "a1", "a2", "a3", "b1")
	s.writeNotesAndBarriers("a", 5)
}

func (s *suite) deadlines() {
	const (
		deadline = 200 * time.Millisecond
		// slack is less than any timeout of the drivers' own.
		slack = 1500 * time.Millisecond
		// frozenFor lets a driver give up its connection and try another.
		frozenFor = 6 * time.Second
	)
	s.add("a")
	feed := s.follow(eventstore.Position{})
	defer feed.Close()
	taken := s.take(feed, 1)
	book, stamped := s.haltBook(), s.stamped()
	identity := must(s.log.Status(s.Context())).Identity
	batch := eventstore.Batch{Entries: []eventstore.Entry{entry("a", 2, "u"), entry("a", 3, "u")}, After: s.tails}
	calls := map[string]func(context.Context){
		"Status":       func(ctx context.Context) { _, _ = s.log.Status(ctx) },
		"Append":       func(ctx context.Context) { _, _ = s.log.Append(ctx, batch) },
		"Head":         func(ctx context.Context) { _, _ = s.log.Head(ctx, "a") },
		"Vouchers":     func(ctx context.Context) { _, _ = s.log.Vouchers(ctx) },
		"Follow":       func(ctx context.Context) { _, _ = s.log.Follow(ctx, eventstore.Position{}) },
		"Backlog":      func(ctx context.Context) { _, _ = s.log.Backlog(ctx) },
		"Barrier":      func(ctx context.Context) { _ = s.log.Barrier(ctx) },
		"SetImporting": func(ctx context.Context) { _ = s.log.SetImporting(ctx, false) },
		"Next":         func(ctx context.Context) { _, _ = feed.Next(ctx, 1) },
		"Ack":          func(ctx context.Context) { _ = feed.Ack(ctx, taken) },
		"HaltNote":     func(ctx context.Context) { _, _ = book.HaltNote(ctx, "a") },
		"SetHaltNote":  func(ctx context.Context) { _ = book.SetHaltNote(ctx, "a", nil) },
		"HaltNoteIDs":  func(ctx context.Context) { _, _ = book.HaltNoteIDs(ctx) },
		"Stamp":        func(ctx context.Context) { _, _ = stamped.Stamp(ctx) },
		"SetStamp":     func(ctx context.Context) { _ = stamped.SetStamp(ctx, identity, []byte("stamp")) },
		"Read": func(ctx context.Context) {
			for range s.log.Read(ctx, "a", eventstore.Position{}) {
				continue
			}
		},
	}
	s.Freeze()
	var calling sync.WaitGroup
	for name, call := range calls {
		calling.Go(func() {
			for frozen := time.Now(); time.Since(frozen) < frozenFor; {
				ctx, cancel := context.WithTimeout(s.Context(), deadline)
				started := time.Now()
				call(ctx)
				took := time.Since(started)
				<-ctx.Done()
				cancel()
				if took > deadline+slack {
					s.Errorf("%s took %s, with a deadline of %s", name, took, deadline)
					return
				}
			}
		})
	}
	calling.Wait()
}
