package redisscripts

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
)

// The gate's clock never falls behind its last event, so a last event in 2100 pins the clock. That
// lets the test stand exactly on the edges of windows and of pay_by.
const (
	pinnedStart domain.Time = 4102444800_000000
	second      domain.Time = 1_000_000
)

// race runs commands through the gate, and through domain on a whole sale. That holds the order rule
// in Lua to the one in Go, and what propose.lua writes to what was decided.
type race struct {
	*voucher
	model *domain.Sale
	now   domain.Time
	// unconfirmed are the model's events that are in the gate's outbox.
	unconfirmed []domain.Event
	committed   []eventstore.Record
	sent        []domain.Command
	orders      []domain.ID
	seen        map[string]int
	withLists   bool
}

// mustSee is what the runs have to come across, or their agreement would say little.
var mustSee = []string{
	"create done", "create unchanged", "create voucher_exists", "place voucher_not_found",
	"change done", "change unchanged", "change version_mismatch", "change stock_below_sold",
	"place done", "place already_ordered", "place paused", "place not_started", "place ended", "place sold_out",
	"read unchanged", "read order_not_found", "redeem unchanged", "cancel unchanged", "refund unchanged", "pay unchanged",
	"pay wrong_status", "cancel wrong_status", "expire wrong_status", "redeem wrong_status", "refund wrong_status",
	"pay OrderPaid", "cancel OrderCancelled", "expire OrderExpired", "redeem OrderRedeemed", "refund OrderRefunded",
	"pay OrderExpired", "reload", "repeat", "conflict",
	"place OrderPaid", "change has_orders", "void OrderCancelled", "lapse OrderLapsed", "redeem OrderLapsed", "redeem not_valid_yet",
	"unredeem OrderUnredeemed", "unredeem unchanged", "redeem redemption_undone", "by code", "referral",
}

func TestLuaAgreesWithDomain(t *testing.T) {
	t.Parallel()
	redis := connect(t, testkit.Redis(t).URL())
	// In turn, since they share the flag for the seed.
	t.Run("orders", func(t *testing.T) { runRaces(t, false, mustSee, redis, connect(t, testkit.Miniredis(t))) })
	t.Run("lists", func(t *testing.T) { runRaces(t, true, mustSeeOfLists, redis) })
}

func runRaces(t *testing.T, withLists bool, mustSee []string, gates ...*Gate) {
	must(0, flag.Set("rapid.nofailfile", "true"))
	seedFlag := flag.Lookup("rapid.seed").Value
	seed := cmp.Or(must(strconv.ParseUint(seedFlag.String(), 10, 64)), rand.Uint64()|1)
	t.Logf("repeat this test with -rapid.seed=%d", seed)
	seeds := rand.New(rand.NewPCG(seed, 0))

	seen := map[string]int{}
	check := func(g *Gate) {
		must(0, seedFlag.Set(strconv.FormatUint(seed, 10)))
		rapid.Check(t, func(t *rapid.T) {
			r := &race{voucher: newVoucher(g), model: &domain.Sale{}, now: pinnedStart, seen: seen, withLists: withLists}
			for range rapid.IntRange(10, 40).Draw(t, "calls") {
				r.step(t)
			}
			r.flush(t)
			r.compareState(t)
			r.reloadPiecewise(t)
			r.compareState(t)
		})
	}
	unseen := func() []string {
		return slices.DeleteFunc(slices.Clone(mustSee), func(what string) bool { return seen[what] > 0 })
	}
	for _, g := range gates {
		check(g)
	}
	// One seed in a few misses a rare case.
	for more := 0; more < 20 && len(unseen()) > 0; more++ {
		seed = seeds.Uint64() | 1
		check(gates[0])
	}
	if len(unseen()) > 0 {
		t.Errorf("no run came across %q", unseen())
	}
}

