package domain_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
)

const drawAt = opens + 100_000000

var someRandomness = strings.Repeat("5a", 32)

func newList(t *testing.T, stock domain.Count, change func(*domain.Terms)) *shop {
	s := &shop{T: t, now: 1}
	terms := &domain.Terms{
		Kind: domain.Flash, Title: "t", Stock: stock, PerUserLimit: 1, BeginsAt: opens, EndsAt: closes, PayWithin: payWithin, Waitlist: true,
	}
	if change != nil {
		change(terms)
	}
	s.run(domain.Done, domain.Command{Action: domain.Create, Terms: terms})
	s.now = opens
	return s
}

func withDraw(terms *domain.Terms) { terms.DrawAt = drawAt }

func (s *shop) enter(want domain.Outcome, users ...string) {
	s.Helper()
	for _, user := range users {
		s.run(want, domain.Command{Action: domain.Enter, UserID: user, NewTicket: domain.Ticket(fmt.Sprint("t", s.lastID))})
	}
}

func (s *shop) leave(user string) {
	s.Helper()
	s.run(domain.Done, domain.Command{Action: domain.Leave, UserID: user})
}

func (s *shop) serve(want domain.Outcome, user string) domain.ID {
	s.Helper()
	return s.run(want, domain.Command{Action: domain.Serve, UserID: user}).ID
}

func (s *shop) closeDraw() {
	s.Helper()
	s.now = max(s.now, drawAt)
	s.run(domain.Done, domain.Command{Action: domain.CloseDraw, Draw: s.ClosingOfDraw(), TermsVersion: s.TermsVersion})
}

func (s *shop) holdDraw(want domain.Outcome, randomness string) {
	s.Helper()
	s.run(want, domain.Command{Action: domain.HoldDraw, Draw: &domain.Draw{Randomness: randomness}})
}

// serveAll offers a unit to each in turn until nobody takes one, and returns those who did.
func (s *shop) serveAll(users ...string) (served []string) {
	for found := true; found; {
		found = slices.ContainsFunc(users, func(user string) bool {
			s.lastID++
			_, event, err := s.Decide("v", &domain.Command{Action: domain.Serve, ID: s.lastID, UserID: user}, s.now)
			if err != nil {
				s.Fatal(err)
			}
			if event != nil {
				s.events, served = append(s.events, *event), append(served, user)
			}
			return event != nil
		})
	}
	return served
}

func TestAListIsServedInOrderAndThePublicWaitsBehindIt(t *testing.T) {
	s := newList(t, 1, nil)
	first := s.order(domain.Done, "direct")
	s.enter(domain.AlreadyOrdered, "direct")
	s.enter(domain.Done, "a", "b", "c")
	s.leave("a")
	s.enter(domain.Done, "a")
	s.serve(domain.SoldOut, "b")

	s.run(domain.Done, domain.Command{Action: domain.Cancel, OrderID: first})
	s.order(domain.SoldOut, "late")
	s.serve(domain.WrongStatus, "a")
	s.serve(domain.WrongStatus, "c")
	offer := s.serve(domain.Done, "b")
	s.enter(domain.Unchanged, "b")

	s.now += payWithin
	s.run(domain.Done, domain.Command{Action: domain.Expire, OrderID: offer})
	s.enter(domain.OfferPassed, "b")
	s.now = closes
	s.serve(domain.Ended, "c")
	s.run(domain.Unchanged, domain.Command{Action: domain.Leave, UserID: "c"})
	if answer, _, _ := s.Decide("v", &domain.Command{Action: domain.ReadEntry, UserID: "c"}, s.now); answer.Entry.Status != domain.Lost {
		t.Fatalf("after the end the entry is %s", answer.Entry.Status)
	}
}

