// Package conformance is the test suite that every implementation of eventstore.Log must pass.
package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Broker is one fresh server, and the means to meddle with it as an operator could.
type Broker struct {
	// Open connects once more, and creates the log if it is missing.
	Open func() eventstore.Log
	// Publish adds a message without the adapter, filed under the voucher where the broker files.
	Publish func(voucherID string, data []byte)
	// Remove deletes one message.
	Remove func(eventstore.Position)
	// Trim deletes all messages.
	Trim func()
	// DeleteConsumer removes the durable consumer, and Steal takes its next message.
	DeleteConsumer, Steal func()
	// Crash kills the server and starts it again.
	Crash func()
	// Freeze stops the server's process until the end of the test.
	Freeze func()
	// Obstruct makes the broker refuse a voucher's next entry, and take those of a new voucher.
	Obstruct func(voucherID string)
	// Erase removes the whole log.
	Erase func()
}

// Run runs the suite, each test on a broker of its own.
func Run(t *testing.T, start func(*testing.T) Broker) {
	for name, test := range map[string]func(*suite){
		"an empty log":                        (*suite).empty,
		"what is appended is read back":       (*suite).roundTrip,
		"a failed condition writes nothing":   (*suite).conflict,
		"one voucher twice in a batch":        (*suite).twiceInABatch,
		"of racing writers exactly one wins":  (*suite).race,
		"long reads from any position":        (*suite).longReads,
		"a read passes over removed messages": (*suite).readSkipsRemoved,
		"foreign messages and barriers":       (*suite).foreign,
		"an event added by hand":              (*suite).addedByHand,
		"a newer format stops readers":        (*suite).newerFormat,
		"a crash loses nothing":               (*suite).crash,
		"identity and the import flag":        (*suite).identity,
		"notes are kept by name":              (*suite).notes,
		"a time gives a position":             (*suite).positionsByTime,
		"a stamp is for one log":              (*suite).stamps,
		"a feed resumes where it is told":     (*suite).feedResumes,
		"a feed notices a lost consumer":      (*suite).feedLosesConsumer,
		"a feed notices a stolen delivery":    (*suite).feedLosesDelivery,
		"a feed passes over removed messages": (*suite).feedSkipsRemoved,
		"two names follow independently":      (*suite).twoNames,
		"a consumer's name is checked":        (*suite).badNames,
		"halt notes are kept and lifted":      (*suite).haltNotes,
		"halt notes are no events":            (*suite).haltNotesAreNoEvents,
		"a repair skips versions":             (*suite).repair,
		"a repair added by hand":              (*suite).repairAddedByHand,
		"a refusal is one voucher's":          (*suite).refusal,
		"every call ends by its deadline":     (*suite).deadlines,
		"trimmed messages are no backlog":     (*suite).trimmedBacklog,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := start(t)
			test(&suite{T: t, Broker: broker, log: broker.Open(), tails: map[string]eventstore.Position{}, versions: map[string]int64{}})
		})
	}
}

