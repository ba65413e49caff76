package chaos

import (
	"slices"
	"testing"
	"time"

	"voucherd/internal/testkit/drand"
)

// Worked out apart from the model: the digest of t1, t2 and t3, and the randomness of the signature, which ranks them t3, t1, t2.
const (
	soundDigest     = "a1535892f2eebf8ef8cf9d35c1d1f0c8617239284440f44438d2f22152b87a8b"
	soundSignature  = "04"
	soundRandomness = "e52d9c508c502347344d8c07ad91cbd6068afc75ff6292f062a09ca381c89e71"
)

// soundDraw has one unit and three tickets. Bob leaves and returns, and dan comes late. Cyd wins and
// cancels, and the unit goes on to ann. Event i is at second i, and round n at second 3n-3.
func soundDraw() *evidence {
	closing, holding := draw{Entries: 3, Digest: soundDigest}, draw{Randomness: soundRandomness, Round: 6, Signature: soundSignature}
	whole := holding
	whole.ClosedAt, whole.Entries, whole.Digest = second(7), 3, soundDigest
	e := &evidence{
		history: []*operation{
			0:  {Action: readEntry, User: "ann", Outcome: "entry_not_found"},
			1:  {Action: enter, User: "ann", Outcome: ok, IsNew: true, Ticket: "t1", EntryStatus: "waiting"},
			2:  {Action: enter, User: "bob", Outcome: noAnswer},
			3:  {Action: leave, User: "bob", Outcome: ok, Ticket: "t2", EntryStatus: "left"},
			4:  {Action: enter, User: "bob", Outcome: ok, IsNew: true, Ticket: "t2", EntryStatus: "waiting"},
			5:  {Action: enter, User: "cyd", Outcome: ok, IsNew: true, Ticket: "t3", EntryStatus: "waiting"},
			6:  {Action: order, User: "eve", Outcome: "draw_only"},
			7:  {Action: enter, User: "dan", Outcome: ok, IsNew: true, Ticket: "t4", EntryStatus: "waiting"},
			8:  {Action: readEntry, User: "cyd", Outcome: ok, Ticket: "t3", EntryStatus: "won", Order: "C"},
			9:  {Action: cancel, Order: "C", Outcome: ok, Status: "cancelled"},
			10: {Action: order, User: "eve", Outcome: "sold_out"},
			11: {Action: enter, User: "cyd", Outcome: "offer_passed"},
			12: {Action: leave, User: "ann", Outcome: "wrong_status", Order: "A"},
			13: {Action: readEntry, User: "dan", Outcome: ok, Ticket: "t4", EntryStatus: "waiting", Position: 2},
			14: {Action: readDraw, Outcome: ok, Draw: drawView{draw: whole, Status: "drawn", Source: "drand", Chain: "c", DrawAt: second(6)}},
			15: {Action: readTickets, Outcome: ok, Draw: drawView{draw: closing}},
		},
		log: []event{
			0:  {Type: "VoucherCreated", Remaining: 1, Terms: terms{Stock: 1, Limit: 1, Waitlist: true, DrawAt: second(6), Beacon: chain{Chain: "c", Period: 3}}},
			1:  {Type: "EntryMade", Remaining: 1, User: "ann", Ticket: "t1", InDraw: true},
			2:  {Type: "EntryMade", Remaining: 1, User: "bob", Ticket: "t2", InDraw: true},
			3:  {Type: "EntryLeft", Remaining: 1, User: "bob", Ticket: "t2"},
			4:  {Type: "EntryMade", Remaining: 1, User: "bob", Ticket: "t2", InDraw: true},
			5:  {Type: "EntryMade", Remaining: 1, User: "cyd", Ticket: "t3", InDraw: true},
			6:  {Type: "EntryMade", Remaining: 1, User: "dan", Ticket: "t4"},
			7:  {Type: "DrawClosed", Remaining: 1, Draw: closing},
			8:  {Type: "DrawHeld", Remaining: 1, Draw: holding},
			9:  {Type: "VoucherOrdered", User: "cyd", Ticket: "t3", Order: "C"},
			10: {Type: "OrderCancelled", Remaining: 1, User: "cyd", Order: "C"},
			11: {Type: "VoucherOrdered", User: "ann", Ticket: "t1", Order: "A"},
		},
		stored: tables{
			vouchers: map[string]voucherRow{"v": {ID: "v", standing: standing{Version: 12, Stock: 1, Waiting: 2}, draw: whole}},
			orders: []orderRow{
				{Voucher: "v", ID: "C", Buyer: "cyd", Status: "cancelled", UpdatedAt: second(10)},
				{Voucher: "v", ID: "A", Buyer: "ann", Status: "unpaid", UpdatedAt: second(11)},
			},
			entries: []entryRow{
				{"v", entry{Ticket: "t1", User: "ann", Status: "won", Order: "A", InDraw: true}},
				{"v", entry{Ticket: "t2", User: "bob", Status: "waiting", InDraw: true}},
				{"v", entry{Ticket: "t3", User: "cyd", Status: "won", Order: "C", InDraw: true}},
				{"v", entry{Ticket: "t4", User: "dan", Status: "waiting"}},
			},
		},
	}
	return e.numbered()
}

