package projector

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/projector/internal/pgconn"
)

// tooLong is more than an ordinary statement gets.
const tooLong = pgconn.CallTimeout + time.Second

// The parts only wait, so they run side by side.
func TestSlowWorkIsNotTakenForSilence(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	log := newLog(t)
	appendEvents(t, log, records)

	slow := newStore(t)
	slow.db.MustExec(fmt.Sprintf(`
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(%v); RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON voucherd.orders EXECUTE FUNCTION dawdle()`, tooLong.Seconds()))
	runProjector(t, &Projector{Store: slow, Log: log})

	locked, unmigrated := newStore(t), newUnmigratedStore(t)
	applyBatch(t, locked, records)
	checkpoint, migration := begin(t, locked), begin(t, unmigrated)
	checkpoint.MustExec(selectCheckpoint+string(waitIfLocked), projectorName)
	migration.MustExec(`SELECT pg_advisory_xact_lock($1)`, int64(migrationLock))
	var running sync.WaitGroup
	for name, work := range map[string]func() error{
		"a migration": func() error { return unmigrated.Migrate(t.Context()) },
		"a rebuild":   func() error { return locked.RebuildVoucher(t.Context(), log, "a") },
		"a replay": func() error {
			_, err := locked.Replay(t.Context(), Replay{Log: log})
			return err
		},
		"a deep snapshot": func() error {
			dawdle := sync.OnceFunc(func() { time.Sleep(tooLong) })
			_, err := locked.Snapshot(t.Context(), "a", func(domain.Order) { dawdle() })
			return err
		},
	} {
		running.Go(func() {
			if err := work(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	testkit.Eventually(t, "the rebuild to wait", func() bool {
		var waits bool
		must(t, locked.db.Get(&waits, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`))
		return waits
	})
	time.Sleep(tooLong)
	must(t, checkpoint.Commit())
	must(t, migration.Commit())
	running.Wait()
	awaitEvent(t, slow, &records[399].Event)
}
