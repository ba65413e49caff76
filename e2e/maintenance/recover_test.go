package maintenance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// lostSale has orders in every status that a client can bring about, and a change of terms. The copy of
// its log has only the first two orders, unpaid.
type lostSale struct {
	*rig.Deployment
	api          *rig.Instance
	orders       map[string]string
	restoreOlder func()
	// answers is what the API said of each order before the loss.
	answers map[string]string
}

func newLostSale(t *testing.T, d *rig.Deployment, backUp backupMethod, flags ...string) *lostSale {
	s := &lostSale{Deployment: d, api: serve(d, flags...), orders: map[string]string{}, answers: map[string]string{}}
	s.api.Create(`{"id":"sale","title":"Sale","stock":10,"per_user_limit":2,"pay_within":"1h"}`)
	for i, buyer := range []string{"ann", "bob", "cy", "dee", "eve"} {
		if i == 2 {
			s.restoreOlder = backUp(d)
		}
		s.orders[buyer] = buy(t, s.api, "sale", buyer)[0]
	}
	step(t, s.api, "sale", s.orders["ann"], "pay", "redeem")
	step(t, s.api, "sale", s.orders["bob"], "cancel")
	step(t, s.api, "sale", s.orders["cy"], "pay", "refund")
	step(t, s.api, "sale", s.orders["dee"], "pay")
	rig.Retry(func() rig.Reply { return s.api.Patch("sale", `{"stock":4,"title":"Cut"}`) }).Want(t, "200")
	for buyer := range s.orders {
		s.answers[buyer] = s.readOrder(buyer)
	}
	awaitEmptyOutbox(d, "sale")
	return s
}

// awaitEmptyOutbox is needed because an answer comes before the gate hears that the log has its event.
func awaitEmptyOutbox(d *rig.Deployment, voucherID string) {
	gate := d.Redis(d.RedisURL)
	testkit.Eventually(d.T, "the outbox to empty", func() bool {
		outboxes, err := gate.Exists(d.T.Context(), rig.GateKey(voucherID, "outbox")).Result()
		return err == nil && outboxes == 0
	})
}

func (s *lostSale) readOrder(buyer string) string {
	reply := rig.Retry(func() rig.Reply { return s.api.ReadOrder("sale", s.orders[buyer]) }).Want(s.T, "200")
	var fields []string
	for _, name := range strings.Fields("id user_id status created_at pay_by paid_at cancelled_at redeemed_at refunded_at payment_reference closing_reference") {
		fields = append(fields, name+"="+reply.Get(name))
	}
	return strings.Join(fields, " ")
}

// wantWhole checks that the sale goes on as if nothing had been lost.
func (s *lostSale) wantWhole() {
	t := s.T
	t.Helper()
	for buyer := range s.orders {
		rig.MustEqual(t, "the order of "+buyer, s.readOrder(buyer), s.answers[buyer])
	}
	s.api.Step("sale", s.orders["ann"], "redeem", "another till").Want(t, "wrong_status")
	step(t, s.api, "sale", s.orders["ann"], "redeem") // The first till's retry.
	rig.MustEqual(t, "the title", get(s.api, "/v1/vouchers/sale").Get("title"), "Cut")
	buy(t, s.api, "sale", "fay")
	order(s.api, "sale", "gus").Want(t, "sold_out")
	step(t, s.api, "sale", s.orders["dee"], "redeem")
	s.MustRun(0, "reconcile", "--deep")
	s.MustRun(0, "log", "verify")
}

func TestRecoveryBringsBackWhatAnOlderBackupLacks(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := newLostSale(t, d, byExport)
		s.AwaitProjected("sale")
		s.restoreOlder()
		result := d.MustRun(0, "reconcile", "--recover")
		rig.Mentions(t, result.Stdout, "Orders restored: 5.")
		rig.Mentions(t, result.Stderr, "format 2")
		rig.MustEqual(t, "a retry", order(s.api, "sale", "eve").Want(t, "201").Get("id"), s.orders["eve"])
		s.wantWhole()

		events := get(s.api, "/v1/vouchers/sale/orders/"+s.orders["ann"]+"/events").Want(t, "200").String()
		rig.Mentions(t, events, `"VoucherOrdered"`, `"OrderRestated"`)
		page := get(s.api, "/v1/vouchers/sale/events?after=2&limit=2").Want(t, "200")
		rig.Mentions(t, page.String(), `"version":3,`, `"VoucherRepaired"`)
		rig.Mentions(t, get(s.api, "/v1/vouchers/sale/events?cursor="+page.Get("next")).String(), `"OrderRestated"`)

		s.AwaitProjected("sale")
		rows, logged := allRows(t, d.DB()), len(d.Events("sale"))
		d.MustRun(0, "replay")
		rig.MustEqual(t, "rows after a replay", allRows(t, d.DB()), rows)
		d.MustRun(0, "reconcile", "--recover")
		rig.MustEqual(t, "events after a needless recovery", len(d.Events("sale")), logged)

		byExport(d)()
		d.FlushGate()
		rig.MustEqual(t, "after an import and a reload", s.readOrder("ann"), s.answers["ann"])
	})
}

