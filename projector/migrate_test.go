package projector

import (
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/subscription"
	"voucherd/internal/testkit"
)

// What the projector of schema version 1 sends.
const (
	version1Lock  = `SELECT log, position, digest FROM voucherd.checkpoint FOR UPDATE`
	version1Store = `UPDATE voucherd.checkpoint SET log = $1, position = $2, digest = $3`
	version1Renew = `INSERT INTO voucherd.projector_lease (holder, until) VALUES ('old', clock_timestamp() + interval '3 seconds')
		ON CONFLICT (only_row) DO UPDATE SET until = excluded.until`
)

// newVersion1Store has the voucher "sale" at version 1, and a checkpoint at position 1.
func newVersion1Store(t *testing.T) *Store {
	t.Helper()
	store := newUnmigratedStore(t)
	store.db.MustExec(`CREATE SCHEMA voucherd`)
	migrator, err := store.migrator()
	must(t, err)
	_, err = migrator.UpTo(t.Context(), 1)
	must(t, err)
	store.db.MustExec(`INSERT INTO voucherd.vouchers VALUES
		('sale', 'flash', '', 'Sale', '', '', 0, 0, '', 5, 1, NULL, NULL, NULL, false, 5, 0, 0, 0, 0, 1, 1, 7, now())`)
	store.db.MustExec(version1Store, "the log", "1", "first")
	store.db.MustExec(version1Renew)
	return store
}

func wantCheckpoint(t *testing.T, store *Store, want subscription.Checkpoint) {
	t.Helper()
	if got, err := (subscriptions{store}).Checkpoint(t.Context(), projectorName); err != nil || got != want {
		t.Fatalf("got the checkpoint %+v, %v; want %+v", got, err, want)
	}
}

func awaitLockWaiters(t *testing.T, store *Store, want int) {
	t.Helper()
	testkit.Eventually(t, "transactions to wait for a lock", func() bool {
		var waiting int
		must(t, store.db.Get(&waiting, `SELECT count(*) FROM pg_locks
			WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`))
		return waiting == want
	})
}

func TestMigrationCountsTheBatchInFlightAndRefusesTheNext(t *testing.T) {
	t.Parallel()
	store := newVersion1Store(t)
	inFlight := begin(t, store)
	inFlight.MustExec(version1Lock)

	migrated, next, compared := make(chan error, 1), make(chan error, 1), make(chan *Snapshot, 1)
	go func() { migrated <- store.Migrate(t.Context()) }()
	awaitLockWaiters(t, store, 1)
	go func() {
		next <- store.transact(t.Context(), nil, func(tx *sqlx.Tx) error { return execAll(t.Context(), tx, version1Lock) })
	}()
	go func() {
		snapshot, err := store.Snapshot(t.Context(), "sale", nil)
		if err != nil {
			t.Error(err)
		}
		compared <- snapshot
	}()
	awaitLockWaiters(t, store, 3)

	store.db.MustExec(version1Renew)
	inFlight.MustExec(`UPDATE voucherd.vouchers SET version = 2`)
	inFlight.MustExec(version1Store, "the log", "2", "second")
	must(t, inFlight.Commit())
	must(t, <-migrated)

	wantCheckpoint(t, store, subscription.Checkpoint{Log: "the log", Position: "2", Digest: "second"})
	if err := <-next; !isUnmigrated(err) {
		t.Errorf("the next batch gave %v", err)
	}
	if _, err := store.db.Exec(version1Renew); !isUnmigrated(err) {
		t.Errorf("the next renewal gave %v", err)
	}
	if got := <-compared; got == nil || got.Voucher.Version != 2 || got.Applied != (eventstore.Position{Major: 2}) {
		t.Errorf("a snapshot across the migration gave %+v", got)
	}
	if held, err := (subscriptions{store}).HoldLease(t.Context(), projectorName, "new", projectorLease); err != nil || !held {
		t.Errorf("the lease is not free: %v", err)
	}
}

func TestMigrationWithoutACheckpoint(t *testing.T) {
	t.Parallel()
	store := newVersion1Store(t)
	store.db.MustExec(`TRUNCATE voucherd.checkpoint`)
	must(t, store.Migrate(t.Context()))
	wantCheckpoint(t, store, subscription.NoCheckpoint)
}

func TestMigrationLetsAReplayEnd(t *testing.T) {
	t.Parallel()
	store := newVersion1Store(t)
	replay := begin(t, store)
	replay.MustExec(`SELECT pg_advisory_xact_lock(x'766f756368657202'::bigint)`)
	if err := store.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "a replay is running") {
		t.Fatalf("got %v", err)
	}
	store.db.MustExec(version1Store, "the log", "9", "replayed")
	must(t, replay.Commit())
	must(t, store.Migrate(t.Context()))
	wantCheckpoint(t, store, subscription.Checkpoint{Log: "the log", Position: "9", Digest: "replayed"})
}

func TestVersion1IsReadWithoutBeingMigrated(t *testing.T) {
	t.Parallel()
	store := newVersion1Store(t)
	store.db.MustExec(`INSERT INTO voucherd.stalled VALUES ('other', 'a reason')`)
	want := domain.Mark{Version: 1, CommandID: 7}
	snapshot, err := store.Snapshot(t.Context(), "sale", func(domain.Order) {})
	if err != nil || snapshot.Voucher.Mark != want || snapshot.Log != "the log" || snapshot.Applied.Major != 1 {
		t.Errorf("got the snapshot %+v, %v", snapshot, err)
	}
	if mark, err := store.Mark(t.Context(), "sale"); err != nil || mark != want {
		t.Errorf("got the mark %+v, %v", mark, err)
	}
	if ids, err := store.StalledIDs(t.Context()); err != nil || !slices.Equal(ids, []string{"other"}) {
		t.Errorf("got the stalled %v, %v", ids, err)
	}
	if have, _, err := store.SchemaVersion(t.Context()); err != nil || have != 1 {
		t.Errorf("got the version %d, %v", have, err)
	}
}

func TestOnlyADatabaseWithoutTablesIsEmpty(t *testing.T) {
	t.Parallel()
	snapshot, err := newUnmigratedStore(t).Snapshot(t.Context(), "sale", nil)
	if err != nil || snapshot.Voucher.Version != 0 {
		t.Errorf("without tables: got %+v, %v", snapshot, err)
	}
	for _, tables := range []string{"voucherd.subscriptions", "voucherd.orders", projectedTablesIn(liveSchema)} {
		store := newStore(t)
		store.db.MustExec("DROP TABLE " + tables)
		if _, err := store.Snapshot(t.Context(), "sale", nil); err == nil {
			t.Errorf("without %s: got no error", tables)
		}
	}
}
