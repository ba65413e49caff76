package projector

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *Store {
	t.Helper()
	store := newUnmigratedStore(t)
	must(t, store.Migrate(t.Context()))
	return store
}

func newUnmigratedStore(t *testing.T) *Store {
	t.Helper()
	return openStore(t, testkit.Database(t))
}

func openStore(t *testing.T, url string) *Store {
	t.Helper()
	store, err := Open(url)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func newLog(t *testing.T) eventstore.Log {
	t.Helper()
	log, err := jetstream.Open(t.Context(), jetstream.Options{URL: testkit.NATS(t).URL(), Create: true})
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func appendEvents(t *testing.T, log eventstore.Log, records []eventstore.Record) {
	t.Helper()
	batch := eventstore.Batch{After: map[string]eventstore.Position{}}
	for i := range records {
		batch.Entries = append(batch.Entries, eventstore.NewEntry(&records[i].Event))
		batch.After[records[i].Event.VoucherID] = eventstore.Position{}
	}
	for id := range batch.After {
		head, err := log.Head(t.Context(), id)
		must(t, err)
		batch.After[id] = head.Position
	}
	_, err := log.Append(t.Context(), batch)
	must(t, err)
}

// start runs a projector or a subscription, and returns what stops it.
func start(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func runProjector(t *testing.T, p *Projector) (stop func()) { return start(t, p.Run) }

// logLines collects what a logger writes.
type logLines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logLines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logLines) count(text string) int { return strings.Count(l.String(), text) }

func awaitEvent(t *testing.T, store *Store, event *domain.Event) {
	t.Helper()
	testkit.Eventually(t, "the projector", func() bool {
		mark, err := store.Mark(t.Context(), event.VoucherID)
		return err == nil && mark == event.Mark()
	})
}

func applyBatch(t *testing.T, store *Store, records []eventstore.Record) (stalls []Stall) {
	t.Helper()
	must(t, store.transact(t.Context(), nil, func(tx *sqlx.Tx) (err error) {
		stalls, err = apply(t.Context(), tx, liveSchema, records)
		return err
	}))
	return stalls
}

func allRows(t *testing.T, store *Store) []string {
	t.Helper()
	var rows []string
	must(t, store.db.Select(&rows, `SELECT v::text FROM voucherd.vouchers v UNION ALL SELECT o::text FROM voucherd.orders o
		UNION ALL SELECT m::text FROM voucherd.sales m UNION ALL SELECT n::text FROM voucherd.entries n
		UNION ALL SELECT s::text FROM voucherd.stalled s ORDER BY 1`))
	return rows
}

func wantRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s:\n got %s\nwant %s", what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
}

// randomSales runs seeded commands through the rules, on the vouchers a, b and c, until it has the
// given number of events. Among them are those of listScript on the voucher d, so that every type of event is.
func randomSales(t *testing.T, events int) ([]eventstore.Record, map[string]*domain.Sale) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", "ann", `\N`, `a"b,{c}`, "NULL", "o'neil 券"}
	terms := map[string]domain.Terms{
		"a": {Kind: domain.Flash, Title: "Two\nlines", Stock: 500, PerUserLimit: 50, PayWithin: 5_000_001, Codes: domain.GeneratedCodes, ShopID: `\N`},
		"b": {Kind: domain.Flash, Title: "B", Stock: 100, PerUserLimit: domain.Unlimited, BeginsAt: 1, EndsAt: 250_000_000_000_000_001, ValidFor: 1_000_001},
		"c": {Kind: domain.Ordinary, Title: "C", Stock: domain.Unlimited, PerUserLimit: domain.Unlimited, PayValue: 1<<53 - 1},
	}
	actions := []domain.Action{
		domain.Place, domain.Place, domain.Pay, domain.Pay, domain.Cancel, domain.Expire, domain.Redeem, domain.Redeem, domain.Unredeem,
		domain.Lapse, domain.Refund, domain.Change,
	}
	sales, orders := map[string]*domain.Sale{"a": {}, "b": {}, "c": {}, "d": {}}, map[string][]domain.ID{"a": {1}, "b": {1}, "c": {1}}
	var records []eventstore.Record
	types, script := map[domain.EventType]bool{}, listScript
	for id, now := domain.ID(636507967185264641), domain.Time(1_762_819_200_000_000); len(records) < events; id++ {
		if len(script) > 0 && len(records)%12 == 11 {
			event := listStep(t, sales["d"], script[0], domain.ID(len(records)), now)
			records, types[event.Type], script = append(records, eventstore.Record{Event: *event}), true, script[1:]
		}
		now += domain.Time(random.IntN(400_000))
		voucherID := string("abc"[random.IntN(3)])
		sale, own, recent := sales[voucherID], terms[voucherID], orders[voucherID]
		command := domain.Command{ID: id, Action: actions[random.IntN(len(actions))], Note: texts[random.IntN(len(texts))]}
		switch {
		case sale.Version == 0:
			command = domain.Command{ID: id, Action: domain.Create, Terms: &own}
		case command.Action == domain.Change:
			own.Subtitle = fmt.Sprint(id)
			command.Terms, command.TermsVersion = &own, sale.TermsVersion
		case command.Action == domain.Place:
			command.UserID, command.Note = texts[1+random.IntN(len(texts)-1)], ""
			orders[voucherID] = append(recent[max(0, len(recent)-5):], id)
		default:
			command.OrderID = recent[random.IntN(len(recent))]
			command.Actor, command.NewCode = "till:o'neil", domain.Code("CODE-"+id.String())
			if order := sale.ByID[command.OrderID]; order != nil && command.Action == domain.Unredeem {
				command.Note = order.Closing.Reference
			}
		}
		_, event, err := sale.Decide(voucherID, &command, now)
		must(t, err)
		if event == nil && command.OrderID != 0 && random.IntN(4) == 0 {
			event = repairEvent(sale, &command, now)
			must(t, sale.Apply(event))
		}
		if event != nil {
			records, types[event.Type] = append(records, eventstore.Record{Event: *event}), true
		}
	}
	for _, eventType := range domain.EventTypes() {
		if !types[eventType] {
			t.Fatalf("no %s occurs, so its projection is not tested: add its command above", eventType)
		}
	}
	return records, sales
}

// repairEvent restates the command's order as redeemed, or if it holds no unit, skips some versions.
func repairEvent(sale *domain.Sale, command *domain.Command, now domain.Time) *domain.Event {
	event := &domain.Event{VoucherID: sale.ID, Version: sale.Version + 1, Remaining: sale.Remaining, At: now, CommandID: command.ID}
	order := sale.ByID[command.OrderID]
	if order == nil || order.Closing.At != 0 {
		terms := sale.Terms
		event.Type, event.Terms, event.Version = domain.VoucherRepaired, &terms, sale.Version+1000
		event.Repair = &domain.Repair{PassesFrom: sale.Version + 1, PassesTo: event.Version - 1}
		return event
	}
	event.Type, event.OrderID, event.UserID, event.PayBy = domain.OrderRestated, order.ID, order.UserID, order.PayBy
	event.Restatement = &domain.Restatement{
		Was: order.Status, Status: domain.Redeemed, CreatedAt: order.CreatedAt, PaidAt: now - 2, ClosedAt: now - 1, ClosingReference: command.Note,
	}
	return event
}

// rowsWithout leaves out a voucher's row, its orders, its sales and its stall.
func rowsWithout(rows []string, voucherID string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
		return slices.Contains(strings.SplitN(row[1:], ",", 3)[:2], voucherID)
	})
}

func begin(t *testing.T, store *Store) *sqlx.Tx {
	tx := store.db.MustBegin()
	t.Cleanup(func() { _ = tx.Rollback() }) // It fails after a commit.
	return tx
}

func wantRowsOfAReplay(t *testing.T, store *Store, log eventstore.Log) {
	t.Helper()
	replayed := newStore(t)
	_, err := replayed.Replay(t.Context(), Replay{Log: log})
	must(t, err)
	wantRows(t, "beside a replay", allRows(t, store), allRows(t, replayed))
}
