package projector

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/sales"
)

var noon = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

func minutesPastNoon(minutes int) domain.Time {
	return domain.TimeOf(noon.Add(time.Duration(minutes)*time.Minute + 59*time.Second))
}

// script writes the history of the voucher "v" by hand. Its orders' events carry no price, like those of the first release.
type script struct {
	terms   domain.Terms
	records []eventstore.Record
}

func newScript() *script {
	s := &script{terms: domain.Terms{
		Kind: domain.Ordinary, Title: "V", Stock: domain.Unlimited, PerUserLimit: domain.Unlimited, ShopID: "A", PayValue: 80, Currency: "CNY",
	}}
	s.setTerms(0, domain.Event{Type: domain.VoucherCreated})
	return s
}

func (s *script) add(minute int, event domain.Event) {
	event.VoucherID, event.Version, event.Remaining = "v", int64(len(s.records)+1), domain.Unlimited
	event.At, event.CommandID = minutesPastNoon(minute), domain.ID(event.Version)
	s.records = append(s.records, eventstore.Record{Event: event})
}

func (s *script) setTerms(minute int, event domain.Event) {
	terms := s.terms
	event.Terms = &terms
	s.add(minute, event)
}

func (s *script) steps(minute int, order domain.ID, steps ...domain.EventType) {
	for _, step := range steps {
		s.add(minute, domain.Event{Type: step, OrderID: order, UserID: "ann"})
	}
}

func (s *script) restate(minute int, order domain.ID, restatement domain.Restatement) {
	s.add(minute, domain.Event{Type: domain.OrderRestated, OrderID: order, UserID: "ann", Restatement: &restatement})
}

// wantSales projects the script in batches of every size.
func (s *script) wantSales(t *testing.T, want ...string) {
	t.Helper()
	store := newStore(t)
	for size := 1; size <= len(s.records); size++ {
		store.db.MustExec("TRUNCATE " + projectedTablesIn(liveSchema))
		for batch := range slices.Chunk(s.records, size) {
			if stalls := applyBatch(t, store, batch); len(stalls) > 0 {
				t.Fatal(stalls)
			}
		}
		var got []string
		must(t, store.db.Select(&got, `SELECT concat_ws(' ', to_char(minute AT TIME ZONE 'UTC', 'HH24:MI:SS'), shop_id, amount, currency,
			'ordered', ordered, 'paid', paid, 'refunded', refunded, 'redeemed', redeemed, 'undone', undone) FROM voucherd.sales ORDER BY minute`))
		wantRows(t, fmt.Sprint("in batches of ", size), got, want)
	}
}

func TestEachStepCountsInItsOwnMinute(t *testing.T) {
	t.Parallel()
	s := newScript()
	s.steps(0, 1, domain.VoucherOrdered, domain.OrderPaid, domain.OrderRedeemed)
	s.steps(0, 2, domain.VoucherOrdered)
	s.steps(1, 2, domain.OrderCancelled)
	s.steps(2, 1, domain.OrderUnredeemed)
	s.steps(3, 1, domain.OrderRedeemed, domain.OrderUnredeemed)
	s.steps(4, 1, domain.OrderRefunded)
	s.wantSales(t,
		"12:00:00 A 80 CNY ordered 2 paid 1 refunded 0 redeemed 1 undone 0",
		"12:02:00 A 80 CNY ordered 0 paid 0 refunded 0 redeemed -1 undone 1",
		"12:03:00 A 80 CNY ordered 0 paid 0 refunded 0 redeemed 0 undone 1",
		"12:04:00 A 80 CNY ordered 0 paid 0 refunded 1 redeemed 0 undone 0")
}

func TestARestatementReplacesTheStepsOfItsOrder(t *testing.T) {
	t.Parallel()
	s := newScript()
	s.steps(0, 1, domain.VoucherOrdered)
	s.steps(0, 2, domain.VoucherOrdered)
	s.steps(1, 1, domain.OrderPaid)
	s.steps(2, 2, domain.OrderPaid) // Paid again after a loss; the restatement has the first payment.
	s.setTerms(30, domain.Event{Type: domain.VoucherRepaired, Repair: &domain.Repair{FollowedBy: 3}})
	s.restate(30, 1, domain.Restatement{
		Was: domain.Paid, Status: domain.Refunded, CreatedAt: minutesPastNoon(0), PaidAt: minutesPastNoon(1), ClosedAt: minutesPastNoon(5),
		Undos: domain.UndosOf([]domain.Undo{{RedeemedAt: minutesPastNoon(3), At: minutesPastNoon(4)}}),
	})
	s.restate(30, 2, domain.Restatement{
		Was: domain.Paid, Status: domain.Redeemed, CreatedAt: minutesPastNoon(0), PaidAt: minutesPastNoon(1), ClosedAt: minutesPastNoon(3),
	})
	s.restate(30, 3, domain.Restatement{Status: domain.Paid, CreatedAt: minutesPastNoon(0), PaidAt: minutesPastNoon(1)})
	s.steps(31, 2, domain.OrderUnredeemed)
	s.wantSales(t,
		"12:00:00 A 80 CNY ordered 3 paid 0 refunded 0 redeemed 0 undone 0",
		"12:01:00 A 80 CNY ordered 0 paid 3 refunded 0 redeemed 0 undone 0",
		"12:03:00 A 80 CNY ordered 0 paid 0 refunded 0 redeemed 2 undone 0",
		"12:04:00 A 80 CNY ordered 0 paid 0 refunded 0 redeemed -1 undone 1",
		"12:05:00 A 80 CNY ordered 0 paid 0 refunded 1 redeemed 0 undone 0",
		"12:31:00 A 80 CNY ordered 0 paid 0 refunded 0 redeemed -1 undone 1")
}

