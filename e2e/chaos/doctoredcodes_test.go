package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// tillEvidence is a free sale of two units, each valid for five seconds. A is redeemed, undone and
// redeemed again, and B lapses. Event i has second i, and operation i lasts from second 10i to 10i+1.
func tillEvidence() *evidence {
	offer := terms{Stock: 2, Limit: 1, Shop: "cafe", Amount: 450, Currency: "EUR", Codes: "generated", Payment: "none", ValidFor: duration(5 * time.Second)}
	e := &evidence{
		history: []*operation{
			0:  {Action: order, User: "bob", Order: "B", Outcome: ok, Status: "paid", Code: "BBBB"},
			1:  {Action: order, User: "ann", Order: "A", Outcome: ok, Status: "paid", Code: "AAAA"},
			2:  {Action: redeem, Till: "x", Token: "r1", Order: "A", Code: "AAAA", Outcome: ok, Status: "redeemed", ClosingReference: "r1"},
			3:  {Action: redeem, Till: "y", Token: "r1", Order: "A", Code: "AAAA", Outcome: "wrong_status", Status: "redeemed"},
			4:  {Action: undo, Till: "x", Token: "r1", Order: "A", Outcome: ok, Status: "paid"},
			5:  {Action: redeem, Till: "x", Token: "r1", Order: "A", Code: "AAAA", Outcome: "redemption_undone"},
			6:  {Action: redeem, Till: "y", Token: "r2", Order: "A", Code: "AAAA", Outcome: ok, Status: "redeemed", ClosingReference: "r2"},
			7:  {Action: undo, Till: "x", Token: "r1", Order: "A", Outcome: ok, Status: "redeemed", ClosingReference: "r2"},
			8:  {Action: redeem, Till: "x", Token: "r3", Order: "B", Code: "BBBB", Outcome: "wrong_status", Status: "lapsed"},
			9:  {Action: undo, Till: "x", Token: "r3", Order: "B", Outcome: "forbidden"},
			10: {Action: redeem, Till: "x", Token: "r4", Code: "CCCC", Outcome: "code_not_found"},
		},
		log: []event{
			0: {Type: "VoucherCreated", Remaining: 2, Terms: offer},
			1: {Type: "VoucherOrdered", Remaining: 1, Order: "B", User: "bob"},
			2: {Type: "OrderPaid", Remaining: 1, Order: "B", User: "bob", Code: "BBBB"},
			3: {Type: "VoucherOrdered", Order: "A", User: "ann"},
			4: {Type: "OrderPaid", Order: "A", User: "ann", Code: "AAAA"},
			5: {Type: "OrderRedeemed", Order: "A", User: "ann", Reference: "r1", Actor: "till:x"},
			6: {Type: "OrderUnredeemed", Order: "A", User: "ann", Reference: "r1", Actor: "till:x"},
			7: {Type: "OrderRedeemed", Order: "A", User: "ann", Reference: "r2", Actor: "till:y"},
			8: {Type: "OrderLapsed", Order: "B", User: "bob", UseBy: second(7)},
		},
		stored: tables{
			vouchers: map[string]voucherRow{"v": {
				ID: "v", standing: standing{Version: 9, Stock: 2}, Codes: "generated", Payment: "none", ValidFor: offer.ValidFor, Redeemed: 1, Lapsed: 1,
			}},
			orders: []orderRow{{
				Voucher: "v", ID: "A", Buyer: "ann", Status: "redeemed", Shop: "cafe", Amount: 450, Currency: "EUR", Code: "AAAA",
				ClosingReference: "r2", RedeemedBy: "till:y", ValidUntil: second(9), UpdatedAt: second(7),
			}, {
				Voucher: "v", ID: "B", Buyer: "bob", Status: "lapsed", Shop: "cafe", Amount: 450, Currency: "EUR", Code: "BBBB",
				ValidUntil: second(7), LapsedAt: second(8), UpdatedAt: second(8),
			}},
		},
	}
	e.stored.orders[0].Undos.add(undone{Reference: "r1", RedeemedBy: "till:x", RedeemedAt: second(5), At: second(6)})
	e.numbered()
	e.log[2].Command, e.log[4].Command = e.log[1].Command, e.log[3].Command
	return e
}

func TestChecksAcceptSoundHistoriesOfTills(t *testing.T) {
	wantAccepted(t, tillEvidence, map[string]func(*evidence){
		"as it is":                     func(*evidence) {},
		"a till's retry":               func(e *evidence) { e.history[3].Till, e.history[3].Outcome = "x", ok },
		"a refusal after the second":   func(e *evidence) { e.history[3].Token = "r5"; happensAt(e.history[3], 65*time.Second) },
		"an undo that got no answer":   func(e *evidence) { e.history[4].Outcome = noAnswer },
		"undone before its own answer": func(e *evidence) { e.history[2].Outcome, e.history[2].Return = "redemption_undone", 45*time.Second },
	})
}