type suite struct {
	*testing.T
	Broker
	log      eventstore.Log
	tails    map[string]eventstore.Position
	versions map[string]int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func entry(voucherID string, version int64, user string) eventstore.Entry {
	return eventstore.NewEntry(&domain.Event{
		Type: domain.VoucherOrdered, VoucherID: voucherID, Version: version, At: 1, CommandID: domain.ID(version), OrderID: domain.ID(version), UserID: user,
	})
}

// add appends one batch, with an event for each mention of a voucher.
func (s *suite) add(voucherIDs ...string) []eventstore.Position {
	s.Helper()
	batch := eventstore.Batch{After: map[string]eventstore.Position{}}
	for _, id := range voucherIDs {
		s.versions[id]++
		batch.Entries, batch.After[id] = append(batch.Entries, entry(id, s.versions[id], "u")), s.tails[id]
	}
	positions, err := s.log.Append(s.Context(), batch)
	if err != nil {
		s.Fatal(err)
	}
	for i, id := range voucherIDs {
		s.tails[id] = positions[i]
	}
	return positions
}

func (s *suite) read(voucherID string, from eventstore.Position) (records []eventstore.Record) {
	s.Helper()
	for record, err := range s.log.Read(s.Context(), voucherID, from) {
		if err != nil {
			s.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func (s *suite) all(voucherID string) []eventstore.Record {
	return s.read(voucherID, eventstore.Position{})
}

// want compares records with names such as "a1", "foreign" and "barrier".
func (s *suite) want(records []eventstore.Record, names ...string) {
	s.Helper()
	var got []string
	for i := range records {
		switch record := &records[i]; {
		case record.IsEvent():
			got = append(got, fmt.Sprint(record.Event.VoucherID, record.Event.Version))
		case record.Foreign != nil:
			got = append(got, "foreign")
		default:
			got = append(got, "barrier")
		}
	}
	if !slices.Equal(got, names) {
		s.Fatalf("got the records %v, want %v", got, names)
	}
}

func (s *suite) wantConflict(batch eventstore.Batch) {
	s.Helper()
	if _, err := s.log.Append(s.Context(), batch); !errors.Is(err, eventstore.ErrConflict) {
		s.Fatalf("got %v, want a conflict", err)
	}
}

func (s *suite) head(voucherID string) eventstore.Record {
	return must(s.log.Head(s.Context(), voucherID))
}

func (s *suite) empty() {
	s.want(s.all(""))
	s.want(s.all("a"))
	status, ids := must(s.log.Status(s.Context())), must(s.log.Vouchers(s.Context()))
	if !s.head("a").Position.IsZero() || len(ids) > 0 || status.Identity == "" || status.Records != 0 || !status.Last.IsZero() {
		s.Fatalf("head %+v, vouchers %v, status %+v", s.head("a"), ids, status)
	}
}

func (s *suite) roundTrip() {
	positions := slices.Concat(s.add("a"), s.add("a", "ab", "a", "A"), s.add("ab"))
	records := s.all("")
	s.want(records, "a1", "a2", "ab1", "a3", "A1", "ab2")
	for i := range records {
		event := &records[i].Event
		if records[i].Position != positions[i] || string(records[i].Data) != string(entry(event.VoucherID, event.Version, "u").Data) {
			s.Fatalf("record %d is %s at %s, and was appended at %s", i, records[i].Data, records[i].Position, positions[i])
		}
	}
	s.want(s.all("a"), "a1", "a2", "a3")
	s.want(s.read("a", positions[1]), "a2", "a3")
	s.want(s.read("a", positions[1].Next()), "a3")
	s.want(s.read("", positions[5].Next()))
	s.want([]eventstore.Record{s.head("a"), s.head("ab")}, "a3", "ab2")
	status, ids := must(s.log.Status(s.Context())), must(s.log.Vouchers(s.Context()))
	if status.Last != positions[5] || status.Records != 6 || !slices.Equal(ids, []string{"A", "a", "ab"}) {
		s.Fatalf("status %+v, vouchers %v", status, ids)
	}
}

func (s *suite) conflict() {
	first := s.add("a", "a", "b")[0]
	for _, wrong := range []eventstore.Position{{}, first, s.tails["b"], s.tails["b"].Next()} {
		after := map[string]eventstore.Position{"a": wrong, "b": s.tails["b"]}
		s.wantConflict(eventstore.Batch{Entries: []eventstore.Entry{entry("a", 3, "u")}, After: after})
		s.wantConflict(eventstore.Batch{Entries: []eventstore.Entry{entry("a", 3, "u"), entry("a", 4, "u")}, After: after})
		s.wantConflict(eventstore.Batch{Entries: []eventstore.Entry{entry("b", 2, "u"), entry("a", 3, "u")}, After: after})
	}
	s.wantConflict(eventstore.Batch{Entries: []eventstore.Entry{entry("c", 1, "u")}, After: map[string]eventstore.Position{"c": first}})
	if _, err := s.log.Append(s.Context(), eventstore.Batch{Entries: []eventstore.Entry{entry("a", 3, "u")}}); err == nil {
		s.Fatal("an append without a condition was taken")
	}
	s.add("a", "b")
	s.want(s.all(""), "a1", "a2", "b1", "a3", "b2")
}

func (s *suite) twiceInABatch() {
	s.add("a")
	s.wantConflict(eventstore.Batch{
		Entries: []eventstore.Entry{entry("a", 2, "alice"), entry("b", 1, "u"), entry("a", 2, "bob")},
		After:   map[string]eventstore.Position{"a": s.tails["a"], "b": {}},
	})
	s.want(s.all(""), "a1")
}

func (s *suite) race() {
	const writers, rounds = 8, 15
	logs := make([]eventstore.Log, writers)
	for i := range logs {
		logs[i] = s.Open()
	}
	for range rounds {
		head := s.head("a")
		errs := make([]error, writers)
		var racing sync.WaitGroup
		for i, log := range logs {
			batch := eventstore.Batch{After: map[string]eventstore.Position{"a": head.Position}}
			for n := range int64(1 + i%3) { // Lone entries and batches take different ways.
				batch.Entries = append(batch.Entries, entry("a", head.Event.Version+1+n, strconv.Itoa(i)))
			}
			racing.Go(func() { _, errs[i] = log.Append(s.Context(), batch) })
		}
		racing.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if winner < 0 || i != winner && !errors.Is(err, eventstore.ErrConflict) {
				s.Fatalf("the writers got %v, want one success and conflicts", errs)
			}
		}
		added := s.read("a", head.Position.Next())
		if len(added) != 1+winner%3 || slices.ContainsFunc(added, func(r eventstore.Record) bool { return r.Event.UserID != strconv.Itoa(winner) }) {
			s.Fatalf("writer %d won, and the log has gained %+v", winner, added)
		}
	}
}

func (s *suite) longReads() {
	s.add(slices.Repeat([]string{"a"}, eventstore.MaxBatch)...)
	for range 4 {
		s.add(slices.Repeat([]string{"a", "b", "a", "a"}, eventstore.MaxBatch/4)...)
	}
	records := s.all("a")
	if everything := s.all(""); len(records) != 4000 || len(everything) != 5000 {
		s.Fatalf("read %d records of a and %d in all, want 4000 and 5000", len(records), len(everything))
	}
	for _, start := range []int{0, 3, 999, 1000, 2501, 3995, 3999} {
		rest := s.read("a", records[start].Position)
		for i := range rest {
			if rest[i].Event.Version != int64(start+i+1) {
				s.Fatalf("from version %d on, record %d has version %d", start+1, i, rest[i].Event.Version)
			}
		}
		if len(rest) != len(records)-start {
			s.Fatalf("from version %d on there are %d records", start+1, len(rest))
		}
	}
}

func (s *suite) readSkipsRemoved() {
	positions := s.add(slices.Repeat([]string{"a"}, 10)...)
	for _, i := range []int{0, 6, 9} {
		s.Remove(positions[i])
	}
	for _, voucherID := range []string{"a", ""} {
		s.want(s.all(voucherID), "a2", "a3", "a4", "a5", "a6", "a8", "a9")
	}
}

func (s *suite) foreign() {
	s.add("a")
	s.Publish("a", []byte("not JSON"))
	if err := s.log.Barrier(s.Context()); err != nil {
		s.Fatal(err)
	}
	// Whether the garbage counts as a's is the broker's affair, as long as Head and Append agree.
	s.tails["a"] = s.head("a").Position
	s.add("a")
	s.want(s.all(""), "a1", "foreign", "barrier", "a2")
	s.want(slices.DeleteFunc(s.all("a"), func(r eventstore.Record) bool { return r.Foreign != nil }), "a1", "a2")
}

func (s *suite) addedByHand() {
	s.add("a", "a")
	s.Publish("a", entry("a", 9, "forger").Data)
	s.wantConflict(eventstore.Batch{Entries: []eventstore.Entry{entry("a", 3, "u")}, After: s.tails})
	s.want(s.all("a"), "a1", "a2", "a9")
	s.Remove(s.head("a").Position)
	s.add("a")
	s.want(s.all("a"), "a1", "a2", "a3")
}

func (s *suite) newerFormat() {
	s.add("a", "b")
	s.Publish("a", []byte(`{"format":3,"voucher_id":"a","version":"two"}`))
	for _, voucherID := range []string{"a", ""} {
		var last error
		for _, last = range s.log.Read(s.Context(), voucherID, eventstore.Position{}) {
			continue
		}
		if !errors.Is(last, eventstore.ErrNewerFormat) {
			s.Fatalf("reading %q ended with %v", voucherID, last)
		}
	}
	s.want(s.all("b"), "b1")
}

func (s *suite) crash() {
	s.add("a", "a")
	s.add("a")
	before := must(s.log.Status(s.Context()))
	s.Crash()
	s.log = s.Open()
	if after := must(s.log.Status(s.Context())); after != before {
		s.Fatalf("the status was %+v and is %+v", before, after)
	}
	s.add("a")
	s.want(s.all("a"), "a1", "a2", "a3", "a4")
}

func (s *suite) identity() {
	s.add("a")
	first := must(s.log.Status(s.Context())).Identity
	for _, importing := range []bool{true, false} {
		if err := s.log.SetImporting(s.Context(), importing); err != nil {
			s.Fatal(err)
		}
		if status := must(s.Open().Status(s.Context())); status.Importing != importing || status.Identity != first {
			s.Fatalf("after SetImporting(%v) the status is %+v", importing, status)
		}
	}
	s.Erase()
	if _, err := s.log.Append(s.Context(), eventstore.Batch{Entries: []eventstore.Entry{entry("b", 1, "u")}, After: map[string]eventstore.Position{"b": {}}}); err == nil {
		s.Fatal("an append brought an erased log back")
	}
	if status := must(s.Open().Status(s.Context())); status.Identity == first || status.Records != 0 {
		s.Fatalf("the new log has the status %+v", status)
	}
}