func TestARepairRepricesTheSales(t *testing.T) {
	t.Parallel()
	s := newScript()
	s.steps(0, 1, domain.VoucherOrdered, domain.OrderPaid)
	s.steps(1, 2, domain.VoucherOrdered)
	s.terms.ShopID, s.terms.PayValue, s.terms.Currency = "B", 90, "EUR"
	s.setTerms(1, domain.Event{Type: domain.VoucherRepaired, Repair: &domain.Repair{}})
	s.steps(1, 2, domain.OrderPaid)
	s.wantSales(t,
		"12:00:00 B 90 EUR ordered 1 paid 1 refunded 0 redeemed 0 undone 0",
		"12:01:00 B 90 EUR ordered 1 paid 1 refunded 0 redeemed 0 undone 0")
}

func TestSumsMayExceed64Bits(t *testing.T) {
	t.Parallel()
	s, store := newScript(), newStore(t)
	s.terms.PayValue = 1<<53 - 1
	s.setTerms(0, domain.Event{Type: domain.VoucherChanged})
	for order := range domain.ID(10_000) {
		s.steps(0, order+1, domain.VoucherOrdered, domain.OrderPaid)
	}
	applyBatch(t, store, s.records)
	date := sales.DateAt(noon, time.UTC)
	accounts, err := store.Settlement(t.Context(), sales.SettlementQuery{Day: sales.Days(date, date, time.UTC)[0], Limit: 2})
	must(t, err)
	if want := (sales.Total{Count: 10_000, Amount: "90071992547409910000"}); len(accounts) != 1 || accounts[0].Paid != want {
		t.Errorf("got %+v, want %+v", accounts, want)
	}
}

func TestAPeriodMayHaveMoreMinutesThanOneRead(t *testing.T) {
	t.Parallel()
	s, store := newScript(), newStore(t)
	for minute := range 2*minutesPerRead + 1 {
		s.steps(minute, domain.ID(minute+1), domain.VoucherOrdered)
	}
	applyBatch(t, store, s.records)
	for limit, want := range map[int][]int64{2: {720, 1440}, 9: {720, 1440, 1440, 401}} {
		periods, err := store.VoucherSales(t.Context(), sales.PeriodQuery{VoucherID: "v", Step: sales.EachDay, Zone: time.UTC, Limit: limit})
		must(t, err)
		var got []int64
		for _, period := range periods {
			got = append(got, period.Ordered)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with the limit %d: got %v, want %v", limit, got, want)
		}
	}
}

// newVersion4Store has the rows of the given store, in the schema as it was before the sales.
func newVersion4Store(t *testing.T, from *Store) *Store {
	t.Helper()
	store := newUnmigratedStore(t)
	store.db.MustExec(`CREATE SCHEMA voucherd`)
	migrator, err := store.migrator()
	must(t, err)
	_, err = migrator.UpTo(t.Context(), 4)
	must(t, err)
	for _, table := range []string{"voucherd.vouchers", "voucherd.orders"} {
		var rows []string
		must(t, from.db.Select(&rows, "SELECT to_json(r)::text FROM "+table+" r"))
		store.db.MustExec("INSERT INTO "+table+" SELECT (json_populate_record(NULL::"+table+", r::json)).* FROM unnest($1::text[]) r", arrayOf(rows, strings.Clone))
	}
	return store
}

func TestMigrationFillsTheSalesAsTheProjectorWould(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 1500)
	records = withoutList(records) // That schema has no lists.
	projected := newStore(t)
	applyBatch(t, projected, records)
	store := newVersion4Store(t, projected)

	snapshot, err := store.Snapshot(t.Context(), "a", func(domain.Order) {})
	if err != nil || snapshot.HasSales {
		t.Errorf("before the migration: got %+v, %v", snapshot, err)
	}
	if ids, err := store.VoucherIDs(t.Context()); err != nil || len(ids) != 3 {
		t.Errorf("before the migration: got the ids %v, %v", ids, err)
	}
	must(t, store.Migrate(t.Context()))
	wantRows(t, "after the migration", allRows(t, store), allRows(t, projected))
}

func TestGrantsOnTheOrdersReachTheSalesAndOutlastAReplay(t *testing.T) {
	t.Parallel()
	store, log := newVersion4Store(t, newStore(t)), newLog(t)
	appendEvents(t, log, newScript().records)
	analyst := "analyst_" + strings.ToLower(rand.Text())
	store.db.MustExec("CREATE ROLE " + analyst + "; GRANT SELECT ON voucherd.orders TO " + analyst)
	must(t, store.Migrate(t.Context()))
	store.db.MustExec(`CREATE VIEW public.takings AS SELECT count(*) FROM voucherd.sales`)
	_, err := store.Replay(t.Context(), Replay{Log: log})
	must(t, err)

	var got string
	must(t, store.db.Get(&got, `SELECT (has_table_privilege($1, 'voucherd.sales', 'SELECT'), has_table_privilege($1, 'voucherd.sales', 'UPDATE'),
		(TABLE public.takings))::text`, analyst))
	if got != "(t,f,0)" {
		t.Errorf("may read, may write, rows of the view: got %s", got)
	}
}