func TestRecoveryNeedsOnlyOneWitness(t *testing.T) {
	t.Parallel()
	t.Run("the gate", func(t *testing.T) {
		rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
			s := newLostSale(t, d, byDataFolder, "--roles", "api")
			s.restoreOlder()
			recovered := reconcile(d, 0, "sale", "--recover")
			rig.MustEqual(t, "orders restored", recovered.Restored, 5)
			rig.MustEqual(t, "keys lost", recovered.KeysLost, false)
			s.wantWhole()
		})
	})
	t.Run("Postgres", func(t *testing.T) {
		rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
			s := newLostSale(t, d, byDataFolder)
			s.AwaitProjected("sale")
			s.restoreOlder()
			d.FlushGate()
			order(s.api, "sale", "gus").Want(t, "halted")
			rig.MustEqual(t, "keys lost", reconcile(d, 0, "sale", "--recover").KeysLost, true)
			s.wantWhole()
		})
	})
}

func TestRecoveryOfALogThatIsWhollyGone(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := newLostSale(t, d, func(d *rig.Deployment) func() { return d.RemoveLog })
		create(s.api, "unsold", 3)
		s.AwaitProjected("unsold")
		s.api.Kill()
		s.restoreOlder()
		d.MustRun(0, "reconcile", "--recover")
		s.api = serve(d)
		s.wantWhole()
		wantRemaining(t, s.api, "unsold", 3)
	})
}

func TestRecoveryClosesAGap(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := newLostSale(t, d, func(*rig.Deployment) func() { return nil })
		s.AwaitProjected("sale")
		s.api.Kill()
		// The last steps are in the log alone.
		rows := allRows(t, d.DB())
		s.api = serve(d, "--roles", "api")
		step(t, s.api, "sale", s.orders["eve"], "pay")
		s.answers["eve"] = s.readOrder("eve")
		s.api.Kill()
		rig.MustEqual(t, "rows", allRows(t, d.DB()), rows)
		d.FlushGate()
		d.RemoveMessage(positionOf(d, "sale", 4))

		rig.Mentions(t, reconcile(d, 1, "sale").Advice, "--recover")
		reconcile(d, 0, "sale", "--recover")
		s.api = serve(d)
		s.wantWhole()
		d.MustRun(0, "replay")
		byExport(d)()
		d.MustRun(0, "reconcile", "--deep")
	})
}

func TestAHaltOutlivesTheGateWhilePostgresIsDown(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		withoutPostgres := *d
		withoutPostgres.PostgresURL = "postgres://" + testkit.FreeAddress(t) + "/down?sslmode=disable"
		api := serve(&withoutPostgres)
		create(api, "sale", 1)
		restore := byDataFolder(d)
		buy(t, api, "sale", "ann")
		awaitEmptyOutbox(d, "sale")
		restore()
		testkit.Eventually(t, "the halt", func() bool { return api.Order("sale", "bob").Outcome() == "halted" })

		api.Kill()
		d.FlushGate()
		api = serve(&withoutPostgres)
		get(api, "/v1/vouchers/sale").Want(t, "halted")
		order(api, "sale", "bob").Want(t, "halted")
		d.FlushGate()
		rig.MustEqual(t, "verdict", reconcile(d, 1, "sale", "--repair").Verdict, "halted")

		// No store knows Ann any more, so her unit is not simply put on sale.
		rig.Mentions(t, d.MustRun(1, "reconcile", "--recover").Stdout, "Could not restore", "up to version 2", "paused")
		order(api, "sale", "bob").Want(t, "paused")
		d.MustRun(0, "reconcile")
	})
}

