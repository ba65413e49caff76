package redisscripts

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit"
)

// prepared is a command that has been decided on a reading, and not yet written.
type prepared struct {
	*voucher
	proposer
}

func (v *voucher) prepare(command domain.Command) *prepared {
	p := &prepared{voucher: v}
	p.add(Command{Command: &command})
	must(p.readAndDecide(ctx, v.Gate, &Call{VoucherID: v.id}))
	return p
}

func (p *prepared) send(call *Call) *Round {
	return must(p.runRound(ctx, call, work{proposals: p.proposals.args}))
}

func (p *prepared) write() domain.Answer {
	round := p.send(&Call{VoucherID: p.id})
	return must(p.answer(0, round.answerLines, round.Now))
}

func step(action domain.Action, order domain.ID) domain.Command {
	return domain.Command{Action: action, ID: newID(), OrderID: order}
}

func (v *voucher) restock(stock domain.Count) domain.Command {
	terms := v.log.Terms
	terms.Stock = stock
	return domain.Command{Action: domain.Change, ID: newID(), Terms: &terms, TermsVersion: v.log.TermsVersion}
}

func (v *voucher) run(commands ...domain.Command) { v.commit(v.decide("a", commands...)) }

func (v *voucher) setClock(now domain.Time) {
	must(v.client.HSet(ctx, key(v.id, "gate"), "at", decimal(now)).Result())
}

func TestAProposalIsWrittenOnlyIfWhatItRestsOnStillHolds(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		type sale struct {
			*voucher
			first, second domain.ID
		}
		on := func(action domain.Action) func(sale) domain.Command {
			return func(s sale) domain.Command { return step(action, s.first) }
		}
		cutTo := func(stock domain.Count) func(sale) domain.Command {
			return func(s sale) domain.Command { return s.restock(stock) }
		}
		anotherOrder := func(s sale) { s.run(place("bob", "")) }
		cancelSecond := func(s sale) { s.run(step(domain.Cancel, s.second)) }
		for name, row := range map[string]struct {
			clock     domain.Time
			command   func(sale) domain.Command
			meanwhile func(sale)
			want      domain.Outcome
		}{
			"a payment beside an order":         {0, on(domain.Pay), anotherOrder, domain.Done},
			"a payment beside another's step":   {0, on(domain.Pay), cancelSecond, domain.Done},
			"a payment just in time":            {0, on(domain.Pay), func(s sale) { s.setClock(pinnedStart + second - 1) }, domain.Done},
			"a payment whose time runs out":     {0, on(domain.Pay), func(s sale) { s.setClock(pinnedStart + second) }, Conflict},
			"an expiry whose clock goes back":   {second, on(domain.Expire), func(s sale) { s.setClock(pinnedStart) }, Conflict},
			"a payment after a cancellation":    {0, on(domain.Pay), func(s sale) { s.run(step(domain.Cancel, s.first)) }, Conflict},
			"a refusal whose order moves":       {0, on(domain.Redeem), func(s sale) { s.run(step(domain.Pay, s.first)) }, Conflict},
			"a cancellation whose buyer moves":  {0, on(domain.Cancel), cancelSecond, Conflict},
			"a payment after a change of terms": {0, on(domain.Pay), func(s sale) { s.run(s.restock(9)) }, Conflict},
			"a cut that an order still allows":  {0, cutTo(3), anotherOrder, domain.Done},
			"a cut that an order overtakes":     {0, cutTo(2), anotherOrder, Conflict},
			"a refused cut that now would fit":  {0, cutTo(1), cancelSecond, Conflict},
		} {
			terms := flash(10)
			terms.PerUserLimit, terms.PayWithin = 2, domain.Duration(second)
			v, orders := onSale(g, terms), []domain.Command{place("ann", ""), place("ann", "")}
			v.setClock(pinnedStart)
			v.run(orders...)
			s := sale{v, orders[0].ID, orders[1].ID}
			s.setClock(pinnedStart + row.clock)

			decided := s.prepare(row.command(s))
			row.meanwhile(s)
			before := s.log.Version
			answer := decided.write()
			s.run()
			if wrote := s.log.Version > before; answer.Outcome != row.want || wrote != (row.want == domain.Done) {
				t.Errorf("%s: got %s, want %s; an event was written: %t", name, answer.Outcome, row.want, wrote)
			}
			if row.want == domain.Done && (answer.DependsOn != s.log.Version || answer.Now != s.log.At) {
				t.Errorf("%s: the answer %+v lacks the stamps of %+v", name, answer, s.log.Tally)
			}
			wantRecordsOf(t, v, v.log)
		}
	})
}

