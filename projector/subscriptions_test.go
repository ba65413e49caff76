package projector

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/subscription"
	"voucherd/internal/testkit"
)

// These are the tests of internal/subscription. They are here because its real store is.

// subscribers is a log and a database, with a table in which readers note each record they apply.
type subscribers struct {
	*testing.T
	log     eventstore.Log
	store   *Store
	records []eventstore.Record
	logged  logLines
}

func onEachBroker(t *testing.T, test func(*subscribers)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) eventstore.Log{"jetstream": newLog, "redis": newRedisLog} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &subscribers{T: t, log: open(t), store: newStore(t)}
			s.records, _ = randomSales(t, 400)
			s.store.db.MustExec(`CREATE TABLE applied (number serial, name text, position text)`)
			test(s)
		})
	}
}

func newRedisLog(t *testing.T) eventstore.Log {
	t.Helper()
	log, err := redisstream.Open(t.Context(), redisstream.Options{URL: testkit.LogRedis(t).URL(), Create: true})
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func (s *subscribers) append(from, to int) { appendEvents(s.T, s.log, s.records[from:to]) }

func (s *subscribers) reader(name string) *subscription.Subscription {
	return &subscription.Subscription{
		Name: name, Log: s.log, Store: subscriptions{s.store}, Logger: zerolog.New(&s.logged),
		Lease: 2 * time.Second, BatchSize: 7, BatchTimeout: time.Minute,
		Apply: func(ctx context.Context, batch subscription.Batch) error {
			return s.store.advance(ctx, name, failIfLocked, batch.From, batch.To, func(tx *sqlx.Tx) error {
				for i := range batch.Records {
					_, err := tx.ExecContext(ctx, `INSERT INTO applied (name, position) VALUES ($1, $2)`, name, batch.Records[i].Position.String())
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
		Relocate: func(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
			first := subscription.CheckpointAt(search.LogIdentity, &eventstore.Record{})
			return first, s.store.advance(ctx, name, waitIfLocked, search.From, first, func(*sqlx.Tx) error { return nil })
		},
	}
}

func (s *subscribers) applied(name string) (positions []string) {
	must(s.T, s.store.db.Select(&positions, `SELECT position FROM applied WHERE name = $1 ORDER BY number`, name))
	return positions
}

// awaitWholeLog wants each record applied once, and in order.
func (s *subscribers) awaitWholeLog(name string) {
	s.Helper()
	var want []string
	for record, err := range s.log.Read(s.Context(), "", eventstore.Position{}) {
		must(s.T, err)
		want = append(want, record.Position.String())
	}
	testkit.Eventually(s.T, name+" to catch up", func() bool { return len(s.applied(name)) >= len(want) })
	if got := s.applied(name); !slices.Equal(got, want) {
		s.Fatalf("%s applied %v, want %v", name, got, want)
	}
}

func (s *subscribers) lease(name string) (holder string, from time.Time) {
	must(s.T, s.store.db.QueryRow(`SELECT lease_holder, lease_from FROM voucherd.subscriptions WHERE name = $1`, name).Scan(&holder, &from))
	return holder, from
}

// awaitRenewals wants one holder to keep the lease for longer than the given span.
func (s *subscribers) awaitRenewals(name string, span time.Duration) {
	s.Helper()
	first, since := s.lease(name)
	testkit.Eventually(s.T, "the lease to be renewed", func() bool {
		holder, from := s.lease(name)
		if holder != first {
			s.Fatal("the lease has changed hands")
		}
		return from.Sub(since) > span
	})
}

func TestTwoNamesFollowIndependently(t *testing.T) {
	onEachBroker(t, func(s *subscribers) {
		s.append(0, 20)
		start(s.T, s.reader("fast").Run)
		start(s.T, s.reader("fast").Run)
		stopSlow := start(s.T, s.reader("slow").Run)
		s.awaitWholeLog("slow")
		stopSlow()

		s.append(20, 50)
		s.awaitWholeLog("fast")
		if got := len(s.applied("slow")); got != 20 {
			s.Fatalf("the stopped reader has %d records", got)
		}
		start(s.T, s.reader("slow").Run)
		s.awaitWholeLog("slow")
		for _, name := range []string{"fast", "slow"} {
			testkit.Eventually(s.T, "the broker to learn of it", func() bool {
				backlog, err := s.log.(eventstore.Consumers).BacklogOf(s.Context(), name)
				return err == nil && backlog == 0
			})
		}
	})
}

func TestQuietPollsKeepTheLease(t *testing.T) {
	onEachBroker(t, func(s *subscribers) {
		s.append(0, 1)
		for range 2 {
			reader := s.reader("mailer")
			reader.Lease = 4 * time.Second
			start(s.T, reader.Run)
		}
		s.awaitWholeLog("mailer")
		s.awaitRenewals("mailer", 4*time.Second)
	})
}

func TestAStuckReaderLosesTheLease(t *testing.T) {
	onEachBroker(t, func(s *subscribers) {
		s.append(0, 20)
		var isStuck atomic.Bool
		wake, outcome := make(chan struct{}), make(chan error, 1)
		stuck := s.reader("mailer")
		apply := stuck.Apply
		stuck.Apply = func(ctx context.Context, batch subscription.Batch) error {
			if isStuck.Swap(true) {
				return apply(ctx, batch)
			}
			select { // It ignores its deadline.
			case <-wake:
			case <-s.Context().Done():
			}
			err := apply(s.Context(), batch)
			outcome <- err
			return err
		}
		start(s.T, stuck.Run)
		testkit.Eventually(s.T, "the reader to get stuck", isStuck.Load)

		stopStandby := start(s.T, s.reader("mailer").Run)
		s.append(20, 40)
		s.awaitWholeLog("mailer")
		stopStandby()

		close(wake)
		if err := <-outcome; !errors.Is(err, subscription.ErrCheckpointMoved) {
			s.Fatalf("the late batch gave %v", err)
		}
		s.append(40, 50)
		s.awaitWholeLog("mailer")
	})
}

func TestAFailingReaderIsReportedOnceAndGivesWay(t *testing.T) {
	for message, fail := range map[string]func(context.Context) error{
		"out of stamps":           func(context.Context) error { return errors.New("out of stamps") },
		"not applied within 50ms": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(message, func(t *testing.T) {
			onEachBroker(t, func(s *subscribers) {
				s.append(0, 20)
				var tries atomic.Int64
				failing := s.reader("mailer")
				failing.Lease, failing.BatchTimeout = time.Hour, 50*time.Millisecond
				failing.Apply = func(ctx context.Context, _ subscription.Batch) error {
					tries.Add(1)
					return fail(ctx)
				}
				start(s.T, failing.Run)
				testkit.Eventually(s.T, "three tries", func() bool { return tries.Load() >= 3 })

				start(s.T, s.reader("mailer").Run)
				s.awaitWholeLog("mailer")
				if s.logged.count(message) != 1 {
					s.Fatalf("want %q once in\n%s", message, &s.logged)
				}
			})
		})
	}
}

func TestALongSearchKeepsTheLeaseWhileItReads(t *testing.T) {
	onEachBroker(t, func(s *subscribers) {
		s.append(0, 20)
		var searches atomic.Int64
		var mayFinish atomic.Bool
		for range 2 {
			reader := s.reader("mailer")
			reader.BatchTimeout = reader.Lease
			relocate := reader.Relocate
			reader.Relocate = func(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
				searches.Add(1)
				for !mayFinish.Load() && ctx.Err() == nil {
					for range search.Log.Read(ctx, "", eventstore.Position{}) {
						time.Sleep(5 * time.Millisecond) // A big log, without the load of one.
					}
				}
				return relocate(ctx, search)
			}
			start(s.T, reader.Run)
		}
		testkit.Eventually(s.T, "the search to begin", func() bool { return searches.Load() > 0 })
		s.awaitRenewals("mailer", 3*time.Second)
		if got := searches.Load(); got != 1 {
			s.Fatalf("%d searches have begun", got)
		}
		mayFinish.Store(true)
		s.awaitWholeLog("mailer")
	})
}

func TestASearchThatLosesTheLeaseIsNotCutOff(t *testing.T) {
	onEachBroker(t, func(s *subscribers) {
		s.append(0, 20)
		var searches atomic.Int64
		outcome := make(chan error, 1)
		for range 2 {
			reader := s.reader("mailer")
			reader.BatchTimeout = reader.Lease
			relocate := reader.Relocate
			reader.Relocate = func(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
				if searches.Add(1) > 1 {
					<-ctx.Done()
					return search.From, ctx.Err()
				}
				for searches.Load() < 2 && ctx.Err() == nil { // No progress, until the standby has taken over.
					time.Sleep(5 * time.Millisecond)
				}
				var readErr error
				for _, err := range search.Log.Read(ctx, "", eventstore.Position{}) {
					readErr = errors.Join(readErr, err)
				}
				found, err := relocate(ctx, search)
				outcome <- errors.Join(readErr, err)
				return found, err
			}
			start(s.T, reader.Run)
		}
		testkit.Eventually(s.T, "the first search to end", func() bool { return len(outcome) > 0 })
		must(s.T, <-outcome)
	})
}

func TestALeaseFromTheFutureIsFree(t *testing.T) {
	t.Parallel()
	store := subscriptions{newStore(t)}
	hold := func(holder string, want bool) {
		t.Helper()
		if held, err := store.HoldLease(t.Context(), "mailer", holder, time.Hour); err != nil || held != want {
			t.Fatalf("%s got %v, %v", holder, held, err)
		}
	}
	hold("first", true)
	hold("second", false)
	store.db.MustExec(`UPDATE voucherd.subscriptions SET lease_from = lease_from + '1 day', lease_until = lease_until + '1 day'`)
	hold("second", true)
	hold("first", false)
}
