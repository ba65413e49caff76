package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// evidence is what a run hands to the checks.
type evidence struct {
	history []*operation
	log     []event
	stored  tables
}

// soundEvidence is a sale of two units, one a buyer. Operation i lasts from second 10i to 10i+1.
func soundEvidence() *evidence {
	e := &evidence{
		history: []*operation{
			0: {Action: order, User: "ann", Token: "k", Order: "A", Outcome: ok, Status: "unpaid"},
			1: {Action: order, User: "ann", Order: "A", Outcome: "already_ordered"},
			2: {Action: order, User: "bob", Outcome: noAnswer},
			3: {Action: order, User: "cyd", Outcome: "sold_out"},
			4: {Action: pay, Order: "A", Outcome: ok, Status: "paid"},
			5: {Action: cancel, Order: "B", Outcome: ok, Status: "cancelled"},
			6: {Action: redeem, Order: "A", Token: "till", Outcome: ok, Status: "redeemed"},
			7: {Action: redeem, Order: "A", Outcome: "wrong_status", Status: "redeemed"},
			8: {Action: readOrder, Order: "A", Outcome: ok, Status: "redeemed"},
			9: {Action: readVoucher, Outcome: ok, Seen: standing{Version: 6, Stock: 2, Remaining: 1}},
		},
		log: []event{
			0: {Type: "VoucherCreated", Remaining: 2},
			1: {Type: "VoucherOrdered", Remaining: 1, Order: "A", User: "ann", Key: "k"},
			2: {Type: "VoucherOrdered", Remaining: 0, Order: "B", User: "bob"},
			3: {Type: "OrderPaid", Remaining: 0, Order: "A", User: "ann"},
			4: {Type: "OrderCancelled", Remaining: 1, Order: "B", User: "bob"},
			5: {Type: "OrderRedeemed", Remaining: 1, Order: "A", User: "ann", Reference: "till"},
		},
		stored: tables{
			vouchers: map[string]standing{"v": {Version: 6, Stock: 2, Remaining: 1}},
			orders:   []orderRow{{"v", "A", "ann", "redeemed"}, {"v", "B", "bob", "cancelled"}},
		},
	}
	e.log[0].Terms.Stock, e.log[0].Terms.Limit = 2, 1
	for i := range e.log {
		e.log[i].Voucher, e.log[i].Version, e.log[i].Command, e.log[i].At = "v", int64(i+1), fmt.Sprint(i), time.Unix(int64(i), 0)
	}
	for i, o := range e.history {
		o.Voucher = "v"
		happensAt(o, time.Duration(i)*10*time.Second)
	}
	return e
}

func happensAt(o *operation, call time.Duration) { o.Call, o.Return = call, call+time.Second }

func (e *evidence) check() violations {
	sales, found := audit(e.history, e.log, checkerPatience)
	checkTables(sales, e.stored, &found)
	return found
}

func TestChecksAcceptSoundHistories(t *testing.T) {
	for name, vary := range map[string]func(*evidence){
		"as it is":                       func(*evidence) {},
		"a refusal under a second old":   func(e *evidence) { happensAt(e.history[3], 51900*time.Millisecond) },
		"a 503 that took effect":         func(e *evidence) { e.history[4].Outcome = unavailable },
		"a 503 that did not":             func(e *evidence) { e.history[3].Outcome = unavailable },
		"a read that overlaps a change":  func(e *evidence) { e.history[8].Status, e.history[8].Call = "paid", 60*time.Second },
		"a redeem repeated by reference": func(e *evidence) { e.history[7].Outcome, e.history[7].Token = ok, "till" },
	} {
		e := soundEvidence()
		vary(e)
		if found := e.check(); len(found) > 0 {
			t.Errorf("%s: %s", name, found)
		}
	}
}

