package redisscripts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// eachServer runs a test on Redis, and on the miniredis that `dev` falls back to.
func eachServer(t *testing.T, test func(*testing.T, *Gate)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) string{
		"redis":     func(t testing.TB) string { return testkit.Redis(t).URL() },
		"miniredis": testkit.Miniredis,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, connect(t, start(t)))
		})
	}
}

func connect(t testing.TB, url string) *Gate {
	client := must(redisconn.Open(url + "?read_timeout=30s"))
	t.Cleanup(func() { _ = client.Close() })
	return NewGate(client)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	ctx      = context.Background()
	sequence atomic.Int64
)

// newID is far above what a double holds exactly.
func newID() domain.ID { return 636507967185264641 + domain.ID(sequence.Add(1)) }

// voucher drives one gate, and stands in for the log with a fold of what it has confirmed.
type voucher struct {
	*Gate
	id   string
	rate Rate
	log  *domain.Sale
}

func newVoucher(g *Gate) *voucher {
	v := &voucher{Gate: g, id: fmt.Sprint("v", sequence.Add(1)), log: &domain.Sale{}}
	v.reload()
	// A marker would expire under a slow test.
	must(g.client.Persist(ctx, key(v.id, "gate")).Result())
	return v
}

func flash(stock domain.Count) *domain.Terms {
	return &domain.Terms{Kind: domain.Flash, Title: "t", Stock: stock, PerUserLimit: 1}
}

func onSale(g *Gate, terms *domain.Terms) *voucher {
	v := newVoucher(g)
	v.commit(v.decide("a", domain.Command{Action: domain.Create, ID: newID(), Terms: terms}))
	return v
}

func place(user, key string) domain.Command {
	return domain.Command{Action: domain.Place, ID: newID(), UserID: user, Note: key}
}

func (v *voucher) call(caller string, commands ...domain.Command) *Call {
	call := &Call{VoucherID: v.id, Caller: caller, Lease: time.Hour, Rate: v.rate, WantTerms: true}
	for i := range commands {
		call.Commands = append(call.Commands, Command{Command: &commands[i]})
	}
	return call
}

func (v *voucher) decide(caller string, commands ...domain.Command) *Round {
	return must(v.Decide(ctx, v.call(caller, commands...)))
}

func (v *voucher) mark() Mark {
	position := eventstore.Position{Major: uint64(v.log.Version)}
	return Mark{Log: "log", Position: position, Tail: position, Tally: v.log.Tally}
}

func (v *voucher) commit(round *Round) {
	for _, chunk := range round.Outbox {
		for i := range chunk.Events {
			must(0, v.log.Apply(&chunk.Events[i]))
		}
	}
	if !must(v.Confirm(ctx, v.id, round.Mark, v.mark(), round.Outbox)) {
		panic("the confirm was refused")
	}
}

func (v *voucher) reload() {
	must(0, v.Invalidate(ctx, v.id))
	if !must(v.Install(ctx, v.id, v.log, v.mark(), must(v.Inspect(ctx, v.id)))) {
		panic("the install was refused")
	}
}

func wantOutcomes(t *testing.T, round *Round, want ...domain.Outcome) {
	t.Helper()
	got := make([]domain.Outcome, len(round.Answers))
	for i := range got {
		got[i] = round.Answers[i].Outcome
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %v from a gate that is %s, want %v", got, round.State, want)
	}
}

func wantRecordsOf(t interface{ Fatalf(string, ...any) }, v *voucher, sale *domain.Sale) {
	audit := must(v.Audit(ctx, v.id))
	audit.Compare(sale)
	if orders, others := audit.Differences(); len(orders) > 0 || others {
		t.Fatalf("of the gate's records %q, these differ from the sale's: %v", slices.Collect(maps.Values(audit.records)), audit.differing)
	}
}