func TestChecksCatchDoctoredHistoriesOfTills(t *testing.T) {
	wantCaught(t, tillEvidence, map[string]doctoring{
		"two redemptions without an undo":     {twice, func(e *evidence) { e.log = slices.Delete(e.log, 6, 7) }},
		"two tills are told of one success":   {twice, func(e *evidence) { e.history[3].Outcome = ok }},
		"a late retry spends the code again":  {twice, func(e *evidence) { e.log[7].Reference = "r1" }},
		"a late retry is told ok":             {notLinearizable, func(e *evidence) { e.history[5].Outcome, e.history[5].Status = ok, "redeemed" }},
		"the second comes before the undo":    {notLinearizable, func(e *evidence) { happensAt(e.history[6], 35*time.Second) }},
		"a till's retry is refused":           {notLinearizable, func(e *evidence) { e.history[3].Till = "x" }},
		"spent, between undo and redemption":  {notLinearizable, func(e *evidence) { e.history[3].Token = "r5"; happensAt(e.history[3], 45*time.Second) }},
		"an answer has the undone redemption": {notLinearizable, func(e *evidence) { e.history[7].ClosingReference = "r1" }},
		"undone before the undo":              {notLinearizable, func(e *evidence) { happensAt(e.history[5], 35*time.Second) }},
		"a till may not repeat its undo":      {notLinearizable, func(e *evidence) { e.history[7].Outcome = "forbidden" }},
		"too many undos, with none":           {notLinearizable, func(e *evidence) { e.history[3].Action, e.history[3].Outcome = undo, "too_many_undos" }},
		"an undo of another reference":        {brokenLog, func(e *evidence) { e.log[6].Reference = "r0" }},
		"an undo by another till":             {brokenLog, func(e *evidence) { e.log[6].Actor = "till:y" }},
		"an undo is lost":                     {notInLog, func(e *evidence) { e.log = e.log[:6] }},
		"a refused redemption takes effect":   {unasked, func(e *evidence) { e.history[6].Outcome = "wrong_status" }},

		"two orders have one code":       {wrongCode, func(e *evidence) { e.log[2].Code, e.history[0].Code, e.history[8].Code = "AAAA", "AAAA", "AAAA" }},
		"a payment has no code":          {wrongCode, func(e *evidence) { e.log[2].Code, e.history[0].Code, e.history[8].Code = "", "", "" }},
		"an undo gives a new code":       {wrongCode, func(e *evidence) { e.log[6].Code = "DDDD" }},
		"a buyer is told another code":   {wrongCode, func(e *evidence) { e.history[1].Code = "DDDD" }},
		"a buyer is told no code":        {wrongCode, func(e *evidence) { e.history[1].Code = "" }},
		"a code spends another's order":  {wrongCode, func(e *evidence) { e.history[6].Code = "BBBB" }},
		"an acknowledged code is denied": {codeDenied, func(e *evidence) { e.history[3].Outcome = "code_not_found" }},

		"a lapse before use_by":       {outOfTime, func(e *evidence) { e.log[0].Terms.ValidFor, e.log[8].UseBy = duration(7*time.Second), second(9) }},
		"a lapse with another use_by": {outOfTime, func(e *evidence) { e.log[8].UseBy = second(6) }},
		"a lapse without validity":    {outOfTime, func(e *evidence) { e.log[0].Terms.ValidFor, e.log[8].UseBy = 0, time.Time{} }},
		"a redemption at use_by":      {outOfTime, func(e *evidence) { e.log[7].At, e.log[8].At = second(9), second(9) }},

		"a free order stays unpaid":    {leftOpen, func(e *evidence) { e.log = e.log[:4] }},
		"a free order is paid later":   {leftOpen, func(e *evidence) { e.log[4].Command = "later" }},
		"a free order is shown unpaid": {wrongAnswer, func(e *evidence) { e.history[1].Status = "unpaid" }},
	})
}