func TestABuyerWhoHasReachedTheLimitMeanwhileIsPassedOver(t *testing.T) {
	s := newList(t, 3, nil)
	s.enter(domain.Done, "a", "b")
	restated := domain.Event{
		Type: domain.OrderRestated, VoucherID: "v", At: s.now, CommandID: 900, OrderID: 900, UserID: "a",
		Restatement: &domain.Restatement{Status: domain.Unpaid, CreatedAt: s.now},
	}
	if err := s.ApplyAsNext(&restated); err != nil {
		t.Fatal(err)
	}
	s.serve(domain.Done, "a")
	s.serve(domain.Done, "b")
	if a, b := s.Entries["a"].Status, s.Entries["b"].Status; a != domain.Lost || b != domain.Won || s.Orders != 2 {
		t.Fatalf("a has %s, b has %s, and there are %d orders", a, b, s.Orders)
	}
}

func TestABuyerCannotEnterAgainWhileTheirOfferIsOpen(t *testing.T) {
	s := newList(t, 2, func(terms *domain.Terms) { terms.PerUserLimit = 5 })
	s.enter(domain.Done, "pays", "squats")
	paid, passed := s.serve(domain.Done, "pays"), s.serve(domain.Done, "squats")
	s.enter(domain.Unchanged, "pays", "squats")
	s.run(domain.Done, domain.Command{Action: domain.Pay, OrderID: paid})
	s.run(domain.Done, domain.Command{Action: domain.Cancel, OrderID: passed})
	s.enter(domain.Done, "pays")
	s.enter(domain.OfferPassed, "squats")
}

func TestACommandOnAnEntryCanRunTwice(t *testing.T) {
	s := newList(t, 1, nil)
	s.enter(domain.Done, "a")
	entering := domain.Command{Action: domain.Enter, ID: s.lastID, UserID: "a"}
	s.leave("a")
	leaving := domain.Command{Action: domain.Leave, ID: s.lastID, UserID: "a"}
	repeat := func(c *domain.Command) {
		if answer, event, _ := s.Decide("v", c, s.now); answer.Outcome != domain.Done || event != nil {
			t.Fatalf("a second run of %s gives %s and %+v", c.Action, answer.Outcome, event)
		}
	}
	repeat(&entering)
	s.enter(domain.Done, "a")
	repeat(&leaving)
}

func TestTheTicketsOfADrawAreFixedAtItsTime(t *testing.T) {
	s := newList(t, 9, withDraw)
	s.enter(domain.Done, "stays", "returns", "leaves early", "leaves late", "wavers")
	tickets := []domain.Ticket{s.Entries["stays"].Ticket, s.Entries["returns"].Ticket, s.Entries["leaves late"].Ticket, s.Entries["wavers"].Ticket}
	s.order(domain.DrawOnly, "direct")
	s.leave("returns")
	s.enter(domain.Done, "returns")
	s.leave("leaves early")
	s.now = drawAt
	s.enter(domain.Done, "late", "leaves early")
	s.leave("leaves late")
	s.closeDraw()
	s.leave("wavers")
	s.enter(domain.Done, "wavers")
	s.serve(domain.DrawOnly, "late")
	s.holdDraw(domain.Done, someRandomness)
	s.holdDraw(domain.Unchanged, strings.Repeat("00", 32))
	s.enter(domain.Done, "leaves late")

	slices.Sort(tickets)
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", tickets[0], tickets[1], tickets[2], tickets[3]))
	if s.Draw.Tickets != 4 || s.Draw.Digest != fmt.Sprintf("%x", digest) || s.Draw.Randomness != someRandomness {
		t.Fatalf("the draw is %+v", s.Draw)
	}
	drawn := []string{"stays", "returns", "wavers"}
	hashOf := func(user string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(someRandomness+":"+string(s.Entries[user].Ticket))))
	}
	slices.SortFunc(drawn, func(a, b string) int { return strings.Compare(hashOf(a), hashOf(b)) })
	want := slices.Concat(drawn, []string{"late", "leaves early", "leaves late"})
	if got := s.serveAll("leaves late", "leaves early", "late", "stays", "returns", "wavers"); !slices.Equal(got, want) {
		t.Fatalf("served %q, want %q", got, want)
	}
}

