package projector

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/lib/pq"

	"voucherd/domain"
)

func TestRowsDependOnTheLogAlone(t *testing.T) {
	t.Parallel()
	records, sales := randomSales(t, 400)
	log, live := newLog(t), newStore(t)
	stop := runProjector(t, &Projector{Store: live, Log: log})
	for batch := range slices.Chunk(records, 90) {
		appendEvents(t, log, batch)
		awaitEvent(t, live, &batch[len(batch)-1].Event)
	}
	stop()
	for id, sale := range sales {
		snapshot, err := live.Snapshot(t.Context(), id, func(got domain.Order) {
			want := sale.ByID[got.ID].WithoutCommands()
			sale.Complete(&want)
			sale.Complete(&got)
			if got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			delete(sale.ByID, got.ID)
		})
		must(t, err)
		if snapshot.Voucher != sale.Voucher || len(sale.ByID) > 0 {
			t.Errorf("got %+v, want %+v; %d orders have no row", snapshot.Voucher, sale.Voucher, len(sale.ByID))
		}
	}
	want := allRows(t, live)

	other := newStore(t)
	for range 2 {
		_, err := other.Replay(t.Context(), Replay{Log: log})
		must(t, err)
		wantRows(t, "a replay", allRows(t, other), want)
	}
	for _, size := range []int{1, 3, 37, 399} {
		other.db.MustExec(`TRUNCATE voucherd.vouchers, voucherd.orders, voucherd.entries`)
		for from := 0; from < len(records); from += size {
			// Each batch repeats the end of the one before, as a second delivery would.
			applyBatch(t, other, records[max(0, from-2):min(from+size, len(records))])
		}
		wantRows(t, "other batches", allRows(t, other), want)
	}
}

func TestAVoucherThatCannotBeAppliedStallsAlone(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	log, store := newLog(t), newStore(t)
	appendEvents(t, log, records)
	applyBatch(t, store, records)
	want := allRows(t, store)

	for name, damage := range map[string]string{
		"missing orders":  `DELETE FROM voucherd.orders WHERE voucher_id = 'b'`,
		"edited stock":    `UPDATE voucherd.vouchers SET remaining = 1000, paid = paid + 1 WHERE id = 'b'`,
		"missing voucher": `DELETE FROM voucherd.vouchers WHERE id = 'b'`,
		"a constraint":    `ALTER TABLE voucherd.orders ADD CONSTRAINT refuses CHECK (voucher_id <> 'b') NOT VALID`,
	} {
		t.Run(name, func(t *testing.T) {
			store.db.MustExec(`TRUNCATE voucherd.vouchers, voucherd.orders, voucherd.entries, voucherd.stalled`)
			applyBatch(t, store, records[:200])
			store.db.MustExec(damage)
			stalls := slices.Concat(applyBatch(t, store, records[200:300]), applyBatch(t, store, records[300:]))
			listed, err := store.StalledIDs(t.Context())
			must(t, err)
			if len(stalls) != 1 || stalls[0].VoucherID != "b" || !slices.Equal(listed, []string{"b"}) {
				t.Fatalf("reported %v, and lists %v", stalls, listed)
			}
			wantRows(t, "the other vouchers", rowsWithout(allRows(t, store), "b"), rowsWithout(want, "b"))

			store.db.MustExec(`ALTER TABLE voucherd.orders DROP CONSTRAINT IF EXISTS refuses`)
			must(t, store.RebuildVoucher(t.Context(), log, "b"))
			wantRows(t, "after the rebuild", allRows(t, store), want)
		})
	}
}

func TestARowThatIsTooLargeForAnIndexStallsAlone(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	store := newStore(t)
	applyBatch(t, store, records)
	want := allRows(t, store)

	store.db.MustExec(`TRUNCATE voucherd.vouchers, voucherd.orders, voucherd.entries; CREATE INDEX ON voucherd.vouchers (rules)`)
	var rules strings.Builder
	for rules.Len() < 10_000 { // Random text, since Postgres would compress any other.
		rules.WriteString(rand.Text())
	}
	for i := range records {
		if event := &records[i].Event; event.VoucherID == "b" && event.Terms != nil {
			event.Terms.Rules = rules.String()
		}
	}
	stalls := applyBatch(t, store, records)
	if len(stalls) != 1 || stalls[0].VoucherID != "b" || pq.As(stalls[0].Cause, "54000") == nil {
		t.Fatalf("reported %v", stalls)
	}
	wantRows(t, "the other vouchers", rowsWithout(allRows(t, store), "b"), rowsWithout(want, "b"))
}
