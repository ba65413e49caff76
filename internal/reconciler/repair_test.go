package reconciler

import (
	"context"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/internal/metrics"
	"voucherd/internal/redisconn"
	"voucherd/internal/reload"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/projector"
	"voucherd/redisscripts"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// afterWork is a Locker that locks nothing, and calls itself when a work is over.
type afterWork func(name string)

func (after afterWork) Do(ctx context.Context, name string, work func(context.Context) error) error {
	defer after(name)
	return work(ctx)
}

func (after afterWork) Try(ctx context.Context, name string, work func(context.Context) error) (bool, error) {
	return true, after.Do(ctx, name, work)
}

// newReconciler has the voucher "sale" in its log and nowhere else.
func newReconciler(t *testing.T, locks reload.Locker) *Reconciler {
	log, err := jetstream.Open(t.Context(), jetstream.Options{URL: testkit.NATS(t).URL(), Create: true})
	rig.Check(t, err)
	t.Cleanup(func() { _ = log.Close() })
	terms := &domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: 3, PerUserLimit: 1}
	created := &domain.Event{Type: domain.VoucherCreated, VoucherID: "sale", Version: 1, Remaining: 3, At: 1, CommandID: 1, Terms: terms}
	_, err = log.Append(t.Context(), eventstore.Batch{After: map[string]eventstore.Position{"sale": {}}, Entries: []eventstore.Entry{eventstore.NewEntry(created)}})
	rig.Check(t, err)

	postgres, err := projector.Open(testkit.Database(t))
	rig.Check(t, err)
	t.Cleanup(func() { _ = postgres.Close() })
	rig.Check(t, postgres.Migrate(t.Context()))
	rig.Check(t, postgres.RebuildVoucher(t.Context(), log, "sale"))

	client, err := redisconn.Open(testkit.Redis(t).URL())
	rig.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	gate := redisscripts.NewGate(client)
	loader := reload.New(reload.Config{Gate: gate, Log: log, Halts: log.(reload.HaltBook), ReadModel: postgres, Locks: locks, Metrics: metrics.New()})
	return &Reconciler{Gate: gate, Log: log, Postgres: postgres, Loader: loader, Locks: locks}
}

func TestARepairSucceedsThoughAnInstanceFlagsTheNewGateStale(t *testing.T) {
	var r *Reconciler
	flagsLeft := 2 // One to have something to repair, and one behind the repair's own reload.
	r = newReconciler(t, afterWork(func(name string) {
		if strings.HasPrefix(name, "reload:") && flagsLeft > 0 {
			flagsLeft--
			rig.Check(t, r.Gate.Invalidate(t.Context(), "sale"))
		}
	}))
	rig.Check(t, r.Loader.Reload(t.Context(), "sale"))

	report, err := r.Repair(t.Context(), "sale", RepairOptions{})
	if err != nil || !report.Agrees() || len(report.Repaired) == 0 || flagsLeft > 0 {
		t.Fatalf("got %+v, %v, with %d flags left", report, err, flagsLeft)
	}
}
