package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const (
	tea  = `{"id":"tea","title":"Tea","stock":1000,"shop_id":"A","pay_value":800,"currency":"CNY"}`
	cake = `{"id":"cake","title":"Cake","stock":1000,"shop_id":"B","pay_value":350,"currency":"EUR"}`
)

func TestTheBuiltProgram(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "readmodel")
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, test := range map[string]func(*testing.T, *program){
		"counts once though it is killed during a sale": countsOnceThoughKilled,
		"leaves nothing of a batch that was cut off":    leavesNothingOfACutBatch,
		"reads the sample of format 1":                  readsFormat1,
		"reads the sample of format 2":                  readsFormat2,
		"counts the winner of a draw":                   countsTheWinnerOfADraw,
		"goes on after an import":                       goesOnAfterAnImport,
		"goes on after a recovery":                      goesOnAfterARecovery,
		"drops the orders that were given up":           dropsWhatWasGivenUp,
		"forgets a loss that nobody has witnessed":      forgetsAnUnwitnessedLoss,
		"undoes a restatement that is passed over":      undoesAPassedOverRestatement,
		"skips what is no new event":                    skipsWhatIsNoNewEvent,
		"stops at a newer format":                       stopsAtANewerFormat,
	} {
		t.Run(name, func(t *testing.T) { test(t, newProgram(t, binary)) })
	}
}

func countsOnceThoughKilled(t *testing.T, p *program) {
	api := p.d.Serve()
	api.Create(tea)
	api.Create(cake)
	const rounds = 10
	for round := range rounds {
		before := p.sequence()
		p.start()
		for n := range 5 {
			sell(t, api, "tea", fmt.Sprint("keeper-", round, n), "pay", "redeem")
			sell(t, api, "cake", fmt.Sprint("returner-", round, n), "pay", "refund")
			sell(t, api, "cake", fmt.Sprint("doubter-", round, n), "cancel")
		}
		testkit.Eventually(t, "the program to make progress", func() bool { return p.sequence() > before })
		sell(t, api, "tea", fmt.Sprint("last-", round), "pay")
		p.kill()
	}
	p.start()
	p.wantRevenueOfOrders(rounds*11, "tea", "cake")

	// A rebuild beside a running copy mends rows that were spoilt.
	firstCopy := *p
	defer firstCopy.kill()
	p.db.MustExec(`UPDATE revenue.ledger SET amount = 1`)
	p.start("-rebuild")
	testkit.Eventually(t, "the rebuild to begin", func() bool {
		var left int
		return p.db.Get(&left, `SELECT count(*) FROM revenue.ledger WHERE amount = 1`) == nil && left == 0
	})
	sell(t, api, "tea", "latecomer", "pay")
	p.wantRevenueOfOrders(rounds*11+1, "tea", "cake")
}