func TestAClosingIsRefusedIfAnEntryMayHaveBeenMissed(t *testing.T) {
	s := newList(t, 1, withDraw)
	closing := domain.Command{Action: domain.CloseDraw, Draw: s.ClosingOfDraw(), TermsVersion: s.TermsVersion, UpToVersion: s.Version}
	s.run(domain.NotStarted, closing)
	s.enter(domain.Done, "a")
	s.now = drawAt
	s.run(domain.VersionMismatch, closing)
}

func TestTheRoundIsTheFirstThatIsDueSixSecondsAfterTheClosing(t *testing.T) {
	chain := domain.Beacon{Genesis: 1000, Period: 3}
	for closedAt, want := range map[domain.Time]int64{1000_000000: 3, 1000_000001: 4, 1003_000000: 4, 1003_000001: 5, 5_000000: 1} {
		if got := chain.RoundFor(closedAt); got != want || chain.DueAt(got) < closedAt+6_000000 {
			t.Errorf("a draw closed at %d takes round %d, want %d", closedAt, got, want)
		}
	}
}

func TestAnAuditFindsADoctoredList(t *testing.T) {
	s := newList(t, 1, withDraw)
	s.enter(domain.Done, "a", "b")
	s.closeDraw()
	s.holdDraw(domain.Done, someRandomness)
	loser := map[string]string{"a": "b", "b": "a"}[s.serveAll("a", "b")[0]]
	const entered, closed, held, served = 1, 3, 4, 5
	for want, row := range map[string]struct {
		at    int
		spoil func(*domain.Event)
	}{
		"in_draw":                 {entered, func(e *domain.Event) { e.InDraw = false }},
		"entries_digest":          {closed, func(e *domain.Event) { e.Draw = &domain.Draw{Tickets: 2, Digest: someRandomness} }},
		"version_mismatch":        {held, func(e *domain.Event) { e.Draw = &domain.Draw{Randomness: someRandomness, Round: 7} }},
		"not the first who waits": {served, func(e *domain.Event) { e.UserID, e.Ticket = loser, s.Entries[loser].Ticket }},
		"sold_out":                {served, func(e *domain.Event) { e.UserID, e.Ticket = "a friend", "" }},
		"unchanged":               {served, func(e *domain.Event) { *e = s.events[held] }},
	} {
		var sale domain.Sale
		for i := range row.at {
			if err := sale.Permits(&s.events[i]); err != nil {
				t.Fatal(err)
			}
			if err := sale.Apply(&s.events[i]); err != nil {
				t.Fatal(err)
			}
		}
		event := s.events[row.at]
		row.spoil(&event)
		if err := sale.Permits(&event); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

// The tickets are numbered as they arrive, which is the worst that they could be.
func TestArrivingFirstGivesNoAdvantageInADraw(t *testing.T) {
	const draws, buyers, units = 4000, 20, 4
	random := rand.NewChaCha8([32]byte{14})
	users := make([]string, buyers)
	for i := range users {
		users[i] = fmt.Sprintf("%02d", i)
	}
	wins := map[string]float64{}
	for range draws {
		s := newList(t, units, withDraw)
		s.enter(domain.Done, users...)
		s.closeDraw()
		var randomness [32]byte
		_, _ = random.Read(randomness[:])
		s.holdDraw(domain.Done, fmt.Sprintf("%x", randomness))
		for _, winner := range s.serveAll(users...) {
			wins[winner]++
		}
	}

	const chance = float64(units) / buyers
	const expected, variance = draws * chance, draws * chance * (1 - chance) * buyers / (buyers - 1)
	var chiSquare, firstHalf float64
	for i, user := range users {
		chiSquare += (wins[user] - expected) * (wins[user] - expected) / variance
		if i < buyers/2 {
			firstHalf += wins[user] / (draws * units)
		}
	}
	t.Logf("the first to arrive won %.0f of %d draws and the last %.0f; the earlier half won %.1f%% of the units; chi-square %.1f",
		wins[users[0]], draws, wins[users[buyers-1]], 100*firstHalf, chiSquare)
	// A fair draw passes the first limit 999 times in 1,000. The second is over three standard deviations.
	if chiSquare > 43.8 || firstHalf < 0.488 || firstHalf > 0.512 {
		t.Fatalf("the wins by order of arrival are %v", wins)
	}
}