// endWith replaces the log from an event on.
func (e *evidence) endWith(from int, events ...event) {
	e.log = append(e.log[:from], events...)
	e.numbered()
}

func TestChecksAcceptSoundDraws(t *testing.T) {
	wantAccepted(t, soundDraw, map[string]func(*evidence){
		"as it is": func(*evidence) {},
		"a 503 that has entered": func(e *evidence) {
			*e.history[7] = operation{Action: enter, Voucher: "v", User: "dan", Outcome: unavailable}
		},
		"a retry finds its entry":    func(e *evidence) { e.history[5].IsNew = false },
		"a place is not written yet": func(e *evidence) { e.history[13].User, e.history[13].Ticket, e.history[13].Position = "bob", "t2", 0 },
	})
}

func TestChecksCatchDoctoredLists(t *testing.T) {
	serve := func(user, ticket string) event {
		return event{Type: "VoucherOrdered", User: user, Ticket: ticket, Order: "X"}
	}
	evePassesDan := []event{
		{Type: "EntryLeft", Remaining: 1, User: "ann", Ticket: "t1", InDraw: true},
		{Type: "EntryLeft", Remaining: 1, User: "bob", Ticket: "t2", InDraw: true},
		{Type: "EntryMade", Remaining: 1, User: "eve", Ticket: "t5"},
		serve("eve", "t5"),
	}
	wantCaught(t, soundDraw, map[string]doctoring{
		"an entry is lost": {notInLog, func(e *evidence) { e.endWith(6, e.log[7:]...) }},
		"a return is lost": {notInLog, func(e *evidence) {
			e.endWith(2, e.log[4:]...)
			e.history[2].Outcome, e.history[2].IsNew, e.history[2].Ticket = ok, true, "t2"
		}},
		"a buyer gets another's ticket": {notInLog, func(e *evidence) { e.history[13].Ticket = "t2" }},
		"an entry is doubled":           {twice, func(e *evidence) { e.log[6].User = "ann" }},
		"a refused entry is made":       {unasked, func(e *evidence) { e.history[2].Outcome = "paused" }},
		"a buyer is made to leave":      {unasked, func(e *evidence) { e.history[3].Action = readEntry }},
		"an entry in a pause":           {brokenLog, func(e *evidence) { e.log[0].Terms.Paused = true; e.endWith(2) }},
		"a stranger's ticket leaves":    {brokenLog, func(e *evidence) { e.log[3].Ticket = "t1" }},
		"a winner enters at the limit":  {pastLimit, func(e *evidence) { e.endWith(12, event{Type: "EntryMade", User: "ann", Ticket: "t5"}) }},
		"a return has a new ticket":     {wrongTicket, func(e *evidence) { e.log[4].Ticket = "t5" }},
		"two buyers share a ticket":     {wrongTicket, func(e *evidence) { e.log[6].Ticket = "t1" }},
		"an entry is denied":            {notLinearizable, func(e *evidence) { happensAt(e.history[0], 15*time.Second) }},
		"a winner is told to wait":      {notLinearizable, func(e *evidence) { e.history[13].User, e.history[13].Ticket = "ann", "t1" }},
		"a leave has no effect":         {notLinearizable, func(e *evidence) { e.history[13].Action = leave }},
		"a new entry's place is wrong":  {wrongPosition, func(e *evidence) { e.history[7].Position = 1 }},
		"a late entry's early position": {wrongPosition, func(e *evidence) { e.history[7].Position = 4 }},
		"an open offer enters again": {offeredAgain, func(e *evidence) {
			e.log[0].Terms.Limit = 2
			e.endWith(12, event{Type: "EntryMade", User: "ann", Ticket: "t5"})
		}},
		"a position before the draw":   {wrongPosition, func(e *evidence) { e.history[1].Position = 1 }},
		"a late entry has no position": {wrongPosition, func(e *evidence) { e.history[13].Position = 0 }},
		"the first to come wins":       {passedOver, func(e *evidence) { e.endWith(9, serve("ann", "t1")) }},
		"a late entry beats the draw":  {passedOver, func(e *evidence) { e.endWith(11, serve("dan", "t4")) }},
		"a later entry goes first":     {passedOver, func(e *evidence) { e.endWith(11, evePassesDan...) }},
		"an offer before the draw":     {passedOver, func(e *evidence) { e.endWith(2, serve("ann", "t1")) }},
		"an order before the draw":     {passedOver, func(e *evidence) { e.endWith(1, serve("eve", "")) }},
		"an order while buyers wait":   {passedOver, func(e *evidence) { e.endWith(11, serve("eve", "")) }},
		"the first is dropped":         {passedOver, func(e *evidence) { e.endWith(11, event{Type: "EntryLost", User: "ann", Ticket: "t1"}) }},
		"a ticket wins twice":          {offeredAgain, func(e *evidence) { e.endWith(11, serve("cyd", "t3")) }},
		"a passed offer enters again":  {offeredAgain, func(e *evidence) { e.endWith(12, event{Type: "EntryMade", User: "cyd", Ticket: "t5"}) }},
		"an offer that was not passed": {notLinearizable, func(e *evidence) { e.history[11].User = "bob" }},
		"draw_only after the draw":     {wrongAnswer, func(e *evidence) { e.history[10].Outcome = "draw_only" }},
		"Postgres lacks an entry":      {postgresDiffers, func(e *evidence) { e.stored.entries = e.stored.entries[1:] }},
		"Postgres has an old status":   {postgresDiffers, func(e *evidence) { e.stored.entries[0].Status = "waiting" }},
		"Postgres miscounts the list":  {postgresDiffers, func(e *evidence) { e.changeVoucherRow(func(row *voucherRow) { row.Waiting = 3 }) }},
	})
}