func leavesNothingOfACutBatch(t *testing.T, p *program) {
	api := p.d.Serve()
	api.Create(tea)
	order := sell(t, api, "tea", "ann")
	p.start()
	p.awaitEnd()

	// The lock holds the program after it has written the payment, and before it notes the version.
	obstacle := p.db.MustBegin()
	obstacle.MustExec(`LOCK TABLE revenue.vouchers IN SHARE MODE`)
	take(t, api, "tea", order, "pay")
	testkit.Eventually(t, "the program to wait for the lock", func() bool {
		var waiting int
		err := p.db.Get(&waiting, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
		return err == nil && waiting > 0
	})
	p.kill()
	rig.Check(t, obstacle.Rollback())
	p.wantRevenue()

	p.start()
	p.wantRevenueOfOrders(1, "tea")
}

func (p *program) readSample(format string) {
	file, err := filepath.Abs("../../e2e/maintenance/testdata/" + format + "/export.jsonl")
	rig.Check(p.t, err)
	p.d.MustRun(0, "log", "import", file)
	p.start()
	p.awaitEnd()
}

func readsFormat1(_ *testing.T, p *program) {
	p.readSample("format1")
	p.wantRevenue("7 CNY 2025-11-11T02 paid 3/24000 refunded 0/0", "7 CNY 2025-11-11T03 paid 0/0 refunded 1/8000")
}

// One of its restated orders was paid in the log before, and the other was not in it.
func readsFormat2(_ *testing.T, p *program) {
	p.readSample("format2")
	p.wantRevenue("7  2026-12-26T17 paid 2/0 refunded 1/0", "7 CNY 2026-12-26T17 paid 3/24000 refunded 0/0")
}

func goesOnAfterAnImport(t *testing.T, p *program) {
	api := p.d.Serve()
	api.Create(tea)
	sell(t, api, "tea", "ann", "pay")
	// An export leaves these out, so Bob's events get sequences that the program has passed.
	for range 3 {
		p.d.Publish("tea", []byte("hello"))
	}
	p.start()
	p.wantRevenueOfOrders(1, "tea")
	p.kill()

	for _, buyer := range []string{"bob", "cy", "dee"} {
		sell(t, api, "tea", buyer, "pay")
	}
	api.Kill()
	file := p.d.ExportLog()
	p.d.RemoveLog()
	p.d.MustRun(0, "log", "import", file)
	p.d.Serve()
	p.start()
	p.wantRevenueOfOrders(4, "tea")
}

// loseEvents takes the log back, under the running program, to when only Ann and Bob had paid.
func loseEvents(t *testing.T, p *program) {
	api := p.d.Serve()
	api.Create(tea)
	sell(t, api, "tea", "ann", "pay")
	bobs := sell(t, api, "tea", "bob", "pay")
	restore := p.d.BackUpLogFolder()
	p.start()
	take(t, api, "tea", bobs, "refund")
	sell(t, api, "tea", "cy", "pay")
	sell(t, api, "tea", "dee", "pay", "refund")
	sell(t, api, "tea", "eve")
	p.wantRevenueOfOrders(4, "tea")
	api.Stop()
	restore()
}

// The events of entries and draws have neither terms nor an order, and yet use up versions.
func countsTheWinnerOfADraw(t *testing.T, p *program) {
	api := p.d.Serve()
	api.Create(`{"id":"tea","title":"t","shop_id":"A","pay_value":800,"currency":"CNY","stock":1,"payment":"none","draw_at":"2120-12-25T02:00:00Z"}`)
	for _, call := range []func(voucherID, userID string) rig.Reply{api.Enter, api.Leave, api.Enter} {
		rig.Retry(func() rig.Reply { return call("tea", "ann") })
	}
	api.DrawSoon("tea")
	testkit.Eventually(t, "ann to win", func() bool { return api.Entry("tea", "ann").Get("status") == "won" })
	p.start()
	p.wantRevenueOfOrders(1, "tea")
	if strings.Contains(p.logs(), "skipping") {
		t.Error(p.logs())
	}
}

func goesOnAfterARecovery(t *testing.T, p *program) {
	loseEvents(t, p)
	p.d.MustRun(0, "reconcile", "--recover")
	sell(t, p.d.Serve(), "tea", "fay", "pay")
	p.wantRevenueOfOrders(5, "tea")
}

func dropsWhatWasGivenUp(t *testing.T, p *program) {
	loseEvents(t, p)
	p.d.MustRun(0, "reconcile", "--voucher", "tea", "--accept-log")
	sell(t, p.d.Serve(), "tea", "fay", "pay")
	p.wantRevenueOfOrders(3, "tea")
}

func forgetsAnUnwitnessedLoss(t *testing.T, p *program) {
	loseEvents(t, p)
	p.d.FlushGate()
	p.d.DB().MustExec(`DROP SCHEMA voucherd CASCADE`)
	sell(t, p.d.Serve(), "tea", "fay", "pay") // Her events get versions that the program has handled.
	p.wantRevenueOfOrders(3, "tea")
}

// publish adds an event of the voucher tea by hand, in the given hour of one day.
func (p *program) publish(format int, eventType string, version, hour int, body string) {
	p.d.Publish("tea", fmt.Appendf(nil, `{"format":%d,"type":%q,"voucher_id":"tea","version":%d,"at":"2026-12-01T%02d:30:00Z","command_id":"9",%s}`,
		format, eventType, version, hour, body))
}

const (
	terms  = `"terms":{"shop_id":"A","pay_value":800,"currency":"CNY"}`
	order1 = `"order_id":"1","user_id":"ann"`
	order2 = `"order_id":"2","user_id":"bob"`

	paidAtTen = "A CNY 2026-12-01T10 paid 1/800 refunded 0/0"
)

// publishPaidOrder writes versions 1 to 3.
func (p *program) publishPaidOrder() {
	p.d.MakeEmptyLog()
	p.publish(1, "VoucherCreated", 1, 9, terms)
	p.publish(1, "VoucherOrdered", 2, 9, order1)
	p.publish(1, "OrderPaid", 3, 10, order1)
}

func undoesAPassedOverRestatement(_ *testing.T, p *program) {
	p.publishPaidOrder()
	p.publish(2, "VoucherRepaired", 200, 20, terms+`,"repair":{"passes_from":4,"passes_to":199,"followed_by":1}`)
	p.publish(2, "OrderRestated", 201, 20, order1+`,"restatement":{"status":"refunded","paid_at":"2026-12-01T11:00:00Z","closed_at":"2026-12-01T12:00:00Z"}`)
	p.start()
	p.awaitEnd()
	p.wantRevenue("A CNY 2026-12-01T11 paid 1/800 refunded 0/0", "A CNY 2026-12-01T12 paid 0/0 refunded 1/800")

	p.publish(2, "VoucherRepaired", 400, 21, terms+`,"repair":{"passes_from":4,"passes_to":399,"followed_by":0}`)
	p.awaitEnd()
	p.wantRevenue(paidAtTen)
}

func skipsWhatIsNoNewEvent(t *testing.T, p *program) {
	p.publishPaidOrder()
	_, err := p.d.JetStream().Publish(t.Context(), "voucherd.barrier", nil)
	rig.Check(t, err)
	p.publish(1, "OrderPaid", 3, 10, order1)
	garbage := []string{"hello", "", "\x00\xff", "[1]", `{"format":1,"type":"OrderPaid","voucher_id":"tea"}`}
	for _, message := range garbage {
		p.d.Publish("tea", []byte(message))
	}
	// Neither may use up version 4.
	p.publish(1, "OrderGifted", 4, 11, order2)
	p.publish(1, "OrderPaid", 4, 11, `"user_id":"ann"`)
	p.publish(1, "OrderPaid", 99, 11, order2)
	p.publish(1, "OrderRefunded", 4, 12, order1)

	p.start()
	p.awaitEnd()
	p.wantRevenue(paidAtTen, "A CNY 2026-12-01T12 paid 0/0 refunded 1/800")
	rig.Mentions(t, p.logs(), "skipping version 99 of voucher tea: the log lacks version 4")
	if got, want := strings.Count(p.logs(), "foreign message"), len(garbage)+2; got != want {
		t.Errorf("it has reported %d foreign messages, and not %d", got, want)
	}
}

func stopsAtANewerFormat(t *testing.T, p *program) {
	p.publishPaidOrder()
	p.d.Publish("tea", []byte(`{"format":3,"at":17,"version":{"major":4}}`))
	p.publish(1, "OrderRefunded", 4, 12, order1)
	for range 2 {
		p.start()
		if status := p.wait(); status != 1 {
			t.Fatalf("it has ended with status %d", status)
		}
		p.wantRevenue(paidAtTen)
	}
	rig.Mentions(t, p.logs(), "does not know format 3")
}
