package reload

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/internal/metrics"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/projector"
	"voucherd/redisscripts"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type noLocks struct{}

func (noLocks) Do(ctx context.Context, _ string, work func(context.Context) error) error {
	return work(ctx)
}

func (noLocks) Try(ctx context.Context, _ string, work func(context.Context) error) (bool, error) {
	return true, work(ctx)
}

func TestALargeReloadGivesTheSameGateAndStillHalts(t *testing.T) {
	log, err := jetstream.Open(t.Context(), jetstream.Options{URL: testkit.NATS(t).URL(), Create: true})
	rig.Check(t, err)
	t.Cleanup(func() { _ = log.Close() })
	postgres, err := projector.Open(testkit.Database(t))
	rig.Check(t, err)
	t.Cleanup(func() { _ = postgres.Close() })
	client, err := redisconn.Open(testkit.Redis(t).URL())
	rig.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	gate := redisscripts.NewGate(client)
	loader := New(Config{Gate: gate, Log: log, Halts: log.(HaltBook), ReadModel: postgres, Locks: noLocks{}, Metrics: metrics.New()})
	loader.reloads = loader.reloads[len(loader.reloads)-1:] // Every sale counts as large.

	var sale domain.Sale
	var tail eventstore.Position
	add := func(event domain.Event) {
		batch := eventstore.Batch{After: map[string]eventstore.Position{"v": tail}, Entries: []eventstore.Entry{eventstore.NewEntry(&event)}}
		positions, err := log.Append(t.Context(), batch)
		rig.Check(t, err)
		tail = positions[0]
	}
	var last domain.Event
	for n, command := range []domain.Command{
		{Action: domain.Create, Terms: &domain.Terms{Kind: domain.Flash, Title: "t", Stock: 9, PerUserLimit: 1, Waitlist: true, Codes: domain.GeneratedCodes}},
		{Action: domain.Place, UserID: "ann", Note: "key"},
		{Action: domain.Place, UserID: "bob"},
		{Action: domain.Pay, OrderID: 2, NewCode: "CODE"},
		{Action: domain.Enter, UserID: "cy", NewTicket: "ticket"},
		{Action: domain.Cancel, OrderID: 3},
	} {
		command.ID = domain.ID(n + 1)
		decision, err := sale.Propose("v", &command, 1)
		rig.Check(t, err)
		last = decision.Events[0]
		add(last)
	}
	add(last) // A copy is skipped.

	rig.Check(t, loader.Reload(t.Context(), "v"))
	audit, err := gate.Audit(t.Context(), "v")
	rig.Check(t, err)
	audit.Compare(&sale)
	snapshot, err := gate.Inspect(t.Context(), "v")
	rig.Check(t, err)
	if orders, others := audit.Differences(); len(orders) > 0 || others || !snapshot.Whole || snapshot.Mark.Tally != sale.Tally || snapshot.Mark.Tail != tail {
		t.Fatalf("the orders %v or other records (%t) differ in %+v", orders, others, snapshot)
	}

	last.Type, last.Version, last.CommandID = domain.OrderPaid, last.Version+1, 99 // It pays a cancelled order.
	last.OrderID, last.UserID, last.Remaining = 3, "bob", sale.Remaining
	add(last)
	rig.Check(t, gate.Invalidate(t.Context(), "v"))
	rig.Check(t, loader.Reload(t.Context(), "v"))
	snapshot, err = gate.Inspect(t.Context(), "v")
	rig.Check(t, err)
	if snapshot.State != redisscripts.Halted || !strings.Contains(snapshot.Reason, fmt.Sprint("position ", tail, " must be removed")) {
		t.Fatalf("the gate is %s: %s", snapshot.State, snapshot.Reason)
	}
	if left := client.Keys(t.Context(), "*load:*").Val(); len(left) > 0 {
		t.Fatalf("%q are left in Redis", left)
	}
}
