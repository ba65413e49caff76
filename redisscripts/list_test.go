package redisscripts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"voucherd/domain"
)

func withList(stock domain.Count) *domain.Terms {
	terms := flash(stock)
	terms.Waitlist = true
	return terms
}

// rankedBuyers returns the buyers whose latest ticket is in the sale's draw, the best first.
func rankedBuyers(sale *domain.Sale) (userIDs []string) {
	for userID, entry := range sale.Entries {
		if entry.InDraw {
			userIDs = append(userIDs, userID)
		}
	}
	domain.Rank(userIDs, sale.Draw.Randomness, func(userID string) domain.Ticket { return sale.Entries[userID].Ticket })
	return userIDs
}

func onEntry(action domain.Action, user string) domain.Command {
	return domain.Command{Action: action, ID: newID(), UserID: user, NewTicket: domain.NewTicket()}
}

func TestAServingIsNotWrittenOnceItsBuyerIsNoLongerFirst(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, withList(5))
		v.run(onEntry(domain.Enter, "ann"), onEntry(domain.Enter, "bob"))
		// Bob's serving builds on Ann's, which meets a conflict. His own records are as they were read.
		both := &prepared{voucher: v}
		both.add(Command{Command: new(onEntry(domain.Serve, "ann"))})
		both.add(Command{Command: new(onEntry(domain.Serve, "bob"))})
		must(both.readAndDecide(ctx, g, &Call{VoucherID: v.id}))
		must(v.client.HSet(ctx, key(v.id, "buyers"), "ann", "1\t1\t1").Result())
		must(v.client.HIncrBy(ctx, key(v.id, "gate"), "size:buyers", 1).Result())
		if got := both.send(&Call{VoucherID: v.id}).answerLines; got != "conflict\nconflict" {
			t.Fatalf("got %q", got)
		}
	})
}

func TestEntriesAndOrdersShareTheRateLimit(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, withList(0))
		v.rate = Rate{Requests: 2, Window: 24 * time.Hour}
		round := v.decide("a", onEntry(domain.Enter, "ann"), onEntry(domain.Enter, "ann"), place("ann", ""), onEntry(domain.Leave, "ann"),
			onEntry(domain.Enter, "ann"), onEntry(domain.Enter, "bob"))
		wantOutcomes(t, round, domain.Done, domain.Unchanged, domain.SoldOut, domain.Done, domain.RateLimited, domain.Done)
		if round.Answers[4].RetryAfter <= 0 {
			t.Fatalf("got %+v", round.Answers[4])
		}
	})
}

func TestPlacesAreWrittenOnlyWhereTheyAreMissing(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		terms := withList(0)
		terms.DrawAt = pinnedStart
		v := onSale(g, terms)
		for n := range 5 {
			v.run(onEntry(domain.Enter, fmt.Sprint(n)))
		}
		v.setClock(pinnedStart)
		randomness := strings.Repeat("ab", 32)
		v.run(domain.Command{Action: domain.CloseDraw, ID: newID(), Draw: v.log.ClosingOfDraw(), TermsVersion: 1},
			domain.Command{Action: domain.HoldDraw, ID: newID(), Draw: &domain.Draw{Randomness: randomness}})
		ranked := rankedBuyers(v.log)
		v.run(onEntry(domain.Leave, ranked[0]), onEntry(domain.Leave, ranked[1]), onEntry(domain.Enter, ranked[1]))
		wantRecordsOf(t, v, v.log)

		must(0, v.WritePlaces(ctx, v.id, strings.Repeat("cd", 32), ranked))
		// So it is for a Redis that has lost the call before.
		if must(v.writeSomePlaces(ctx, v.id, randomness, ranked, 3)) {
			t.Fatal("places were written behind better tickets that have none")
		}
		if first := must(v.FirstWaiting(ctx, v.id, 9)); len(first) > 0 || len(must(v.LackingPlaces(ctx, []string{"other", v.id}))) != 1 {
			t.Fatalf("the places of another draw were written: %q", first)
		}
		for range 2 {
			must(0, v.WritePlaces(ctx, v.id, randomness, ranked))
		}
		want := slices.Concat(ranked[2:], ranked[1:2])
		if got := must(v.FirstWaiting(ctx, v.id, 9)); !slices.Equal(got, want) || len(must(v.LackingPlaces(ctx, []string{v.id}))) > 0 {
			t.Fatalf("the list is %q, want %q", got, want)
		}
		wantRecordsOf(t, v, v.log)
	})
}
