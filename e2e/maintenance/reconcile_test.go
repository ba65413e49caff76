package maintenance

import (
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestReconcileFindsAndRepairsEdits(t *testing.T) {
	// In SQL, VOUCHER and ORDER stand for the voucher and its first order.
	edits := []struct {
		name, gateField, sql, store, detail string
		deep                                bool
	}{
		{name: "redis-remaining", gateField: "remaining", store: "redis", detail: "remaining is 50"},
		{name: "redis-stock", gateField: "stock", store: "redis", detail: "edited"},
		{name: "pg-remaining", sql: `UPDATE voucherd.vouchers SET remaining = 50 WHERE id = $VOUCHER`, store: "postgres", detail: "remaining is 50"},
		{name: "pg-stock", sql: `UPDATE voucherd.vouchers SET stock = 50 WHERE id = $VOUCHER`, store: "postgres", detail: "stock is 50"},
		{name: "deleted-voucher", sql: `DELETE FROM voucherd.vouchers WHERE id = $VOUCHER`, store: "postgres", detail: "3 order rows"},
		{name: "deleted-orders", sql: `DELETE FROM voucherd.orders WHERE voucher_id = $VOUCHER AND id <> $ORDER`, store: "postgres", detail: "1 order rows"},
		{name: "edited-buyer", sql: `UPDATE voucherd.orders SET user_id = 'eve' WHERE id = $ORDER`, store: "postgres", detail: "different (1)", deep: true},
		{name: "infinite-order", sql: `UPDATE voucherd.orders SET created_at = 'infinity' WHERE id = $ORDER`, store: "postgres", detail: "different (1)", deep: true},
		{name: "infinite-end", sql: `UPDATE voucherd.vouchers SET ends_at = 'infinity' WHERE id = $VOUCHER`, store: "postgres", detail: "terms differ"},
		{name: "edited-closing", sql: `UPDATE voucherd.orders SET refunded_at = now() WHERE id = $ORDER`, store: "postgres", detail: "different (1)", deep: true},
	}
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api, db, gate := serve(d), d.DB(), d.Redis(d.RedisURL)
		for _, edit := range edits {
			t.Run(edit.name, func(t *testing.T) {
				d, id := within(t, d), edit.name
				create(api, id, 10)
				first := buy(t, api, id, "ann", "bob", "cy")[0]
				step(t, api, id, first, "pay", "redeem")
				d.AwaitProjected(id)
				before := allRows(t, db)
				if edit.sql != "" {
					execute(t, db, strings.NewReplacer("$VOUCHER", "'"+id+"'", "$ORDER", first).Replace(edit.sql))
				} else {
					rig.Check(t, gate.HSet(t.Context(), rig.GateKey(id, "gate"), edit.gateField, 50).Err())
				}
				var flags []string
				if edit.deep {
					flags = []string{"--deep"}
				}
				drift := reconcile(d, 1, id, flags...)
				rig.MustEqual(t, "verdict", drift.Verdict, "drift")
				rig.MustEqual(t, "store", drift.Findings[0].Store, edit.store)
				rig.Mentions(t, drift.Findings[0].Detail, edit.detail)
				if edit.deep {
					rig.MustEqual(t, "orders named", strings.Join(drift.DifferingOrders, " "), first)
				}
				repaired := reconcile(d, 0, id, append(flags, "--repair")...)
				rig.MustEqual(t, "what was repaired", repaired.Repaired[0], drift.Findings[0])
				rig.MustEqual(t, "rows", allRows(t, db), before)
				rig.MustEqual(t, "remaining in Redis", repaired.Redis.Remaining, 7)
			})
		}
		d.MustRun(0, "reconcile", "--deep")
	})
}

func TestReconcileTellsLagAndFailureFromDrift(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		rig.Mentions(t, d.MustRun(2, "reconcile").Stderr, "creates it")
		api := serve(d, "--roles", "api")
		rig.Mentions(t, d.MustRun(0, "reconcile").Stdout, "no vouchers")
		create(api, "sale", 10)
		d.MustRun(0, "replay")
		buy(t, api, "sale", "ann", "bob")

		table := strings.Join(strings.Fields(d.MustRun(0, "reconcile").Stdout), " ")
		rig.Mentions(t, table, "VOUCHER LOG REDIS POSTGRES ORDER ROWS VERDICT sale 8 left at v3 8 left at v3 10 left at v1 0 lag (Postgres 2 behind")
		lag := reconcile(d, 0, "sale", "--deep")
		rig.MustEqual(t, "verdict", lag.Verdict, "lag")
		rig.MustEqual(t, "versions", [3]int{lag.Log.Version, lag.Redis.Version, lag.Postgres.Version}, [3]int{3, 3, 1})

		rig.Mentions(t, d.MustRun(2, "reconcile", "--voucher", "nothing").Stderr, "no store has a voucher nothing")
		execute(t, d.DB(), `ALTER TABLE voucherd.orders RENAME TO purchases`)
		rig.MustEqual(t, "verdict without a table", reconcile(d, 2, "sale").Verdict, "unchecked")
		execute(t, d.DB(), `ALTER TABLE voucherd.purchases RENAME TO orders; ALTER TABLE voucherd.orders RENAME status TO state`)
		rig.MustEqual(t, "verdict", reconcile(d, 2, "sale").Verdict, "unchecked")
		rig.Check(t, d.Gate.Kill())
		rig.Mentions(t, d.MustRun(2, "reconcile").Stderr, "--redis")
	})
}
