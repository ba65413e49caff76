package resilience_test

import (
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestAReplayThatWaitsForATransactionHoldsUpNothing(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance, db := d.Serve(), d.DB()
	instance.Create(`{"id":"brief","title":"Pay at once","stock":5,"pay_within":"1s"}`)
	d.AwaitProjected("brief")
	analyst := db.MustBegin()
	defer analyst.Rollback() //nolint:errcheck // It fails after the commit.
	analyst.MustExec(`SELECT FROM voucherd.orders`)

	var output strings.Builder
	replay := rig.Command(t, d.Dir, slices.Concat([]string{"replay"}, d.Flags())...)
	replay.Stdout, replay.Stderr = &output, &output
	rig.Check(t, replay.Start())
	holds := func(query string) (holds bool) {
		rig.Check(t, db.Get(&holds, query))
		return holds
	}
	testkit.Eventually(t, "the replay to build its indexes", func() bool {
		return holds(`SELECT to_regclass('voucherd_replay.orders_due') IS NOT NULL`)
	})

	for _, buyer := range []string{"ann", "bob"} {
		mustOrder(t, instance.Client, "brief", buyer)
		testkit.Eventually(t, "the order to be listed as expired", func() bool {
			if holds(`SELECT EXISTS (SELECT FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation = 'voucherd.orders'::regclass
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`) {
				t.Fatal("the replay asks for a lock, behind which lists queue")
			}
			listed, err := listedOrders(instance.Client, "user_id="+buyer)
			return err == nil && listed == "brief/"+buyer+"/expired"
		})
	}

	rig.Check(t, analyst.Commit())
	if err := replay.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	rig.Mentions(t, output.String(), "waits up to a minute for a transaction", `"pid":`)
	mustOrder(t, instance.Client, "brief", "cy")
	awaitListed(t, instance.Client, "", "brief/ann/expired brief/bob/expired brief/cy/expired")
	d.MustRun(0, "reconcile", "--deep")
}

func TestAHaltedVouchersExpiriesAreReportedAndHoldUpNoOthers(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		instance := d.Serve("--reconcile-every", "off")
		instance.Create(`{"id":"halted","title":"Sale","stock":5,"pay_within":"1h"}`)
		instance.Create(`{"id":"brief","title":"Pay at once","stock":5,"pay_within":"1s"}`)
		mustOrder(t, instance.Client, "halted", "ann")
		d.AwaitProjected("halted")
		// Postgres has seen an event that the log lacks, and has many orders that were due long ago.
		d.DB().MustExec(`UPDATE voucherd.vouchers SET version = 9 WHERE id = 'halted';
			INSERT INTO voucherd.orders (id, voucher_id, user_id, status, version, created_at, pay_by)
			SELECT i, 'halted', 'buyer' || i, 'unpaid', 2, '2025-01-01', '2025-01-02' FROM generate_series(1, 1200) i`)
		d.FlushGate()
		rig.Retry(func() rig.Reply { return instance.Order("halted", "bob") }).Want(t, "halted")

		awaitErrorLine(t, instance, "voucher halted: .*expiry keeps failing")
		mustOrder(t, instance.Client, "brief", "cy")
		awaitListed(t, instance.Client, "voucher_id=brief", "brief/cy/expired")
		awaitMetricLine(t, instance, `failed_passes_total{worker="expiry"} [1-9]`)
		awaitMetricLine(t, instance, `overdue_orders 1200$`)

		d.DB().MustExec(`DELETE FROM voucherd.orders WHERE id <= 1200`)
		awaitMetricLine(t, instance, `overdue_orders 0$`)
	})
}

func TestEachWorkersFailureIsAnErrorLineAndAMetric(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance := d.Serve("--reconcile-every", "200ms")
	instance.Create(`{"id":"sale","title":"Sale","stock":5}`)
	d.AwaitProjected("sale")
	wantFailure := func(worker, line string) {
		t.Helper()
		awaitErrorLine(t, instance, line)
		awaitMetricLine(t, instance, `failed_passes_total{worker="`+worker+`"} [1-9]`)
	}

	d.DB().MustExec(`ALTER TABLE voucherd.orders RENAME pay_by TO renamed`)
	mustOrder(t, instance.Client, "sale", "ann")
	wantFailure("projector", "pay_by.*the projector has stopped")
	wantFailure("expiry", "pay_by.*a pass of expiry failed")
	wantFailure("overdue_count", "pay_by.*could not count")

	rig.Check(t, d.Gate.Kill())
	wantFailure("reconciler", "a reconcile pass failed")
}