func TestChecksCatchDoctoredDraws(t *testing.T) {
	changeTerms := func(e *evidence, change func(*terms)) {
		changed := event{Type: "VoucherChanged", Terms: e.log[0].Terms}
		change(&changed.Terms)
		e.endWith(12, changed)
	}
	wantCaught(t, soundDraw, map[string]doctoring{
		"a second closing":              {drawnTwice, func(e *evidence) { e.endWith(8, e.log[7]) }},
		"a second draw":                 {drawnTwice, func(e *evidence) { e.endWith(12, e.log[8]) }},
		"a draw without a closing":      {wrongDraw, func(e *evidence) { e.history = nil; e.endWith(7, e.log[8]) }},
		"a closing before draw_at":      {wrongDraw, func(e *evidence) { e.history, e.log[0].Terms.DrawAt = nil, second(7); e.endWith(6, e.log[7]) }},
		"the digest lacks a ticket":     {wrongDraw, func(e *evidence) { e.history, e.log[7].Draw.Digest = nil, digestOf([]string{"t1", "t3"}) }},
		"the closing miscounts":         {wrongDraw, func(e *evidence) { e.history, e.log[7].Draw.Entries = nil, 4 }},
		"a late ticket is in the draw":  {wrongDraw, func(e *evidence) { e.history, e.log[6].InDraw = nil, true; e.endWith(7) }},
		"an early ticket is left out":   {wrongDraw, func(e *evidence) { e.history, e.log[5].InDraw = nil, false; e.endWith(7) }},
		"a ticket leaves a closed draw": {wrongDraw, func(e *evidence) { e.endWith(12, event{Type: "EntryLeft", User: "bob", Ticket: "t2"}) }},
		"an early round":                {wrongDraw, func(e *evidence) { e.log[8].Draw.Round = 5 }},
		"a later round":                 {wrongDraw, func(e *evidence) { e.log[8].Draw.Round = 7 }},
		"randomness of its own":         {wrongDraw, func(e *evidence) { e.log[8].Draw.Signature = "ff" }},
		"draw_at moves after the draw":  {wrongDraw, func(e *evidence) { changeTerms(e, func(t *terms) { t.DrawAt = second(99) }) }},
		"the source changes":            {wrongDraw, func(e *evidence) { changeTerms(e, func(t *terms) { t.Beacon = chain{} }) }},
		"other tickets are listed":      {wrongDraw, func(e *evidence) { e.history[15].Draw.Digest = digestOf([]string{"t1", "t2", "t4"}) }},
		"a reply has other randomness":  {wrongAnswer, func(e *evidence) { e.history[14].Draw.Randomness = soundDigest }},
		"a reply has another closing":   {wrongAnswer, func(e *evidence) { e.history[14].Draw.ClosedAt = second(8) }},
		"a held draw is shown open":     {wrongAnswer, func(e *evidence) { e.history[14].Draw.Status, e.history[14].Draw.draw = "open", draw{Entries: 4} }},
		"Postgres has another draw":     {postgresDiffers, func(e *evidence) { e.changeVoucherRow(func(row *voucherRow) { row.Round = 7 }) }},
	})
}