func TestARefusalToEndAVoidLastsOnlyWhileAnOrderIsUnpaid(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, first, last := onSale(g, flash(10)), place("ann", ""), place("bob", "")
		v.run(first, last)
		void := v.restock(10)
		void.Terms.Paused, void.Terms.VoidedBy = true, domain.ByOperator
		v.run(void)
		resume := v.restock(10)
		resume.Terms.Paused, resume.Terms.VoidedBy = false, ""

		wantOutcomes(t, must(g.Attempt(ctx, v.call("a", step(domain.Void, first.ID), resume))), domain.Done, domain.HasOrders)
		wantOutcomes(t, must(g.Attempt(ctx, v.call("a", step(domain.Void, last.ID), resume))), domain.Done, Conflict)
		wantOutcomes(t, must(g.Attempt(ctx, v.call("a", resume))), domain.Done)
	})
}

func TestManyStepsOfOneBuyerTakeOneChunk(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		terms := flash(100)
		terms.PerUserLimit = 50
		v := onSale(g, terms)
		var orders, cancellations []domain.Command
		for i := range 50 {
			orders = append(orders, place("firm", ""))
			cancellations = append(cancellations, step(domain.Cancel, orders[i].ID))
		}
		v.run(orders...)
		round := v.decide("a", cancellations...)
		v.commit(round)
		if len(round.Outbox) != 1 || v.log.Remaining != 100 {
			t.Fatalf("%d chunks have left %d units", len(round.Outbox), v.log.Remaining)
		}
		wantRecordsOf(t, v, v.log)
	})
}

func TestRivalStepsInOneBatchFreeOneUnit(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, order := onSale(g, flash(10)), place("ann", "")
		v.run(order)
		round := must(g.Attempt(ctx, v.call("a", step(domain.Cancel, order.ID), step(domain.Cancel, order.ID))))
		wantOutcomes(t, round, domain.Done, Conflict)
	})
}

func TestTermsOfAForgottenVersionAreNotTakenForTheirSuccessor(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := onSale(g, flash(10))
		v.decide("a", v.restock(20))
		late := v.restock(30)
		late.TermsVersion = 2
		decided := v.prepare(late)
		v.reload() // Version 2 is forgotten, and goes to other terms.
		v.run(v.restock(5))
		if answer := decided.write(); answer.Outcome != Conflict {
			t.Fatalf("got %+v", answer)
		}
	})
}

func TestAScriptThatRunsTwiceWritesOnce(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, order := onSale(g, flash(10)), place("ann", "")
		v.run(order)
		for _, command := range []domain.Command{step(domain.Cancel, order.ID), v.restock(5)} {
			decided := v.prepare(command)
			first, again := decided.send(v.call("a")), decided.send(v.call("a"))
			if first.Receipt == "" || again.answerLines != string(Conflict) {
				t.Fatalf("%s: got %q and then %q", command.Action, first.answerLines, again.answerLines)
			}
			round := v.decide("a", command)
			wantOutcomes(t, round, domain.Done)
			if round.Version != first.Version {
				t.Fatalf("%s: the version went from %d to %d", command.Action, first.Version, round.Version)
			}
			v.commit(round)
		}
	})
}

func TestTheScriptStampsPayByIntoEventAndRecord(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		terms := flash(10)
		terms.PayWithin = domain.Duration(second)
		v := onSale(g, terms)
		decided := v.prepare(place("ann", "key"))
		v.setClock(pinnedStart)
		v.run(place("bob", ""))
		order := decided.write().Order
		v.run()
		if order != *v.log.ByID[order.ID] || order.Version != 3 || order.PayBy != pinnedStart+second {
			t.Fatalf("the answer has %+v, and the log %+v", order, v.log.ByID[order.ID])
		}
		wantRecordsOf(t, v, v.log)
	})
}

func TestSeveralEventsOfOneCommandAreStampedInTurn(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, order := onSale(g, flash(10)), place("ann", "")
		v.run(order)
		// This joins a payment and its refund.
		decided := v.prepare(step(domain.Pay, order.ID))
		p := &decided.proposer
		p.needs[0] = append(p.needs[0], recordID{buyersTable, "ann"})
		must(p.readAndDecide(ctx, g, &Call{VoucherID: v.id}))
		both := p.decisions[0]
		clear(p.read.written)
		refund := must(p.sale.Propose(v.id, new(step(domain.Refund, order.ID)), p.read.now))
		both.Events = append(both.Events, refund.Events...)
		p.proposals = proposals{}
		must(0, p.proposals.add(p.read, p.commands[0], p.needs[0], p.sale, &both))

		v.run(place("bob", ""))
		decided.write()
		v.run()
		if v.log.Version != 5 || v.log.Remaining != 9 || !must(v.Inspect(ctx, v.id)).Whole {
			t.Fatalf("got %+v", v.log.Tally)
		}
		wantRecordsOf(t, v, v.log)
	})
}