func (r *race) step(t *rapid.T) {
	r.now += rapid.SampledFrom([]domain.Time{0, 0, 0, 0, 1, second - 1, second}).Draw(t, "tick")
	must(r.client.HSet(ctx, key(r.id, "gate"), "at", decimal(r.now)).Result())

	commands := make([]domain.Command, rapid.IntRange(1, 6).Draw(t, "batch"))
	if rapid.Bool().Draw(t, "in one step") {
		r.attempt(t, commands)
	} else {
		r.decideInOrder(t, commands)
	}
	if r.model.DrawAt != 0 && rapid.Bool().Draw(t, "step the draw") {
		r.stepDraw(t)
	}
	if r.model.Waiting > 0 && rapid.IntRange(0, 3).Draw(t, "serve all") == 3 {
		r.serveAll(t)
	}
	switch rapid.IntRange(0, 5).Draw(t, "then") {
	case 1, 2, 3:
		r.flush(t)
	case 4:
		r.flush(t)
		if r.log.Version > 0 {
			r.reload()
			r.seen["reload"]++
		}
	}
}

func (r *race) decideInOrder(t *rapid.T, commands []domain.Command) {
	wants := make([]domain.Answer, len(commands))
	for i := range commands {
		commands[i] = r.draw(t)
		wants[i] = r.decideInModel(t, &commands[i], r.positions())
	}
	if round := r.decide("a", commands...); !slices.EqualFunc(round.Answers, wants, sameAnswer) {
		t.Fatalf("for %+v\nthe gate answers %+v\nand domain       %+v", commands, round.Answers, wants)
	}
}

// attempt decides several commands on one reading, so that they get in each other's way. Those
// without a conflict must come out as if they had run one after the other, the orders last.
func (r *race) attempt(t *rapid.T, commands []domain.Command) {
	for i := range commands {
		commands[i] = r.draw(t)
	}
	r.attemptAll(t, commands)
}

func (r *race) attemptAll(t *rapid.T, commands []domain.Command) {
	answers := must(r.Attempt(ctx, r.call("a", commands...))).Answers
	versionRead, positionsRead := r.model.Version, r.positions()
	for _, orders := range []bool{false, true} {
		for i := range commands {
			if (commands[i].Action == domain.Place) != orders {
				continue
			}
			if answers[i].Outcome == Conflict && !orders && r.model.Version > versionRead {
				r.seen["conflict"]++
			} else if answers[i].Outcome == Referred && r.model.Payment == domain.NoPayment {
				r.seen["referral"]++
			} else if want := r.decideInModel(t, &commands[i], positionsRead); !sameAnswer(answers[i], want) {
				t.Fatalf("for number %d of %+v\nthe gate answers %+v\nand domain       %+v", i, commands, answers[i], want)
			}
		}
	}
}

func (r *race) decideInModel(t *rapid.T, command *domain.Command, positionsRead map[string]int64) domain.Answer {
	decision, err := r.model.Propose(r.id, command, r.now)
	if err != nil {
		t.Fatal(err)
	}
	r.noteList(command, &decision, positionsRead)
	answer := decision.Answer
	if answer.Outcome == domain.NotStarted && (command.Action == domain.Place || command.Action == domain.Enter) {
		answer.RetryAfter = waitOf(int64(r.model.BeginsAt - answer.Now))
	}
	r.sent = append(r.sent, *command)
	r.seen[string(command.Action)+" "+string(answer.Outcome)]++
	for _, event := range decision.Events {
		r.unconfirmed = append(r.unconfirmed, event)
		r.seen[string(command.Action)+" "+string(event.Type)]++
		if event.Type == domain.VoucherOrdered {
			r.orders = append(r.orders, event.OrderID)
		}
	}
	if command.ShownCode != "" && !answer.Outcome.Refused() {
		r.seen["by code"]++
	}
	return answer
}

func (r *race) flush(t *rapid.T) {
	round := r.decide("a")
	var events []domain.Event
	for _, chunk := range round.Outbox {
		events = append(events, chunk.Events...)
		for i, entry := range chunk.Entries {
			if stored := must(eventstore.Decode(entry.Data)); !reflect.DeepEqual(stored, chunk.Events[i]) {
				t.Fatalf("%+v goes to the log as %s", chunk.Events[i], entry.Data)
			}
		}
	}
	if !reflect.DeepEqual(events, r.unconfirmed) {
		t.Fatalf("Lua proposes %+v\nand domain   %+v", events, r.unconfirmed)
	}
	r.commit(round)
	for _, event := range r.unconfirmed {
		r.committed = append(r.committed, eventstore.Record{Event: event})
	}
	r.unconfirmed = nil
}

