package logfile

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/drand"
)

// eventLog holds one voucher.
type eventLog struct {
	eventstore.Log
	events []domain.Event
}

func (l eventLog) Status(context.Context) (eventstore.Status, error) {
	return eventstore.Status{Records: int64(len(l.events))}, nil
}

func (l eventLog) Read(context.Context, string, eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		var at eventstore.Position
		for i := range l.events {
			at.Major++
			if !yield(eventstore.ParseRecord(at, eventstore.Encode(&l.events[i]))) {
				return
			}
		}
	}
}

// The events of drawnSale, by their index.
const closing, holding, winning, cancelling = 3, 4, 5, 6

// drawnSale has Ann and Bob in a draw, whose winner cancels.
func drawnSale(t *testing.T, source *drand.Beacon) (events []domain.Event) {
	sale, begin := &domain.Sale{}, source.Chain.DueAt(1)
	run := func(now domain.Time, command domain.Command) bool {
		command.ID = domain.ID(sale.Version + 1)
		_, event, err := sale.Decide("v", &command, now)
		if err != nil {
			t.Fatal(err)
		}
		if event != nil {
			events = append(events, *event)
		}
		return event != nil
	}
	terms := domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: 1, PerUserLimit: 1, PayWithin: 1e9, Waitlist: true, DrawAt: begin + 9, Beacon: source.Chain}
	run(begin, domain.Command{Action: domain.Create, Terms: &terms})
	run(begin, domain.Command{Action: domain.Enter, UserID: "ann", NewTicket: "a"})
	run(begin, domain.Command{Action: domain.Enter, UserID: "bob", NewTicket: "b"})
	run(terms.DrawAt, domain.Command{Action: domain.CloseDraw, Draw: sale.ClosingOfDraw(), TermsVersion: 1})
	held := &domain.Draw{Round: sale.RoundOfDraw()}
	held.Signature, held.Randomness = source.Sign(held.Round)
	run(begin, domain.Command{Action: domain.HoldDraw, Draw: held})
	if !run(begin, domain.Command{Action: domain.Serve, UserID: "ann"}) {
		run(begin, domain.Command{Action: domain.Serve, UserID: "bob"})
	}
	run(begin, domain.Command{Action: domain.Cancel, OrderID: events[winning].OrderID})
	return events
}

func followedBy(events []domain.Event, next domain.Event) []domain.Event {
	last := events[len(events)-1]
	next.VoucherID, next.Version, next.Remaining, next.At, next.CommandID = "v", last.Version+1, last.Remaining, last.At, 99
	return append(events, next)
}

// restated has the draw as a repair writes it.
func restated(events []domain.Event) []domain.Event {
	draw := *events[holding].Draw
	draw.ClosedAt, draw.Tickets, draw.Digest = events[closing].At, events[closing].Draw.Tickets, events[closing].Draw.Digest
	events[closing].Type, events[closing].Draw = domain.DrawRestated, &draw
	return events[:holding]
}

