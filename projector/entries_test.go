package projector

import (
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

// listScript is the life of the voucher d, a step each: an action, and its buyer if it has one.
var listScript = strings.Split("create, enter ann, enter bob, leave ann, enter ann, enter cy, leave cy, enter dee, enter eve, leave eve, enter eve, "+
	"close_draw, leave bob, enter fay, restate-draw, hold_draw, enter bob, serve, serve, serve, restate-order fay, serve, restate-entry gus, restate-entry bob", ", ")

// listStep takes one step of the script, and returns its event.
func listStep(t *testing.T, sale *domain.Sale, step string, id domain.ID, now domain.Time) *domain.Event {
	t.Helper()
	action, userID, _ := strings.Cut(step, " ")
	command := domain.Command{
		ID: id, Action: domain.Action(action), UserID: userID, NewTicket: domain.Ticket("t" + id.String()), TermsVersion: sale.TermsVersion,
	}
	repair := &domain.Event{VoucherID: "d", At: now, CommandID: id, UserID: userID}
	switch action {
	case "create":
		command.Terms = &domain.Terms{
			Kind: domain.Flash, Title: "D", Stock: 9, PerUserLimit: 1, PayWithin: 1e9, Group: "members", Waitlist: true, DrawAt: now + 1e9,
			Beacon: domain.Beacon{Chain: "c4", PublicKey: "4e", Genesis: 1, Period: 3},
		}
	case "close_draw":
		command.Draw, now = sale.ClosingOfDraw(), sale.DrawAt
	case "hold_draw":
		command.Draw = &domain.Draw{Randomness: strings.Repeat("ab", 32), Round: sale.RoundOfDraw(), Signature: "51"}
	case "serve":
		command.UserID = firstWaiting(sale)
	case "restate-draw":
		repair.Type, repair.Draw = domain.DrawRestated, new(sale.Draw)
	case "restate-order":
		repair.Type, repair.OrderID, repair.Restatement = domain.OrderRestated, id, &domain.Restatement{Status: domain.Unpaid, CreatedAt: now}
	case "restate-entry":
		repair.Type, repair.Ticket, repair.Entry = domain.EntryRestated, command.NewTicket, &domain.EntryRestatement{Status: domain.Waiting}
		if entry := sale.Entries[userID]; entry != nil {
			repair.Ticket, repair.Entry = entry.Ticket, &domain.EntryRestatement{Was: entry.Status, Status: domain.Left}
		}
	}
	if repair.Type != "" {
		repair.At = max(now, sale.At)
		must(t, sale.ApplyAsNext(repair))
		return repair
	}
	answer, event, err := sale.Decide("d", &command, now)
	if err != nil || event == nil {
		t.Fatalf("%s gives %s and no event: %v", step, answer.Outcome, err)
	}
	return event
}

func firstWaiting(sale *domain.Sale) string {
	var first *domain.Entry
	for _, entry := range sale.Entries {
		if entry.Status == domain.Waiting && (first == nil || entry.Place < first.Place) {
			first = entry
		}
	}
	return first.UserID
}

func withoutList(records []eventstore.Record) []eventstore.Record {
	return slices.DeleteFunc(records, func(record eventstore.Record) bool { return record.Event.VoucherID == "d" })
}

func listRecords(t *testing.T) (records []eventstore.Record) {
	sale := &domain.Sale{}
	for i, step := range listScript {
		records = append(records, eventstore.Record{Event: *listStep(t, sale, step, domain.ID(i+1), domain.Time(1e15+i))})
	}
	return records
}

func TestEachTicketHasARowWhateverTheBatches(t *testing.T) {
	t.Parallel()
	records, store := listRecords(t), newStore(t)
	want := []string{
		"ann t2 won t t", "bob t3 left t f", "cy t6 left f f", "dee t8 won t t", "eve t9 won t t", "fay t14 lost f f", "bob t17 left f f", "gus t23 waiting f f",
	}
	slices.Sort(want)
	for _, size := range []int{1, 2, 3, 4, 5, len(records)} {
		store.db.MustExec("TRUNCATE " + projectedTablesIn(liveSchema))
		for batch := range slices.Chunk(records, size) {
			if stalls := applyBatch(t, store, batch); len(stalls) > 0 {
				t.Fatalf("in batches of %d: %v", size, stalls)
			}
		}
		var got []string
		must(t, store.db.Select(&got, `SELECT concat_ws(' ', user_id, ticket, status, in_draw, order_id IS NOT NULL) FROM voucherd.entries`))
		slices.Sort(got)
		wantRows(t, "the entries", got, want)
	}
}

func TestAnEntryRowThatDoesNotFitStallsItsVoucher(t *testing.T) {
	t.Parallel()
	records, log, store := listRecords(t), newLog(t), newStore(t)
	appendEvents(t, log, records)
	const afterAnnHasLeft = 4
	for _, damage := range []string{
		`DELETE FROM voucherd.entries WHERE user_id = 'bob'`,
		`UPDATE voucherd.entries SET status = 'lost' WHERE user_id = 'bob'`,
		`UPDATE voucherd.entries SET status = 'won' WHERE user_id = 'ann'`,
		`UPDATE voucherd.entries SET user_id = 'eve' WHERE user_id = 'ann'`,
	} {
		store.db.MustExec("TRUNCATE " + projectedTablesIn(liveSchema))
		applyBatch(t, store, records[:afterAnnHasLeft])
		store.db.MustExec(damage)
		if stalls := applyBatch(t, store, records[afterAnnHasLeft:]); len(stalls) != 1 {
			t.Fatalf("after %s it reported %v", damage, stalls)
		}
	}
	must(t, store.RebuildVoucher(t.Context(), log, "d"))
	wantRowsOfAReplay(t, store, log)
}