func (r *race) reloadPiecewise(t *rapid.T) {
	if r.model.Version == 0 {
		return
	}
	must(0, r.Invalidate(ctx, r.id))
	gate := r.BeginPiecewise(r.id)
	applyPiecewise(gate, r.committed, rapid.IntRange(2, 9).Draw(t, "events a batch"))
	if !must(gate.Install(ctx, r.mark(), must(r.Inspect(ctx, r.id)))) {
		t.Fatal("the install was refused")
	}
}

func (r *race) compareState(t *rapid.T) {
	snapshot := must(r.Inspect(ctx, r.id))
	if !snapshot.Whole || snapshot.Mark.Tally != r.model.Tally || r.model.Version > 0 && *snapshot.Terms != r.model.Terms {
		t.Fatalf("the gate is %+v, and the model %+v", snapshot, r.model.Voucher)
	}
	wantRecordsOf(t, r.voucher, r.model)
	orders, buyers := 0, 0
	must(0, r.Orders(ctx, r.id, func(order domain.Order) {
		orders++
		if order != *r.model.ByID[order.ID] {
			t.Fatalf("the gate has %+v, and the model %+v", order, r.model.ByID[order.ID])
		}
	}))
	must(0, r.Buyers(ctx, r.id, func(userID string, buyer domain.Buyer) {
		buyers++
		if buyer != r.model.Buyers[userID] {
			t.Fatalf("the gate has %q as %+v, and the model as %+v", userID, buyer, r.model.Buyers[userID])
		}
	}))
	if orders != len(r.model.ByID) || buyers != len(r.model.Buyers) {
		t.Fatalf("the gate has %d orders and %d buyers, and the model %d and %d", orders, buyers, len(r.model.ByID), len(r.model.Buyers))
	}
}

