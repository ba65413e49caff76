package chaos

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	racesOfEachKind = 10
	// raceLatency lets both instances read an order before either one's write reaches the gate.
	raceLatency = 25 * time.Millisecond
)

// raceKind is two steps that an order's status allows, and of which only one may take effect.
type raceKind struct {
	status string
	steps  [2]action
	// atTills says that two tills are shown the order's code.
	atTills bool
}

var raceKinds = []raceKind{
	{status: "unpaid", steps: [2]action{pay, cancel}},
	{status: "unpaid", steps: [2]action{cancel, cancel}},
	{status: "paid", steps: [2]action{redeem, redeem}},
	{status: "paid", steps: [2]action{redeem, redeem}, atTills: true},
	{status: "paid", steps: [2]action{refund, redeem}},
}

func (k raceKind) counter() counter {
	if k.atTills {
		return "races of two tills for one code"
	}
	return counter("races of " + k.steps[0] + " against " + k.steps[1])
}

// race sends rival steps for one order to two instances at the same moment, for many orders.
func (c *crowd) race(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	slowDown := func(request []byte) {
		if bytes.Contains(request, []byte("{"+rushed.id+"}")) {
			time.Sleep(raceLatency)
		}
	}
	for _, i := range c.instances {
		defer i.routes[theGate].intercept(slowDown)()
	}
	var races sync.WaitGroup
	for _, kind := range raceKinds {
		for _, idle := range c.takeIdle(kind.status, racesOfEachKind) {
			rivals := c.newRivals(kind, idle)
			at := c.rolls.IntN(instanceCount)
			races.Go(func() {
				if wasRace(c.sendRivals(rivals, at)) {
					c.tally.add(kind.counter(), 1)
				}
			})
		}
	}
	races.Wait()
}

func (c *crowd) newRivals(kind raceKind, idle coupon) (rivals [2]operation) {
	for side, step := range kind.steps {
		rivals[side] = operation{Action: step, Voucher: rushed.id, Order: idle.order, Token: c.newToken()}
		if kind.atTills {
			rivals[side] = idle.shownAt(tills[side], c.newToken(), c.rolls)
		}
	}
	if kind.atTills && c.rolls.IntN(2) == 0 { // Each till numbers its own receipts.
		rivals[1].Token = rivals[0].Token
	}
	return rivals
}

func (c *crowd) sendRivals(rivals [2]operation, at int) (a, b operation) {
	var clients sync.WaitGroup
	clients.Go(func() { a = c.send(c.connections[at], rivals[0]) })
	clients.Go(func() { b = c.send(c.connections[(at+1)%instanceCount], rivals[1]) })
	clients.Wait()
	return a, b
}

// wasRace says whether both steps were under way at once, both were decided, and one succeeded.
func wasRace(a, b operation) bool {
	overlapped := a.Call < b.Return && b.Call < a.Return
	decided := !a.undecided() && !b.undecided()
	return overlapped && decided && (a.Outcome == ok || b.Outcome == ok)
}
