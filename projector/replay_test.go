package projector

import (
	"errors"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/testkit"
)

func TestRebuildingDestroysNothing(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	log, store := newLog(t), newStore(t)
	appendEvents(t, log, records[:200])
	applyBatch(t, store, records[:200])
	want := allRows(t, store)

	t.Run("row level security and added columns", func(t *testing.T) {
		store.db.MustExec(`ALTER TABLE voucherd.orders ENABLE ROW LEVEL SECURITY, ADD note text`)
		_, err := store.Replay(t.Context(), Replay{Log: log})
		if err == nil || !strings.Contains(err.Error(), "destroy: column note of voucherd.orders, row level security on voucherd.orders;") {
			t.Errorf("got %v", err)
		}
		for range 2 {
			_, err = store.Replay(t.Context(), Replay{Log: log, Into: "beside"})
			must(t, err)
		}
		store.db.MustExec(`ALTER TABLE voucherd.orders DISABLE ROW LEVEL SECURITY, DROP note`)
	})
	t.Run("no checkpoint", func(t *testing.T) {
		store.db.MustExec(`TRUNCATE voucherd.subscriptions`)
		_, err := store.Snapshot(t.Context(), "a", nil)
		must(t, err)
		_, err = store.Replay(t.Context(), Replay{Log: log})
		must(t, err)
		wantRows(t, "after the replay", allRows(t, store), want)
		at, err := subscriptions{store}.Checkpoint(t.Context(), projectorName)
		must(t, err)
		if at.LogPosition().IsZero() {
			t.Error("the checkpoint was not stored")
		}
	})
	t.Run("rows ahead of the log", func(t *testing.T) {
		applyBatch(t, store, records[200:])
		ahead := allRows(t, store)
		err := store.RebuildVoucher(t.Context(), log, "a")
		if _, lost := errors.AsType[*LostError](err); !lost {
			t.Errorf("got %v", err)
		}
		wantRows(t, "after the refusal", allRows(t, store), ahead)
	})
}

func TestAReplayLosesNoRecordsOverASwitchThatFindsTheTablesInUse(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	log, store := newLog(t), newStore(t)
	appendEvents(t, log, records[:200])

	// The replay waits for the checkpoint, so the rest of the log comes within its first attempt to switch.
	projector := begin(t, store)
	_, err := lockCheckpoint(t.Context(), projector, projectorName, waitIfLocked)
	must(t, err)
	var logged logLines
	replayed := make(chan error, 1)
	go func() {
		_, err := store.Replay(t.Context(), Replay{Log: log, Logger: zerolog.New(&logged)})
		replayed <- err
	}()
	testkit.Eventually(t, "the replay to wait for the checkpoint", func() bool {
		var waits bool
		must(t, store.db.Get(&waits, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`))
		return waits
	})
	appendEvents(t, log, records[200:])
	analyst := begin(t, store)
	analyst.MustExec(`SELECT FROM voucherd.orders`)
	must(t, projector.Commit())

	testkit.Eventually(t, "the replay to wait for the analyst", func() bool { return logged.count("waits") > 0 })
	must(t, analyst.Commit())
	must(t, <-replayed)
	wantRowsOfAReplay(t, store, log)
}

func TestAReplayMakesAutovacuumGiveWay(t *testing.T) {
	t.Parallel()
	store, log := salesUnderEagerAutovacuum(t)

	// The replay waits for this transaction, which gives autovacuum time to find the new tables.
	analyst := begin(t, store)
	analyst.MustExec(`SELECT FROM voucherd.orders`)
	startSlowAutovacuum(t, store.db, liveSchema)
	var logged logLines
	replayed := make(chan error, 1)
	go func() {
		_, err := store.Replay(t.Context(), Replay{Log: log, Logger: zerolog.New(&logged)})
		replayed <- err
	}()
	testkit.Eventually(t, "the replay to wait for the analyst", func() bool { return logged.count("waits") > 0 })
	startSlowAutovacuum(t, store.db, shadowSchema)
	must(t, analyst.Commit())
	must(t, <-replayed)
	wantRowsOfAReplay(t, store, log)
}

func TestAReplayMakesAutovacuumOfLongTextsGiveWay(t *testing.T) {
	t.Parallel()
	store, log := salesUnderEagerAutovacuum(t)

	// Postgres keeps long texts in a TOAST table, which autovacuum takes apart from its owner.
	store.db.MustExec(`ALTER TABLE voucherd.vouchers SET (toast.autovacuum_vacuum_threshold = 0,
		toast.autovacuum_vacuum_cost_delay = 100, toast.autovacuum_vacuum_cost_limit = 1)`)
	store.db.MustExec(strings.Repeat(`UPDATE voucherd.vouchers SET rules = (SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 600));`, 100))
	testkit.Eventually(t, "autovacuum to work on the long texts", func() (works bool) {
		must(t, store.db.Get(&works, `SELECT EXISTS (SELECT FROM pg_stat_progress_vacuum
			WHERE relid = (SELECT reltoastrelid FROM pg_class WHERE oid = 'voucherd.vouchers'::regclass))`))
		return works
	})
	_, err := store.Replay(t.Context(), Replay{Log: log, Logger: zerolog.Nop()})
	must(t, err)
	wantRowsOfAReplay(t, store, log)
}

// salesUnderEagerAutovacuum projects some sales into a Postgres whose autovacuum looks for work every second.
func salesUnderEagerAutovacuum(t *testing.T) (*Store, eventstore.Log) {
	t.Helper()
	store := openStore(t, testkit.Postgres(t, "autovacuum_naptime=1").URL())
	must(t, store.Migrate(t.Context()))
	records, _ := randomSales(t, 400)
	log := newLog(t)
	appendEvents(t, log, records)
	applyBatch(t, store, records)
	return store, log
}

// startSlowAutovacuum has autovacuum hold the orders of a schema for a long time, as it does with a large table.
func startSlowAutovacuum(t *testing.T, db *sqlx.DB, schema string) {
	t.Helper()
	orders := schema + ".orders"
	db.MustExec(`ALTER TABLE ` + orders + ` SET (fillfactor = 10, autovacuum_vacuum_threshold = 0,
		autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)`)
	db.MustExec(strings.Repeat(`UPDATE `+orders+` SET version = version;`, 30))
	testkit.Eventually(t, "autovacuum to work on "+orders, func() (works bool) {
		must(t, db.Get(&works, `SELECT EXISTS (SELECT FROM pg_stat_progress_vacuum WHERE relid = $1::regclass)`, orders))
		return works
	})
}
