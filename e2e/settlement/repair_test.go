package settlement

import (
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/internal/testkit/rig"
)

func salesRows(t *testing.T, db *sqlx.DB, schema string) (rows []string) {
	t.Helper()
	rig.Check(t, db.Select(&rows, "SELECT s::text FROM "+schema+".sales s ORDER BY voucher_id, minute"))
	return rows
}

// oneDinner is ordered on 1 June 2025, paid on the 2nd, redeemed on the 3rd, and that undone on the 4th.
func oneDinner(t *testing.T) *history {
	h := &history{}
	h.create("dinner", terms{"A", 8000, "CNY"})
	h.order("dinner", moment(t, "2025-06-01T10:00:00Z"), 24*time.Hour, paid, redeemed, undone)
	return h
}

func TestADeepComparisonFindsAndMendsEditedSales(t *testing.T) {
	d := rig.AnyBroker(t)
	oneDinner(t).serve(t, d)
	db := d.DB()
	want := salesRows(t, db, "voucherd")
	for _, edit := range []struct{ statement, firstMinute string }{
		{`UPDATE voucherd.sales SET paid = 2 WHERE paid = 1`, "2025-06-02T10:00:00Z"},
		{`UPDATE voucherd.sales SET amount = 1 WHERE redeemed = 1`, "2025-06-03T10:00:00Z"},
		{`UPDATE voucherd.sales SET shop_id = 'B'`, "2025-06-01T10:00:00Z"},
		{`DELETE FROM voucherd.sales WHERE undone = 1`, "2025-06-04T10:00:00Z"},
		{`INSERT INTO voucherd.sales VALUES ('ghost', '2025-06-05T10:00:00Z', 'A', 1, 'CNY', 0, 1, 0, 0, 0)`, "2025-06-05T10:00:00Z"},
	} {
		db.MustExec(edit.statement)
		rig.Mentions(t, d.MustRun(1, "reconcile", "--deep").Stdout, "minutes of sales", edit.firstMinute, "--deep --repair")
		d.MustRun(0, "reconcile", "--deep", "--repair")
		sameLines(t, "the rows after "+edit.statement, salesRows(t, db, "voucherd"), want)
	}
}

func TestAReplayUpToAMomentHasTheSalesUntilThen(t *testing.T) {
	d := rig.AnyBroker(t)
	oneDinner(t).serve(t, d)
	db := d.DB()
	d.MustRun(0, "replay", "--into", "earlier", "--until", "2025-06-02T12:00:00Z")
	sameLines(t, "the earlier rows", salesRows(t, db, "earlier"), salesRows(t, db, "voucherd")[:2])
}