func TestRecoveryOversellsNothingThatWasSoldAgain(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "sale", 2)
		restore := byDataFolder(d)
		lost := buy(t, api, "sale", "ann", "bob")
		step(t, api, "sale", lost[1], "pay")
		d.AwaitProjected("sale")
		api.Kill()
		restore()
		d.FlushGate()
		withoutWitness := *d
		withoutWitness.PostgresURL = "postgres://" + testkit.FreeAddress(t) + "/down?sslmode=disable"
		api = serve(&withoutWitness)
		buy(t, api, "sale", "cy")

		rig.Mentions(t, d.MustRun(2, "reconcile", "--recover", "--save-dir", "missing").Stdout, "nothing is dropped")
		rig.Mentions(t, d.MustRun(1, "reconcile", "--recover").Stdout, "Orders restored: 1.", "Order "+lost[0]+` of "ann" was unpaid`, "sold again")
		rig.MustEqual(t, "rows", query(t, d.DB(), `SELECT concat_ws(' ', user_id, status) FROM voucherd.orders ORDER BY 1`), "bob paid\ncy unpaid")
		saved, err := filepath.Glob(filepath.Join(d.Dir, "voucherd-lost-sale-*.jsonl"))
		rig.Check(t, err)
		rig.MustEqual(t, "files", len(saved), 1)
		rig.Mentions(t, readFile(t, saved[0]), lost[0], `"not_restored"`)
		order(api, "sale", "dee").Want(t, "sold_out")
	})
}

func TestARecoveryThatIsKilledMidwayKeepsTheHaltAndCanBeRepeated(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const orders = eventstore.MaxBatch + 200
		d.MustRun(0, "log", "import", writeLines(t, saleLines(t, "sale", orders)))
		d.MustRun(0, "replay")
		d.RemoveLog()
		proxied, proxy := behindProxy(d)
		kill := func() {}
		killAt(t, proxy, fmt.Sprintf(`"buyer%d"`, orders-50), func() {
			command, _ := start(proxied, "reconcile", "--recover")
			kill = func() { rig.Check(t, command.Process.Kill()); exitOf(command) }
		}, func() { kill() })
		rig.MustEqual(t, "events of the first batch", len(d.Events("sale")), eventstore.MaxBatch)

		d.FlushGate()
		api := serve(d)
		rig.Mentions(t, order(api, "sale", "ann").Want(t, "halted").Get("detail"), "has lost")
		rig.Mentions(t, reconcile(d, 1, "sale", "--repair").Findings[0].Detail, "a recovery is unfinished")
		d.MustRun(1, "replay")
		rig.MustEqual(t, "orders restored", reconcile(d, 0, "sale", "--recover").Restored, orders-eventstore.MaxBatch+1)
		wantRemaining(t, api, "sale", 10)
		rig.MustEqual(t, "order rows", reconcile(d, 0, "sale", "--deep").Postgres.Orders, orders)
	})
}

func TestARepairEndsTheEffectOfAnEventFromTheFuture(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		api.Create(fmt.Sprintf(`{"id":"sale","title":"Sale","stock":5,"pay_within":"10m","ends_at":%q}`, time.Now().Add(time.Hour).Format(time.RFC3339)))
		api.Kill()
		created := d.Events("sale")[0]
		tomorrow := created
		tomorrow.Type, tomorrow.Version, tomorrow.CommandID = domain.VoucherChanged, 2, created.CommandID+1
		terms := *created.Terms
		terms.Title = "Stamped tomorrow"
		tomorrow.Terms, tomorrow.At = &terms, domain.TimeOf(time.Now().Add(24*time.Hour))
		d.MustRun(0, "log", "import", writeLines(t, []string{
			string(eventstore.Encode(&created)), string(eventstore.Encode(&tomorrow)), `{"end":true,"events":2}`,
		}))
		d.FlushGate()
		api = d.Serve("--reconcile-every", "100ms")
		order(api, "sale", "ann").Want(t, "ended")
		api.AwaitLogs(t, "a clock that was ahead")
		rig.MustEqual(t, "needless reloads", strings.Contains(api.Logs(), "reloading a gate"), false)
		rig.MustEqual(t, "verdict", reconcile(d, 1, "sale").Verdict, "drift")

		reconcile(d, 0, "sale", "--repair")
		d.FlushGate()
		id := buy(t, api, "sale", "ann")[0]
		step(t, api, "sale", id, "pay")
		d.AwaitProjected("sale")
		rig.Mentions(t, get(api, "/v1/vouchers/sale/orders/"+id+"/events").String(), "VoucherOrdered", "OrderPaid")
		d.MustRun(0, "replay")
		d.MustRun(0, "log", "verify")
		byExport(d)()
		d.MustRun(0, "reconcile", "--deep")
	})
}