func TestChecksCatchAListThatIsNotAtRest(t *testing.T) {
	e := soundDraw()
	for events, isAtRest := range map[int]bool{1: false, 8: false, 11: false, 12: true} {
		var found violations
		checkListAtRest(foldSale("v", e.log[:events], &found), &found)
		if found.has(notServed) == isAtRest {
			t.Errorf("after %d events: %s", events, found)
		}
	}
	s, read := foldSale("v", e.log, new(violations)), *e.history[13]
	misplaced, forgotten := read, operation{Action: readEntry, User: "dan", Outcome: "entry_not_found"}
	misplaced.Position = 1
	for o, isTrue := range map[*operation]bool{&read: true, &misplaced: false, &forgotten: false} {
		var found violations
		checkEntriesAtRest(s, []*operation{o}, &found)
		if found.has(gateDiffers) == isTrue {
			t.Errorf("%s: %s", o, found)
		}
	}
}

func TestChecksCatchAnotherRoundsSignature(t *testing.T) {
	beacon := drand.Start(t)
	signature, _ := beacon.Sign(6)
	for round, isTrue := range map[int64]bool{6: true, 7: false} {
		var found violations
		checkSignature(draw{Round: round, Signature: signature}, beacon, &found)
		if found.has(wrongDraw) == isTrue {
			t.Errorf("as round %d: %s", round, found)
		}
	}
}

func TestChecksCatchADoctoredRecoveryOfAList(t *testing.T) {
	truth := slices.Concat(soundDraw().log[:9], []event{{Type: "EntryMade", User: "eve", Ticket: "t5"}})
	waits := func(user, ticket string, inDraw bool) event {
		return event{Type: "EntryRestated", User: user, Ticket: ticket, InDraw: inDraw, Entry: entry{Status: "waiting"}}
	}
	cyd, dan, eve := waits("cyd", "t3", true), waits("dan", "t4", false), waits("eve", "t5", false)
	held := event{Type: "DrawRestated", Draw: foldList(truth).draw}
	recoverWith := func(repair ...event) (found violations) {
		checkListRecovery(foldList(truth), foldList(slices.Concat(truth[:5], repair)), &found)
		return found
	}
	if found := recoverWith(cyd, dan, eve, held); len(found) > 0 {
		t.Error(found)
	}
	for want, found := range map[rule]violations{
		notInLog:   recoverWith(cyd, dan, held),
		passedOver: recoverWith(cyd, eve, dan, held),
		wrongDraw:  recoverWith(cyd, dan, eve),
	} {
		if !found.has(want) {
			t.Errorf("want %q, got %s", want, found)
		}
	}
}

func TestChecksExcuseOnlyATicketThatNoStoreHad(t *testing.T) {
	truth := []event{
		{Type: "EntryMade", User: "ann", Ticket: "first"},
		{Type: "EntryLeft", User: "ann", Ticket: "first"},
		{Type: "EntryMade", User: "ann", Ticket: "second"},
	}
	for name, row := range map[string]struct {
		inPostgres []string
		recovered  []event
		isExcused  bool
	}{
		"a replaced ticket":           {nil, truth[2:], true},
		"one that Postgres had":       {[]string{"first"}, truth[2:], false},
		"the buyer's latest":          {nil, truth[:2], false},
		"one that comes back waiting": {nil, []event{truth[0], truth[2]}, false},
	} {
		l, recovered := &loss{inPostgres: row.inPostgres}, foldList(row.recovered)
		var found violations
		checkListRecovery(foldList(l.withoutForgotten(truth, recovered)), recovered, &found)
		if (len(found) == 0) != row.isExcused {
			t.Errorf("%s: got %s", name, found)
		}
	}
}

func TestRunWithIdleListsFails(t *testing.T) {
	history := soundDraw().history
	if found := listShortfall(history); len(found) > 0 {
		t.Error(found)
	}
	for _, unwanted := range []action{enter, leave, readEntry} {
		rest := slices.DeleteFunc(slices.Clone(history), func(o *operation) bool { return o.Action == unwanted })
		if !listShortfall(rest).has(tooLittle) {
			t.Errorf("a run without %q passes", unwanted)
		}
	}
}
