package recovery

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
)

const drawAt domain.Time = 5000

// listLife has a draw for two units, with buyers who leave and come back on each side of it.
const listLife = "create, enter ann, enter bob, enter cy, enter dee, enter eve, enter hal, leave ann, enter ann, leave cy, " +
	"close_draw, enter fay, enter cy, enter gus, leave fay, enter fay, leave hal, hold_draw, serve, enter hal, serve, enter ivy"

// lived is a sale, with the last state of each ticket that it has had.
type lived struct {
	*domain.Sale
	tickets map[domain.Ticket]domain.Entry
	events  []domain.Event
}

func (l *lived) note(event *domain.Event) {
	l.events = append(l.events, *event)
	if event.Ticket != "" {
		l.tickets[event.Ticket] = *l.Entries[event.UserID]
	}
}

func live(t *testing.T, steps []string) *lived {
	t.Helper()
	l := &lived{Sale: &domain.Sale{}, tickets: map[domain.Ticket]domain.Entry{}}
	for i, step := range steps {
		action, userID, _ := strings.Cut(step, " ")
		id, now := domain.ID(i+1), domain.Time(1000)
		command := domain.Command{ID: id, Action: domain.Action(action), UserID: userID, NewTicket: domain.Ticket(userID + id.String()), TermsVersion: 1}
		switch action {
		case "create":
			command.Terms = &domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: 2, PerUserLimit: 1, PayWithin: 1e9, Waitlist: true, DrawAt: drawAt}
		case "close_draw":
			command.Draw, now = l.ClosingOfDraw(), drawAt
		case "hold_draw":
			command.Draw = &domain.Draw{Randomness: strings.Repeat(cmp.Or(userID, "a"), 64)}
		case "serve":
			command.UserID = l.waiting()[0]
		}
		_, event, err := l.Decide("sale", &command, now)
		if err != nil || event == nil {
			t.Fatalf("%s gave no event: %v", step, err)
		}
		l.note(event)
	}
	return l
}

func (l *lived) waiting() []string {
	userIDs := slices.DeleteFunc(slices.Collect(maps.Keys(l.Entries)), func(id string) bool { return l.Entries[id].Status != domain.Waiting })
	slices.SortFunc(userIDs, func(a, b string) int { return cmp.Compare(l.Entries[a].Place, l.Entries[b].Place) })
	return userIDs
}

// recoverFrom mends the sale with all that a witness has beyond it, and takes at most so many events of the repair.
func (l *lived) recoverFrom(t *testing.T, witness *lived, most int) *Plan {
	t.Helper()
	repair := Repair{
		VoucherID: "sale", CommandID: 200, At: 2 * drawAt, HighestSeen: witness.Version, Terms: witness.Terms, Draw: witness.Draw,
		Resumes: l.Version >= VersionStep,
	}
	for ticket, entry := range witness.tickets {
		if logged, inLog := l.tickets[ticket]; entry.Version > logged.Version {
			repair.Entries = append(repair.Entries, Entry{Entry: entry, InLog: inLog})
		}
	}
	for id, order := range witness.ByID {
		if l.ByID[id] == nil {
			repair.Orders = append(repair.Orders, Order{Order: *order})
		}
	}
	scratch := &domain.Sale{}
	for i := range l.events {
		if err := scratch.Apply(&l.events[i]); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := repair.Plan(scratch)
	if err != nil {
		t.Fatal(err)
	}
	for i := range min(most, len(plan.Events)) {
		if err := l.Apply(&plan.Events[i]); err != nil {
			t.Fatal(err)
		}
		l.note(&plan.Events[i])
	}
	return plan
}

const allEvents = 1000

func TestAListComesBackAsItWasWhereverTheLogEndsOrARepairIsKilled(t *testing.T) {
	steps := strings.Split(listLife, ", ")
	whole := live(t, steps)
	for kept := range steps {
		for killedAfter := range len(whole.tickets) + 5 {
			l := live(t, steps[:kept])
			l.recoverFrom(t, whole, killedAfter)
			plan := l.recoverFrom(t, whole, allEvents)
			sameTickets := maps.EqualFunc(l.tickets, whole.tickets, func(a, b domain.Entry) bool {
				return a.Status == b.Status && a.InDraw == b.InDraw && a.OrderID == b.OrderID
			})
			isFaultless := len(plan.Altered) == 0 && plan.DrawFault == nil && l.Terms == whole.Terms
			if !isFaultless || !sameTickets || l.Draw != whole.Draw || !slices.Equal(l.waiting(), whole.waiting()) {
				t.Fatalf("with %d events kept and a kill after %d: %v, %v\n got %v %v\nwant %v %v",
					kept, killedAfter, plan.Altered, plan.DrawFault, l.waiting(), l.tickets, whole.waiting(), whole.tickets)
			}
		}
	}
}

func TestAWinnerWhoseOrderIsLeftOutWaitsAheadOfTheOthers(t *testing.T) {
	steps := strings.Split("create, close_draw, hold_draw, enter ann, enter bob, serve", ", ")
	witness, l := live(t, steps), live(t, steps[:3])
	clear(witness.ByID)
	plan := l.recoverFrom(t, witness, allEvents)
	if !errors.Is(plan.Altered["ann4"], errWaitsAgain) || !slices.Equal(l.waiting(), []string{"ann", "bob"}) {
		t.Fatalf("%v wait, with %v", l.waiting(), plan.Altered)
	}
}

func TestASecondDrawStandsAndALostTicketGoesBehindIt(t *testing.T) {
	witness := live(t, strings.Split("create, enter ann, enter bob, enter cy, close_draw, hold_draw", ", "))
	l := live(t, strings.Split("create, enter ann, close_draw, hold_draw b, enter cy", ", "))
	second := l.Draw
	plan := l.recoverFrom(t, witness, allEvents)
	hasReasons := errors.Is(plan.Altered["bob3"], errMissedDraw) && errors.Is(plan.Altered["cy4"], errEnteredAgain) && plan.DrawFault != nil
	if !hasReasons || l.Draw != second || !l.Paused || !slices.Equal(l.waiting(), []string{"ann", "cy", "bob"}) {
		t.Fatalf("%v wait in %+v, with %v and %v", l.waiting(), l.Voucher, plan.Altered, plan.DrawFault)
	}
}

func TestADrawThatLacksATicketOrItsClosingIsKeptAndPaused(t *testing.T) {
	steps := strings.Split("create, enter ann, enter bob, close_draw, hold_draw", ", ")
	for fault, forget := range map[string]func(*lived){
		"can no longer be verified": func(witness *lived) { delete(witness.tickets, "bob3") },
		"stand-in":                  func(witness *lived) { witness.Draw = domain.Draw{Randomness: witness.Draw.Randomness} },
	} {
		witness, l := live(t, steps), live(t, steps[:1])
		want := witness.Draw
		forget(witness)
		if fault != "stand-in" {
			l.recoverFrom(t, witness, 3) // It is killed between the draw and the pause.
		}
		plan := l.recoverFrom(t, witness, allEvents)
		if plan.DrawFault == nil || !strings.Contains(plan.DrawFault.Error(), fault) || l.Draw != want || !l.Paused {
			t.Errorf("want %q, and got %v with %+v", fault, plan.DrawFault, l.Voucher)
		}
	}
}
