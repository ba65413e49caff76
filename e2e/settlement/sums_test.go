package settlement

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

func TestSettlementEqualsASumOverTheExport(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := busyYear(t).serve(t, d)
		l := ledgerOf(t, d)
		wantEveryZone := func() {
			t.Helper()
			for _, zone := range zones(t) {
				l.wantSettlement(t, api, zone, "2025-01-01", "2026-01-01")
			}
		}
		wantEveryZone()
		for _, change := range clockChanges {
			zone := zoneNamed(t, change.zone)
			day := moment(t, change.at).In(zone).Format(time.DateOnly)
			l.wantSettlement(t, api, zone, day, day)
		}
		d.MustRun(0, "reconcile", "--deep")

		d.DB().MustExec(`UPDATE voucherd.sales SET paid = paid + 1`)
		d.MustRun(0, "replay")
		wantEveryZone()
	})
}

func TestAVouchersSalesEqualASumOverTheExport(t *testing.T) {
	d := rig.AnyBroker(t)
	api := busyYear(t).serve(t, d)
	l := ledgerOf(t, d)
	for _, zone := range zones(t) {
		for step, limit := range map[string]int{"minute": 1000, "hour": 70, "day": 4} {
			path := fmt.Sprintf("/v1/vouchers/dinner/sales?step=%s&timezone=%s&limit=%d", step, zone, limit)
			var items []string
			for cursor := ""; cursor != "null"; {
				page := get(api, path+"&cursor="+cursor).Want(t, "200")
				rig.Equal(t, "the step", page.Get("step"), step)
				for _, item := range parse[[]json.RawMessage](t, []byte(page.Get("items"))) {
					items = append(items, string(item))
				}
				cursor = page.Get("next")
			}
			sameLines(t, path, items, l.periods("dinner", step, zone))
		}
	}
}

func TestRecoveryCountsEachStepOnceAndOnItsOwnDay(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		now, h := time.Now().UTC().Truncate(time.Second), &history{}
		from, to := now.AddDate(0, 0, -9).Format(time.DateOnly), now.AddDate(0, 0, 2).Format(time.DateOnly)
		h.create("dinner", terms{"A", 8000, "CNY"})
		h.order("dinner", now.AddDate(0, 0, -7), 24*time.Hour, paid)
		h.order("dinner", now.AddDate(0, 0, -5), 24*time.Hour, paid, redeemed, undone)
		api := h.serve(t, d)
		api.Create(`{"id":"gift","title":"Gift","stock":5,"shop_id":"B","payment":"none"}`)

		restoreOlderLog := d.BackUpLogFolder()
		take(t, api, "dinner", "1", "refund")
		take(t, api, "dinner", "2", "redeem r-1", "unredeem r-1", "redeem r-2")
		buy(t, api, "dinner", "bob", "pay")
		buy(t, api, "gift", "bob", "redeem r-1")
		awaitProjected := func() {
			d.AwaitProjected("dinner")
			d.AwaitProjected("gift")
		}
		awaitProjected()
		zone, beforeLoss := zoneNamed(t, "Asia/Kathmandu"), ledgerOf(t, d)
		beforeLoss.wantSettlement(t, api, zone, from, to)

		restoreOlderLog()
		rig.Mentions(t, d.MustRun(0, "reconcile", "--recover").Stdout, "Orders restored")
		awaitProjected()
		beforeLoss.wantSettlement(t, api, zone, from, to)

		take(t, api, "dinner", "2", "unredeem r-2")
		awaitProjected()
		recovered := ledgerOf(t, d)
		recovered.wantSettlement(t, api, zone, from, to)
		d.MustRun(0, "reconcile", "--deep")
		d.MustRun(0, "replay")
		recovered.wantSettlement(t, api, zone, from, to)
	})
}

func TestTheUpgradeSettlesStoredHistory(t *testing.T) {
	t.Parallel()
	for _, sample := range []struct{ name, from, to, zone string }{
		{"format1", "2025-11-10", "2025-11-11", "-02:30"},
		{"format2", "2026-12-26", "2026-12-27", "+06:58"},
	} {
		t.Run(sample.name, func(t *testing.T) {
			d := rig.AnyBroker(t)
			folder, err := filepath.Abs(filepath.Join("../maintenance/testdata", sample.name))
			rig.Check(t, err)
			dump, err := os.ReadFile(filepath.Join(folder, "postgres.sql"))
			rig.Check(t, err)
			db := d.DB()
			db.MustExec(string(dump))
			d.MustRun(0, "log", "import", filepath.Join(folder, "export.jsonl"))

			d.MustRun(0, "reconcile", "--deep")
			var isMigrated bool
			rig.Check(t, db.Get(&isMigrated, `SELECT to_regclass('voucherd.sales') IS NOT NULL`))
			if isMigrated {
				t.Fatal("a comparison has migrated the database")
			}

			api := d.Serve("--roles", "api") // Without a projector, the rows can only be the migration's.
			_, offset := moment(t, "2026-01-01T00:00:00"+sample.zone).Zone()
			ledgerOf(t, d).wantSettlement(t, api, time.FixedZone(sample.zone, offset), sample.from, sample.to)
			d.MustRun(0, "reconcile", "--deep")
			migrated := salesRows(t, db, "voucherd")
			d.MustRun(0, "replay")
			sameLines(t, "the replayed rows", salesRows(t, db, "voucherd"), migrated)
		})
	}
}

func TestAReportOfManyShopsIsWhole(t *testing.T) {
	d, h := rig.AnyBroker(t), &history{}
	for n := range 1100 { // More than one read of Postgres returns.
		voucherID := fmt.Sprint("v", n)
		h.create(voucherID, terms{fmt.Sprint("shop ", n/3), int64(n), []string{"CNY", "EUR", "INR"}[n%3]})
		h.order(voucherID, moment(t, "2025-06-01T10:00:00Z"), 12*time.Hour, paid, refunded)
	}
	api := h.serve(t, d)
	ledgerOf(t, d).wantSettlement(t, api, time.UTC, "2025-06-01", "2025-06-02")
}
