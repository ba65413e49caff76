package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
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
			vouchers: map[string]voucherRow{"v": {ID: "v", standing: standing{Version: 6, Stock: 2, Remaining: 1}, Redeemed: 1}},
			orders: []orderRow{
				{Voucher: "v", ID: "A", Buyer: "ann", Status: "redeemed", ClosingReference: "till", UpdatedAt: second(5)},
				{Voucher: "v", ID: "B", Buyer: "bob", Status: "cancelled", UpdatedAt: second(4)},
			},
		},
	}
	e.log[0].Terms.Stock, e.log[0].Terms.Limit = 2, 1
	return e.numbered()
}

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// numbered gives each event and operation its voucher and its time.
func (e *evidence) numbered() *evidence {
	for i := range e.log {
		e.log[i].Voucher, e.log[i].Version, e.log[i].Command, e.log[i].At = "v", int64(i+1), fmt.Sprint(i), second(i)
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

// ofTheCrowd moves the evidence to the crowd's voucher, which porcupine does not check.
func (e *evidence) ofTheCrowd() *evidence {
	for _, o := range e.history {
		o.Voucher = rushed.id
	}
	for i := range e.log {
		e.log[i].Voucher = rushed.id
	}
	for i := range e.stored.orders {
		e.stored.orders[i].Voucher = rushed.id
	}
	for i := range e.stored.entries {
		e.stored.entries[i].Voucher = rushed.id
	}
	e.changeVoucherRow(func(row *voucherRow) { row.ID = rushed.id })
	return e
}

func (e *evidence) changeVoucherRow(change func(*voucherRow)) {
	row := e.stored.vouchers["v"]
	change(&row)
	e.stored.vouchers = map[string]voucherRow{row.ID: row}
}

// doctoring is a change to sound evidence, and the violation that it must lead to.
type doctoring struct {
	want   rule
	doctor func(*evidence)
}

func wantAccepted(t *testing.T, sound func() *evidence, variations map[string]func(*evidence)) {
	t.Helper()
	for name, vary := range variations {
		e := sound()
		vary(e)
		if found := e.check(); len(found) > 0 {
			t.Errorf("%s: %s", name, found)
		}
		if found := e.ofTheCrowd().check(); len(found) > 0 {
			t.Errorf("%s, in the crowd: %s", name, found)
		}
	}
}

func wantCaught(t *testing.T, sound func() *evidence, cases map[string]doctoring) {
	t.Helper()
	for name, c := range cases {
		e := sound()
		c.doctor(e)
		if found := e.check(); !found.has(c.want) {
			t.Errorf("%s: want %q, got %s", name, c.want, found)
		}
		if found := e.ofTheCrowd().check(); !found.has(c.want) {
			t.Errorf("%s, in the crowd: want %q, got %s", name, c.want, found)
		}
	}
}

func TestChecksAcceptSoundHistories(t *testing.T) {
	wantAccepted(t, soundEvidence, map[string]func(*evidence){
		"as it is":                       func(*evidence) {},
		"a refusal under a second old":   func(e *evidence) { happensAt(e.history[3], 51900*time.Millisecond) },
		"a 503 that took effect":         func(e *evidence) { e.history[4].Outcome = unavailable },
		"a 503 that did not":             func(e *evidence) { e.history[3].Outcome = unavailable },
		"a read that overlaps a change":  func(e *evidence) { e.history[8].Status, e.history[8].Call = "paid", 60*time.Second },
		"a redeem repeated by reference": func(e *evidence) { e.history[7].Outcome, e.history[7].Token = ok, "till" },
	})
}

func TestChecksCatchDoctoredHistories(t *testing.T) {
	wantCaught(t, soundEvidence, map[string]doctoring{
		"a version repeats":           {brokenLog, func(e *evidence) { e.log[2].Version = 2 }},
		"time runs backward":          {brokenLog, func(e *evidence) { e.log[3].At = time.Unix(0, 0) }},
		"an unpaid order redeemed":    {brokenLog, func(e *evidence) { e.log[3].Order, e.log[3].User = "B", "bob" }},
		"a payment after pay_by":      {brokenLog, func(e *evidence) { e.log[1].PayBy = time.Unix(2, 0) }},
		"a sale in a pause":           {brokenLog, func(e *evidence) { e.log[0].Terms.Paused = true }},
		"more orders than stock":      {oversold, func(e *evidence) { e.log[0].Terms.Stock = 1 }},
		"a buyer holds two":           {pastLimit, func(e *evidence) { e.log[2].User = "ann" }},
		"a cancel keeps the unit":     {unitMissing, func(e *evidence) { e.log[4].Remaining = 0 }},
		"sold out with a unit left":   {unitMissing, func(e *evidence) { happensAt(e.history[3], 52100*time.Millisecond) }},
		"a command applied twice":     {twice, func(e *evidence) { e.log[2].Command = e.log[1].Command }},
		"a key gives two orders":      {twice, func(e *evidence) { e.log[2].User, e.log[2].Key = "ann", "k" }},
		"two redeems succeed":         {twice, func(e *evidence) { e.history[7].Outcome = ok }},
		"a winner is lost":            {notInLog, func(e *evidence) { e.history[3].Outcome, e.history[3].Order = ok, "C" }},
		"a winner gets another's id":  {notInLog, func(e *evidence) { e.history[3].Outcome, e.history[3].Order = ok, "B" }},
		"a redeem is lost":            {notInLog, func(e *evidence) { e.log = e.log[:5] }},
		"a refusal names no order":    {notInLog, func(e *evidence) { e.history[1].Order = "C" }},
		"a read from the future":      {notInLog, func(e *evidence) { e.history[9].Seen.Version = 7 }},
		"a refused order is placed":   {unasked, func(e *evidence) { e.history[2].Outcome = "sold_out" }},
		"an order is denied":          {wrongAnswer, func(e *evidence) { e.history[8].Outcome = "order_not_found" }},
		"a voucher's read is old":     {wrongAnswer, func(e *evidence) { e.history[9].Seen = standing{Version: 3, Stock: 2} }},
		"a pause that never was":      {wrongAnswer, func(e *evidence) { e.history[3].Outcome = "paused" }},
		"a halt":                      {halted, func(e *evidence) { e.history[3].Outcome = "halted" }},
		"an order's read is old":      {notLinearizable, func(e *evidence) { e.history[8].Status = "paid" }},
		"a legal step is refused":     {notLinearizable, func(e *evidence) { e.history[7].Status, e.history[7].Call = "paid", 0 }},
		"the log reorders changes":    {notLinearizable, func(e *evidence) { happensAt(e.history[5], 35*time.Second) }},
		"two reads go back in time":   {notLinearizable, readsGoBackInTime},
		"a pay and a cancel both win": {brokenLog, func(e *evidence) { e.log[4].Order, e.log[4].User = "A", "ann" }},
		"a race's loser is told ok":   {notInLog, func(e *evidence) { e.history[5].Order = "A" }},
		"Postgres lacks an order":     {postgresDiffers, func(e *evidence) { e.stored.orders = e.stored.orders[:1] }},
		"Postgres has one twice":      {postgresDiffers, func(e *evidence) { e.stored.orders = append(e.stored.orders, e.stored.orders[0]) }},
		"Postgres miscounts":          {postgresDiffers, func(e *evidence) { e.changeVoucherRow(func(row *voucherRow) { row.Remaining = 0 }) }},
	})
}

// readsGoBackInTime has two reads during a slow redeem. Each is true alone, but the later one
// reports the earlier status.
func readsGoBackInTime(e *evidence) {
	e.history[6].Return = 100 * time.Second
	e.history[7].Action, e.history[7].Outcome = readOrder, ok
	e.history[8].Status = "paid"
}

func TestPatchMayShowALaterOneOnlyIfItHasTakenEffect(t *testing.T) {
	overtaken := func() *evidence {
		e := soundEvidence()
		for _, stock := range []int64{3, 4} {
			token := fmt.Sprint("to ", stock)
			e.log = append(e.log, event{Type: "VoucherChanged", Remaining: stock - 1, Reason: token, Terms: terms{Stock: stock, Limit: 1}})
			e.history = append(e.history, &operation{Action: patch, Token: token, Stock: stock, Outcome: noAnswer})
		}
		seen := standing{Version: 8, Stock: 4, Remaining: 3}
		e.history[10].Outcome, e.history[10].Seen = ok, seen
		e.changeVoucherRow(func(row *voucherRow) { row.standing = seen })
		happensAt(e.numbered().history[11], 95*time.Second)
		return e
	}
	wantAccepted(t, overtaken, map[string]func(*evidence){"as it is": func(*evidence) {}})
	wantCaught(t, overtaken, map[string]doctoring{"the patch is lost": {notLinearizable, func(e *evidence) {
		e.log = slices.Delete(e.log, 6, 7)
		e.log[6].Version, e.history[10].Seen.Version = 7, 7
	}}})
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
	oneOfEach := slices.Concat(soundEvidence().history, []*operation{{Action: refund, Outcome: ok}, {Action: patch, Outcome: ok}})
	aboutCodes := []*operation{
		{Action: order, Voucher: free.id, Outcome: ok},
		{Action: redeem, Till: "x", Outcome: ok},
		{Action: redeem, Till: "x", CodeAlone: true, Outcome: ok},
		{Action: redeem, Till: "x", Outcome: "wrong_status", Status: "lapsed"},
		{Action: redeem, Till: "x", Repeats: true, Outcome: ok},
		{Action: redeem, Till: "x", Repeats: true, Outcome: "redemption_undone"},
		{Action: undo, Till: "x", Outcome: ok},
		{Action: undo, Till: "x", Repeats: true, Outcome: ok},
	}
	busy := slices.Repeat(slices.Concat(oneOfEach, aboutCodes), leastChanges)
	without := func(unwanted *operation) []*operation {
		return slices.DeleteFunc(slices.Clone(busy), func(o *operation) bool { return o == unwanted })
	}
	for _, o := range aboutCodes {
		if !shortfall(without(o), leastFaults).has(tooLittle) {
			t.Errorf("a run without %s passes", o)
		}
	}
	if found := shortfall(busy, leastFaults); len(found) > 0 {
		t.Error(found)
	}
	var crowdOnly []*operation
	for _, o := range busy {
		crowdOnly = append(crowdOnly, &operation{Action: o.Action, Voucher: rushed.id, Outcome: o.Outcome})
	}
	for name, found := range map[string]violations{
		"idle shoppers":       shortfall(crowdOnly, leastFaults),
		"only the tills busy": shortfall(slices.Concat(oneOfEach, aboutCodes, slices.Repeat(aboutCodes[1:], leastChanges)), leastFaults),
		"few faults":          shortfall(busy, leastFaults-1),
		"few changes":         shortfall(busy[:len(busy)/leastChanges], leastFaults),
		"no refund":           shortfall(slices.DeleteFunc(slices.Clone(busy), func(o *operation) bool { return o.Action == refund }), leastFaults),
	} {
		if !found.has(tooLittle) {
			t.Errorf("a run with %s passes", name)
		}
	}
}

func TestRunThatMissedTheRushOrARaceFails(t *testing.T) {
	all := []counter{decidedAhead, aimedFaults}
	for _, kind := range raceKinds {
		all = append(all, kind.counter())
	}
	for _, missing := range all {
		var counted tally
		for _, c := range all {
			if c != missing {
				counted.add(c, 1)
			}
		}
		if !counted.shortfall().has(tooLittle) {
			t.Errorf("a run without %s passes", missing)
		}
		counted.add(missing, 1)
		if found := counted.shortfall(); len(found) > 0 {
			t.Error(found)
		}
	}
}

func TestOnlyOverlappingDecidedStepsCountAsARace(t *testing.T) {
	winner := operation{Call: 1, Return: 4, Outcome: ok}
	loser := operation{Call: 2, Return: 5, Outcome: "wrong_status"}
	if !wasRace(winner, loser) || !wasRace(loser, winner) {
		t.Error("a race does not count")
	}
	for name, pair := range map[string][2]operation{
		"one after the other": {winner, {Call: 5, Return: 6, Outcome: "wrong_status"}},
		"one without answer":  {winner, {Call: 2, Return: 5, Outcome: noAnswer}},
		"both refused":        {loser, loser},
	} {
		if wasRace(pair[0], pair[1]) {
			t.Errorf("%s counts as a race", name)
		}
	}
}

func TestOneOldReadIsFoundAmongHundredsAtOnce(t *testing.T) {
	e := soundEvidence()
	for range 500 {
		e.history = append(e.history, new(*e.history[8]))
	}
	if found := e.ofTheCrowd().check(); len(found) > 0 {
		t.Fatal(found)
	}
	e.history[8].Status = "paid"
	if found := e.check(); !found.has(notLinearizable) {
		t.Error(found)
	}
}

// The crowd has only checkLinearizable, so that has to find all that porcupine would.
func TestLinearizabilityChecksAgree(t *testing.T) {
	t.Run("on steps and a patch", func(t *testing.T) { wantSameVerdicts(t, randomlyTimedEvidence) })
	t.Run("on undos", func(t *testing.T) { wantSameVerdicts(t, randomlyTimedUndos) })
}

func wantSameVerdicts(t *testing.T, roll func(*rand.Rand) *evidence) {
	const histories = 5000
	dice := rand.New(rand.NewPCG(1, 0))
	illegal := 0
	for range histories {
		e := roll(dice)
		var wrong, direct, searched violations
		s := foldSale("v", e.log, &wrong)
		spans := attribute(s, e.history, &wrong)
		if len(wrong) > 0 {
			t.Fatal(wrong)
		}
		checkLinearizable(s, e.history, spans, &direct)
		checkWithPorcupine(s, e.history, spans, checkerPatience, &searched)
		if direct.has(notLinearizable) != searched.has(notLinearizable) {
			t.Fatalf("the direct check has %s\nporcupine has %s\nin %v", direct, searched, e.history)
		}
		if direct.has(notLinearizable) {
			illegal++
		}
	}
	if illegal < histories/10 || illegal > histories*9/10 {
		t.Errorf("%d of %d histories were illegal, which leaves one verdict all but untested", illegal, histories)
	}
}

// randomlyTimedEvidence adds a patch and reads of any status.
func randomlyTimedEvidence(dice *rand.Rand) *evidence {
	e := soundEvidence()
	changed := event{Type: "VoucherChanged", Voucher: "v", Version: 7, Remaining: 2, Command: "change", At: time.Unix(7, 0)}
	changed.Terms.Stock, changed.Terms.Limit = 3, 1
	e.log = append(e.log, changed)
	e.history[9] = &operation{Action: patch, Stock: 3, Outcome: ok, Seen: standing{Version: 7, Stock: 3, Remaining: 2}}
	for range 2 {
		read := &operation{Action: readOrder, Order: "A", Outcome: ok, Status: pick(dice, []string{"unpaid", "paid", "redeemed"})}
		e.history = slices.Insert(e.history, dice.IntN(len(e.history)), read)
	}
	return e.timedAtRandom(dice, 12)
}

// timedAtRandom lets the calls overlap. Times are whole numbers, so that some coincide.
func (e *evidence) timedAtRandom(dice *rand.Rand, longestCall int) *evidence {
	for i, o := range e.history {
		o.Call = time.Duration(2*i + dice.IntN(6))
		o.Return = o.Call + time.Duration(dice.IntN(longestCall))
	}
	slices.SortFunc(e.history, func(a, b *operation) int { return cmp.Compare(a.Call, b.Call) })
	return e
}