var (
	users   = rapid.SampledFrom([]string{"alice", "张三", "1e3", "%d %s", " ", `"=1+1\`})
	notes   = rapid.SampledFrom([]string{"", "", "k", "钥匙 2"})
	moments = rapid.SampledFrom([]domain.Time{0, 0, 0, pinnedStart + second, pinnedStart + 3*second, pinnedStart + 6*second, 253402300799_000000})
	actions = rapid.SampledFrom([]domain.Action{
		domain.Place, domain.Pay, domain.Place, domain.Redeem, domain.Refund, domain.Cancel, domain.Expire, domain.Place, domain.Pay,
		domain.Change, domain.ReadOrder, domain.Create, "repeat", domain.Unredeem, domain.Redeem, domain.Lapse, domain.Void,
	})
)

func (r *race) draw(t *rapid.T) domain.Command {
	c := domain.Command{Action: actions.Draw(t, "action"), ID: newID(), Note: notes.Draw(t, "note"), Actor: "till:东门"}
	c.NewCode = domain.Code("CODE-" + c.ID.String())
	if r.withLists && rapid.IntRange(0, 9).Draw(t, "of a list") < 8 {
		c.Action = listActions.Draw(t, "action on a list")
	}
	if r.model.Version == 0 && rapid.Bool().Draw(t, "create first") {
		c.Action = domain.Create
	}
	switch c.Action { //nolint:exhaustive // The default takes every step of an order.
	case "repeat":
		if len(r.sent) == 0 {
			return r.draw(t)
		}
		r.seen["repeat"]++
		return rapid.SampledFrom(r.sent).Draw(t, "earlier")
	case domain.Create:
		c.Note, c.Terms = "", drawTerms(t)
		if r.withLists {
			drawListTerms(t, c.Terms)
		}
		if r.model.Version > 0 && rapid.Bool().Draw(t, "same terms") {
			c.Terms = new(r.model.Original)
		}
	case domain.Change:
		if r.model.Version == 0 {
			return r.draw(t)
		}
		c.Terms, c.TermsVersion = r.drawChange(t), r.model.TermsVersion-rapid.SampledFrom([]int64{0, 0, 0, 1}).Draw(t, "outdated")
	case domain.Place, domain.Enter, domain.Leave, domain.ReadEntry:
		c.UserID, c.Groups, c.NewTicket = users.Draw(t, "buyer"), groups.Draw(t, "groups"), domain.Ticket("t"+c.ID.String())
	case domain.Serve:
		c.UserID, c.Note = r.drawBuyerToServe(t), ""
	default:
		recent := r.orders[max(0, len(r.orders)-4):]
		c.OrderID = rapid.SampledFrom(append(slices.Clone(recent), newID())).Draw(t, "order")
		if rapid.IntRange(0, 7).Draw(t, "as a buyer") == 7 {
			c.UserID = users.Draw(t, "owner")
		}
		if c.Action == domain.Redeem && rapid.Bool().Draw(t, "by code") {
			c.OrderID, c.ShownCode = 0, "UNKNOWN"
			if order := r.model.ByID[rapid.SampledFrom(append(slices.Clone(recent), 0)).Draw(t, "its order")]; order != nil {
				c.ShownCode = cmp.Or(order.Code, c.ShownCode)
			}
		}
	}
	return c
}

func drawTerms(t *rapid.T) *domain.Terms {
	terms := &domain.Terms{
		Kind: domain.Flash, Title: "a\ttitle\n", Stock: rapid.SampledFrom([]domain.Count{3, 8, 0, 1_000_000_000_000}).Draw(t, "stock"),
		PerUserLimit: rapid.SampledFrom([]domain.Count{1, 3, domain.Unlimited}).Draw(t, "limit"),
		PayWithin:    domain.Duration(rapid.SampledFrom([]domain.Time{second, 2 * second, 0}).Draw(t, "pay within")),
	}
	if rapid.IntRange(0, 3).Draw(t, "kind") == 3 {
		terms.Kind, terms.Stock = domain.Ordinary, domain.Unlimited
	}
	drawWindow(t, terms)
	if rapid.Bool().Draw(t, "for a till") {
		terms.ShopID, terms.PayValue, terms.Currency, terms.Codes = `"东门" %s`, 1<<53-1, "CNY", domain.GeneratedCodes
		terms.Payment = rapid.SampledFrom([]domain.Payment{domain.NoPayment, ""}).Draw(t, "payment")
		terms.UseFrom = rapid.SampledFrom([]domain.Time{0, 0, pinnedStart + second}).Draw(t, "use from")
		terms.UseBy = rapid.SampledFrom([]domain.Time{0, pinnedStart + 4*second}).Draw(t, "use by")
		terms.ValidFor = domain.Duration(rapid.SampledFrom([]domain.Time{0, 2 * second}).Draw(t, "valid for"))
	}
	return terms
}

func drawWindow(t *rapid.T, terms *domain.Terms) {
	terms.BeginsAt, terms.EndsAt = moments.Draw(t, "begins"), moments.Draw(t, "ends")
	if terms.EndsAt <= terms.BeginsAt {
		terms.EndsAt = 0
	}
}

func (r *race) drawChange(t *rapid.T) *domain.Terms {
	terms := r.model.Terms
	terms.Paused, terms.VoidedBy, terms.Visibility = false, "", ""
	if r.withLists && rapid.Bool().Draw(t, "change the list") {
		drawListChange(t, &terms)
		return &terms
	}
	switch rapid.IntRange(0, 7).Draw(t, "change") {
	case 0:
		if terms.Kind == domain.Flash {
			terms.Stock = max(0, domain.Count(r.model.Sold())+rapid.SampledFrom([]domain.Count{2, 0, -1}).Draw(t, "stock"))
		}
	case 1:
		drawWindow(t, &terms)
	case 2:
		terms.Paused = true
	case 3:
		terms.Paused, terms.VoidedBy = true, domain.ByOperator
	case 4:
		terms.PayValue = 100
	case 5:
		terms.Visibility = domain.Hidden
	case 6:
		terms.UseBy = min(2*terms.UseBy, terms.UseBy+second)
	}
	return &terms
}