func TestAnOutboxPassesOnFieldsThatThisVersionDoesNotKnow(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, order := onSale(g, flash(10)), place("ann", "")
		v.run(order)
		decided := v.prepare(step(domain.Pay, order.ID))
		const later = `"channel":{"shop": "东门", "till":7.0}`
		draft := &decided.proposals.args[len(decided.proposals.args)-1]
		*draft = strings.Replace(*draft, "{", "{"+later+",", 1)
		decided.write()
		if data := string(v.decide("another").Outbox[0].Entries[0].Data); !strings.Contains(data, later) {
			t.Fatalf("got %s", data)
		}
	})
}

func TestNoFieldOfARecordIsForgotten(t *testing.T) {
	var fill func(reflect.Value)
	fill = func(value reflect.Value) {
		switch {
		case value.CanInt():
			value.SetInt(7)
		case value.Kind() == reflect.String:
			value.SetString("7")
		default:
			for _, field := range value.Fields() {
				fill(field)
			}
		}
	}
	var order domain.Order
	var buyer domain.Buyer
	fill(reflect.ValueOf(&order).Elem())
	fill(reflect.ValueOf(&buyer).Elem())
	var undo domain.Undo
	fill(reflect.ValueOf(&undo).Elem())
	order.Undos = domain.UndosOf([]domain.Undo{undo, undo})
	order.Price = domain.Price{} // The terms have it.
	sale := &domain.Sale{ByID: map[domain.ID]*domain.Order{7: &order}, Buyers: map[string]domain.Buyer{"7": buyer}}
	ids := []recordID{{ordersTable, "7"}, {buyersTable, "7"}}
	read := reading{voucher: domain.Voucher{ID: "7"}, records: map[recordID]string{}}
	for _, id := range ids {
		read.records[id] = id.table.encode(&codec{}, sale, id.key)
	}
	again := newPartialSale()
	must(0, read.fill(again, ids))
	if *again.ByID[7] != order || again.Buyers["7"] != buyer {
		t.Fatalf("got %+v and %+v", again.ByID[7], again.Buyers["7"])
	}
}

// This test is not parallel, since it adds a table for its own length.
func TestANewSortedTableNeedsNoWordInAnyScript(t *testing.T) {
	isPaid := func(sale *domain.Sale, key string) bool {
		return sale.ByID[idOf(key)] != nil && sale.ByID[idOf(key)].Status == domain.Paid
	}
	payments := &table{
		name: "payments-sorted", keyOf: ordersTable.keyOf, read: func(*codec, *domain.Sale, string) {},
		keys: func(sale *domain.Sale, visit func(string)) {
			ordersTable.keys(sale, func(key string) {
				if isPaid(sale, key) {
					visit(key)
				}
			})
		},
		write: func(c *codec, sale *domain.Sale, key string) {
			if isPaid(sale, key) {
				c.version(&sale.ByID[idOf(key)].Version)
			}
		},
	}
	defer func(before []*table) { tables = before }(tables)
	tables = append(slices.Clone(tables), payments)

	for _, url := range []string{testkit.Redis(t).URL(), testkit.Miniredis(t)} {
		v := onSale(connect(t, url), flash(10))
		a, b, c := place("a", ""), place("b", ""), place("c", "")
		v.run(a, b, c, step(domain.Pay, c.ID), step(domain.Pay, b.ID))
		v.reload()
		v.run(step(domain.Pay, a.ID), step(domain.Redeem, b.ID))
		wantRecordsOf(t, v, v.log)
		sorted := key(v.id, payments.name)
		if got := must(v.client.ZRange(ctx, sorted, 0, -1).Result()); !slices.Equal(got, []string{c.ID.String(), a.ID.String()}) {
			t.Fatalf("the table holds %v", got)
		}
		must(v.client.ZRem(ctx, sorted, a.ID.String()).Result())
		if round := v.decide("a"); round.State != Stale {
			t.Fatalf("a gate that has lost a record is %s", round.State)
		}
	}
}