func TestVerifyRecomputesADrawAndFindsOneThatIsDoctored(t *testing.T) {
	source := drand.Start(t)
	otherHash := strings.Repeat("0", 64)
	verify := func(events []domain.Event) Summary {
		summary, err := (&Job{Log: eventLog{events: events}}).Verify(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		return summary
	}
	for _, sound := range [][]domain.Event{drawnSale(t, source), restated(drawnSale(t, source))} {
		if got := verify(sound); got.Faults.Any() || got.Draws.Recomputed != 1 || got.Draws.OtherChains[source.Chain.Chain] != 1 {
			t.Fatalf("a sound draw gives %+v", got)
		}
	}
	short := restated(drawnSale(t, source))
	short[closing].Draw.Digest = otherHash
	if got := verify(short); got.Faults.Any() || !got.Warnings.Any() || got.Draws.Recomputed != 0 {
		t.Errorf("a draw that a repair has left short gives %+v", got)
	}

	type events = []domain.Event
	for fault, doctor := range map[string]func(events) events{
		"entries_digest are not": func(e events) events { e[closing].Draw.Digest = otherHash; return e },
		"not the first who waits": func(e events) events {
			loser := e[slices.IndexFunc(e, func(n domain.Event) bool { return n.Type == domain.EntryMade && n.UserID != e[winning].UserID })]
			e[winning].UserID, e[winning].Ticket = loser.UserID, loser.Ticket
			return e
		},
		"signature is not the chain's": func(e events) events {
			e[holding].Draw.Signature, e[holding].Draw.Randomness = source.Sign(1)
			return e
		},
		"not that of its signature":            func(e events) events { e[holding].Draw.Randomness = otherHash; return e },
		"has no beacon":                        func(e events) events { e[0].Terms.Beacon, e[holding].Draw.Round = domain.Beacon{}, 0; return e },
		"DrawHeld of voucher v with version 8": func(e events) events { return followedBy(e, e[holding]) },
		"has round 1,": func(e events) events {
			e[holding].Draw.Round = 1
			e[holding].Draw.Signature, e[holding].Draw.Randomness = source.Sign(1)
			return restated(e)
		},
		"changes the source": func(e events) events {
			terms := *e[0].Terms
			terms.Beacon = domain.Beacon{}
			return followedBy(e[:holding], domain.Event{Type: domain.VoucherChanged, Terms: &terms})
		},
		"offer_passed": func(e events) events {
			return followedBy(e, domain.Event{Type: domain.EntryMade, UserID: e[cancelling].UserID, Ticket: "c"})
		},
	} {
		got := verify(doctor(drawnSale(t, source)))
		if faults := strings.Join(got.Faults.Lines(), "\n"); !strings.Contains(faults, fault) || got.Draws.Recomputed != 0 {
			t.Errorf("want %q, and got %q with %+v", fault, faults, got.Draws)
		}
	}
}

func TestACompactSaleJudgesEntriesAsAWholeOneDoesAndKeepsNone(t *testing.T) {
	accepted := map[domain.EventType]bool{}
	for seed := range uint64(100) {
		random, whole, compact := rand.New(rand.NewPCG(seed, 0)), &domain.Sale{}, newCompactSale()
		e := creation(1)
		for range 200 {
			want := whole.Apply(e)
			if got := compact.Apply(e); (got == nil) != (want == nil) || len(compact.Entries) > 1 {
				t.Fatalf("seed %d, %+v, with %d entries kept:\n got %v\nwant %v", seed, e, len(compact.Entries), got, want)
			}
			accepted[e.Type] = accepted[e.Type] || want == nil
			e = anyListEvent(random, whole)
		}
	}
	for eventType, isAccepted := range accepted {
		if !isAccepted {
			t.Errorf("no %s was accepted", eventType)
		}
	}
}

func anyListEvent(random *rand.Rand, sale *domain.Sale) *domain.Event {
	e := &domain.Event{VoucherID: "v", Version: sale.Version + 1, Remaining: domain.Unlimited, At: 1, CommandID: domain.ID(sale.Version + 1)}
	if random.IntN(100) == 0 {
		e.Type, e.Draw = pick(random, domain.DrawClosed, domain.DrawHeld), &domain.Draw{Randomness: "ab"}
		return e
	}
	e.Type = pick(random, domain.EntryMade, domain.EntryLeft, domain.EntryLost, domain.EntryRestated, domain.VoucherOrdered)
	e.UserID, e.Ticket, e.InDraw = pick(random, "ann", "bob"), pick[domain.Ticket](random, "a", "b"), pick(random, true, false)
	if e.Type == domain.EntryRestated {
		e.Entry = &domain.EntryRestatement{Was: pick(random, "", domain.Waiting, domain.Left, domain.Won), Status: pick(random, entryStatuses...)}
	}
	if e.Type == domain.VoucherOrdered {
		e.OrderID = e.CommandID
	}
	return e
}
