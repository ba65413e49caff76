package maintenance

import (
	"path/filepath"
	"strings"
	"testing"

	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

func positionOf(d *rig.Deployment, voucherID string, version int64) string {
	d.T.Helper()
	log, err := d.OpenLog()
	rig.Check(d.T, err)
	defer log.Close()
	for record, err := range log.Read(d.T.Context(), voucherID, eventstore.Position{}) {
		if rig.Check(d.T, err); record.Event.Version == version {
			return record.Position.String()
		}
	}
	d.T.Fatalf("the log lacks version %d of %s", version, voucherID)
	return ""
}

func TestADamagedLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		orders := map[string][]string{}
		for _, id := range []string{"index", "paused", "rival", "hole"} {
			create(api, id, 10)
			orders[id] = buy(t, api, id, "ann", "bob", "cy")
		}
		rig.Retry(func() rig.Reply { return api.Patch("paused", `{"paused":true,"stock":5}`) }).Want(t, "200")
		d.AwaitProjected("paused")
		api.Kill()
		d.FlushGate()
		if d.Broker == rig.RedisStreams {
			t.Run("deleted index", func(t *testing.T) { makesAnIndexAgain(t, within(t, d)) })
		}
		t.Run("lost terms", func(t *testing.T) { namesAndSavesLostTerms(t, within(t, d)) })
		t.Run("rival", func(t *testing.T) { findsARivalWithoutAGate(t, within(t, d)) })
		t.Run("hole", func(t *testing.T) { keepsTheOrdersAroundAHole(t, within(t, d), orders["hole"][0]) })
	})
}

func makesAnIndexAgain(t *testing.T, d *rig.Deployment) {
	deleted, err := d.Redis(d.LogURL).Del(t.Context(), "{voucherd}:index:index").Result()
	rig.Check(t, err)
	rig.MustEqual(t, "keys deleted", deleted, 1)
	rig.MustEqual(t, "the log's version", reconcile(d, 0, "index").Log.Version, 4)
	d.MustRun(0, "log", "verify")
	rig.MustEqual(t, "events of another voucher", len(d.Events("hole")), 4)
}

func namesAndSavesLostTerms(t *testing.T, d *rig.Deployment) {
	d.RemoveMessage(positionOf(d, "paused", 5))
	halted := reconcile(d, 1, "paused")
	rig.MustEqual(t, "findings", len(halted.Findings), 2)
	rig.Mentions(t, halted.Findings[1].Detail, "paused goes from true back to false", "stock goes from 5 back to 10")
	file := reconcile(d, 0, "paused", "--accept-log").SavedTo
	rig.Mentions(t, readFile(t, filepath.Join(d.Dir, filepath.Base(file))), `"lost_terms":`, `"paused":true`, `"stock":5`)
}

func findsARivalWithoutAGate(t *testing.T, d *rig.Deployment) {
	rival := nextOrder(d.Events("rival")[2], "mallory")
	position := d.Publish("rival", eventstore.Encode(&rival))
	rig.Mentions(t, reconcile(d, 1, "rival").Findings[0].Detail, "log position "+position+" must be removed")
}

func keepsTheOrdersAroundAHole(t *testing.T, d *rig.Deployment, lostID string) {
	db := d.DB()
	before := allRows(t, db)
	d.RemoveMessage(positionOf(d, "hole", 2))
	reconcile(d, 1, "hole")
	d.FlushGate()
	rig.Mentions(t, d.MustRun(1, "replay").Stderr, "of hole;", "nothing was overwritten")

	halted := reconcile(d, 1, "hole", "--accept-log")
	rig.MustEqual(t, "finding", halted.Findings[0].Detail, "the log has lost version 2 and must be restored")
	rig.Mentions(t, halted.Advice, "--accept-log cannot close a gap")
	rig.MustEqual(t, "advice to remove", strings.Contains(halted.Advice, "XDEL"), false)
	rig.MustEqual(t, "lost orders", len(halted.LostOrders), 1)
	rig.MustEqual(t, "the lost order", halted.LostOrders[0], lostOrder{ID: lostID, UserID: "ann", Status: "unpaid"})
	rig.MustEqual(t, "rows", allRows(t, db), before)
}