func TestEachColumnOfPostgresIsCompared(t *testing.T) {
	cases := map[string]doctoring{}
	for column, change := range map[string]func(*orderRow){
		"shop_id":           func(row *orderRow) { row.Shop = "" },
		"amount":            func(row *orderRow) { row.Amount = 0 },
		"currency":          func(row *orderRow) { row.Currency = "" },
		"code":              func(row *orderRow) { row.Code = "DDDD" },
		"closing_reference": func(row *orderRow) { row.ClosingReference = "r1" },
		"redeemed_by":       func(row *orderRow) { row.RedeemedBy = "till:x" },
		"undos":             func(row *orderRow) { row.Undos = "" },
		"valid_until":       func(row *orderRow) { row.ValidUntil = second(8) },
		"lapsed_at":         func(row *orderRow) { row.LapsedAt = second(8) },
		"updated_at":        func(row *orderRow) { row.UpdatedAt = second(5) },
	} {
		cases[column] = doctoring{postgresDiffers, func(e *evidence) { change(&e.stored.orders[0]) }}
	}
	for column, change := range map[string]func(*voucherRow){
		"codes":     func(row *voucherRow) { row.Codes = "" },
		"payment":   func(row *voucherRow) { row.Payment = "" },
		"valid_for": func(row *voucherRow) { row.ValidFor = 0 },
		"lapsed":    func(row *voucherRow) { row.Lapsed = 0 },
	} {
		cases[column] = doctoring{postgresDiffers, func(e *evidence) { e.changeVoucherRow(change) }}
	}
	wantCaught(t, tillEvidence, cases)
}

func TestSaleIsAtRestOnlyWithNothingLeftToDo(t *testing.T) {
	atRest := func(log []event) (found violations) {
		checkAtRest(foldSale("v", log, new(violations)), &found)
		return found
	}
	if found := atRest(tillEvidence().log); len(found) > 0 {
		t.Error(found)
	}
	if !atRest(tillEvidence().log[:8]).has(leftOpen) {
		t.Error("an order that should lapse is left paid")
	}
	unpaid := soundEvidence().log[:3]
	unpaid[2].PayBy = second(3)
	if !atRest(unpaid).has(leftOpen) {
		t.Error("an order that should expire is left unpaid")
	}
	if !atRest(soundEvidence().log).has(unitMissing) {
		t.Error("a unit is left unsold")
	}
}

func TestRecoveryMustRestateCodesUndosAndLapses(t *testing.T) {
	recovered := func(doctor func(a, b *restatement)) (found violations) {
		e := tillEvidence()
		a := restatement{
			Status: "redeemed", CreatedAt: second(3), PaidAt: second(4), ClosedAt: second(7), ClosingReference: "r2",
			Code: "AAAA", RedeemedBy: "till:y", Undos: e.stored.orders[0].Undos,
		}
		b := restatement{Status: "lapsed", CreatedAt: second(1), PaidAt: second(2), ClosedAt: second(8), Code: "BBBB", LapsedAt: second(8), UseBy: second(7)}
		doctor(&a, &b)
		checkRecovery(e.log, e.log[:3], []event{
			{Type: "VoucherRepaired", Version: 10},
			{Type: "OrderRestated", Order: "A", User: "ann", Restatement: a},
			{Type: "OrderRestated", Order: "B", User: "bob", Restatement: b},
		}, &found)
		return found
	}
	if found := recovered(func(_, _ *restatement) {}); len(found) > 0 {
		t.Error(found)
	}
	for name, doctor := range map[string]func(a, b *restatement){
		"another code":   func(a, _ *restatement) { a.Code = "DDDD" },
		"no undo":        func(a, _ *restatement) { a.Undos = "" },
		"no till":        func(a, _ *restatement) { a.RedeemedBy = "" },
		"no lapsed_at":   func(_, b *restatement) { b.LapsedAt = time.Time{} },
		"another use_by": func(_, b *restatement) { b.UseBy = second(8) },
	} {
		if !recovered(doctor).has(notInLog) {
			t.Errorf("a recovery with %s passes", name)
		}
	}
}

// randomlyTimedUndos has an order that goes back and forth, and reads that fit several of its turns.
func randomlyTimedUndos(dice *rand.Rand) *evidence {
	e := &evidence{log: soundEvidence().log[:2], history: soundEvidence().history[:1]}
	take := func(eventType, token string) {
		m := moves[eventType]
		e.log = append(e.log, event{Type: eventType, Remaining: 1, Order: "A", User: "ann", Reference: token})
		e.history = append(e.history, &operation{Action: m.action, Order: "A", Token: token, Outcome: pick(dice, []string{ok, ok, noAnswer}), Status: m.to})
	}
	take("OrderPaid", "")
	for turn := range 3 {
		take("OrderRedeemed", fmt.Sprint("r", turn))
		take("OrderUnredeemed", fmt.Sprint("r", turn))
	}
	for range 5 {
		read := &operation{Action: readOrder, Order: "A", Outcome: ok, Status: pick(dice, []string{"paid", "redeemed"})}
		e.history = slices.Insert(e.history, 3+dice.IntN(len(e.history)-3), read)
	}
	return e.numbered().timedAtRandom(dice, 4)
}