func TestChecksCatchDoctoredHistories(t *testing.T) {
	for name, c := range map[string]struct {
		want   rule
		doctor func(*evidence)
	}{
		"a version repeats":          {brokenLog, func(e *evidence) { e.log[2].Version = 2 }},
		"time runs backward":         {brokenLog, func(e *evidence) { e.log[3].At = time.Unix(0, 0) }},
		"an unpaid order redeemed":   {brokenLog, func(e *evidence) { e.log[3].Order, e.log[3].User = "B", "bob" }},
		"a payment after pay_by":     {brokenLog, func(e *evidence) { e.log[1].PayBy = time.Unix(2, 0) }},
		"a sale in a pause":          {brokenLog, func(e *evidence) { e.log[0].Terms.Paused = true }},
		"more orders than stock":     {oversold, func(e *evidence) { e.log[0].Terms.Stock = 1 }},
		"a buyer holds two":          {pastLimit, func(e *evidence) { e.log[2].User = "ann" }},
		"a cancel keeps the unit":    {unitMissing, func(e *evidence) { e.log[4].Remaining = 0 }},
		"sold out with a unit left":  {unitMissing, func(e *evidence) { happensAt(e.history[3], 52100*time.Millisecond) }},
		"a command applied twice":    {twice, func(e *evidence) { e.log[2].Command = e.log[1].Command }},
		"a key gives two orders":     {twice, func(e *evidence) { e.log[2].User, e.log[2].Key = "ann", "k" }},
		"two redeems succeed":        {twice, func(e *evidence) { e.history[7].Outcome = ok }},
		"a winner is lost":           {notInLog, func(e *evidence) { e.history[3].Outcome, e.history[3].Order = ok, "C" }},
		"a winner gets another's id": {notInLog, func(e *evidence) { e.history[3].Outcome, e.history[3].Order = ok, "B" }},
		"a redeem is lost":           {notInLog, func(e *evidence) { e.log = e.log[:5] }},
		"a refusal names no order":   {notInLog, func(e *evidence) { e.history[1].Order = "C" }},
		"a read from the future":     {notInLog, func(e *evidence) { e.history[9].Seen.Version = 7 }},
		"a refused order is placed":  {unasked, func(e *evidence) { e.history[2].Outcome = "sold_out" }},
		"an order is denied":         {wrongAnswer, func(e *evidence) { e.history[8].Outcome = "order_not_found" }},
		"a voucher's read is old":    {wrongAnswer, func(e *evidence) { e.history[9].Seen = standing{Version: 3, Stock: 2} }},
		"a pause that never was":     {wrongAnswer, func(e *evidence) { e.history[3].Outcome = "paused" }},
		"a halt":                     {halted, func(e *evidence) { e.history[3].Outcome = "halted" }},
		"an order's read is old":     {notLinearizable, func(e *evidence) { e.history[8].Status = "paid" }},
		"a legal step is refused":    {notLinearizable, func(e *evidence) { e.history[7].Status, e.history[7].Call = "paid", 0 }},
		"the log reorders changes":   {notLinearizable, func(e *evidence) { happensAt(e.history[5], 35*time.Second) }},
		"Postgres lacks an order":    {postgresDiffers, func(e *evidence) { e.stored.orders = e.stored.orders[:1] }},
		"Postgres has one twice":     {postgresDiffers, func(e *evidence) { e.stored.orders = append(e.stored.orders, e.stored.orders[0]) }},
		"Postgres miscounts":         {postgresDiffers, func(e *evidence) { e.stored.vouchers["v"] = standing{Version: 6, Stock: 2} }},
	} {
		e := soundEvidence()
		c.doctor(e)
		if found := e.check(); !found.has(c.want) {
			t.Errorf("%s: want %q, got %s", name, c.want, found)
		}
	}
}

func (v violations) has(want rule) bool {
	return slices.ContainsFunc(v, func(one violation) bool { return one.rule == want })
}

func TestCheckerThatRunsOutOfTimeFails(t *testing.T) {
	// To rule out one wrong read, porcupine has to try every subset of the 64 beside it.
	e := soundEvidence()
	for range 64 {
		e.history = append(e.history, new(*e.history[8]))
	}
	e.history[8].Status = "paid"
	if _, found := audit(e.history, e.log, 20*time.Millisecond); !found.has(unchecked) {
		t.Error(found)
	}
}

func TestRunInWhichLittleHappenedFails(t *testing.T) {
	busy := slices.Repeat(append(soundEvidence().history, &operation{Action: refund, Outcome: ok}, &operation{Action: patch, Outcome: ok}), leastChanges)
	if found := shortfall(busy, leastFaults); len(found) > 0 {
		t.Error(found)
	}
	for name, found := range map[string]violations{
		"few faults":  shortfall(busy, leastFaults-1),
		"few changes": shortfall(busy[:len(busy)/leastChanges], leastFaults),
		"no refund":   shortfall(slices.DeleteFunc(slices.Clone(busy), func(o *operation) bool { return o.Action == refund }), leastFaults),
	} {
		if !found.has(tooLittle) {
			t.Errorf("a run with %s passes", name)
		}
	}
}
