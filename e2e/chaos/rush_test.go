package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"voucherd/internal/pause"
	"voucherd/internal/testkit/rig"
)

const (
	// waveBuyers is above the 100 commands from which an instance decides ahead.
	waveBuyers = 130
	// waveSteps is how many earlier orders a wave pays, and how many it cancels.
	waveSteps = 20
	// rushStock serves the first wave in full, and runs out among the later ones.
	rushStock = 2 * waveBuyers
)

// rushed is the crowd's voucher. The shoppers leave it alone, and each round restocks it.
var rushed = voucher{id: "rushed", stock: 1, limit: 1, hasCodes: true}

// crowd is hundreds of clients on one voucher. It plays rounds: a rush, and then races.
type crowd struct {
	*run
	connections []*rig.Client
	// rolls are the dice of the current round.
	rolls  *rand.Rand
	tokens int

	mu sync.Mutex
	// idle are the orders that no client is working on, by the status that was last reported.
	idle map[string][]coupon
}

// wave is requests that are sent at the same moment, each by a client of its own.
type wave struct {
	// name starts each buyer's id, so it shows in the wave's calls to the gate and the log.
	name     string
	requests []operation
}

func newCrowd(r *run) *crowd {
	return &crowd{run: r, connections: r.connect(6 * time.Second), idle: map[string][]coupon{}}
}

func (c *crowd) play(ctx context.Context) {
	for round := 0; pause.For(ctx, 300*time.Millisecond); round++ {
		if c.inOvertime() && !c.waitsForCrowd() {
			return // The run waits only for the shoppers, whom a crowd starves on a slow machine.
		}
		c.rolls = c.dice(1000 + round)
		if !c.placeEarlyOrders(ctx) {
			continue
		}
		if stock, restocked := c.restock(rushStock); restocked {
			c.rush(ctx, stock)
			c.race(ctx)
		}
	}
}

// placeEarlyOrders makes sure that the waves have orders to pay and cancel.
func (c *crowd) placeEarlyOrders(ctx context.Context) bool {
	const needed = 6 * waveSteps
	if len(c.idle["unpaid"]) >= needed {
		return true
	}
	if _, restocked := c.restock(needed); !restocked {
		return false
	}
	c.sendWave(ctx, c.newOrders(needed), c.rolls.IntN(instanceCount))
	return true
}

// restock puts that many units on sale, and returns the new stock.
func (c *crowd) restock(units int64) (stock int64, restocked bool) {
	connection := pick(c.rolls, c.connections)
	read := c.send(connection, operation{Action: readVoucher, Voucher: rushed.id})
	if read.Outcome != ok {
		return 0, false
	}
	stock = read.Seen.Stock - read.Seen.Remaining + units
	changed := c.send(connection, operation{Action: patch, Voucher: rushed.id, Token: c.newToken(), Stock: stock})
	return stock, changed.Outcome == ok
}

// rush brings one instance to where a real sale keeps it: one large append is under way, and the
// commands of the next are decided meanwhile. Load alone gets there only by luck, so each of the
// instance's calls is held back until the next wave has queued behind it.
func (c *crowd) rush(ctx context.Context, stock int64) {
	at := c.rolls.IntN(instanceCount)
	target, other := c.instances[at], (at+1)%instanceCount
	opener, first, second, elsewhere := c.newOrders(1), c.newWave(), c.newWave(), c.newWave()
	change := operation{Action: patch, Voucher: rushed.id, Token: c.newToken(), Stock: stock + 10, Paused: c.rolls.IntN(4) == 0}
	second.requests = append(second.requests, change)

	openerCall, firstCall, firstAppend := newHold(opener.name), newHold(first.name), newHold(first.name)
	defer target.routes[theGate].intercept(openerCall.apply, firstCall.apply)()
	defer target.routes[theLog].intercept(firstAppend.apply)()
	var running sync.WaitGroup
	defer running.Wait()

	running.Go(func() { c.sendWave(ctx, opener, at) })
	openerCall.awaitRequest(ctx)
	running.Go(func() { c.sendWave(ctx, first, at) })
	c.awaitQueued(ctx, target, first, openerCall)
	openerCall.release()

	firstCall.awaitRequest(ctx)
	running.Go(func() { c.sendWave(ctx, second, at) })
	c.awaitQueued(ctx, target, second, firstCall)
	aheadBefore := c.tally.get(decidedAhead)
	firstCall.release()

	firstAppend.awaitRequest(ctx)
	isAhead := firstAppend.holdUntil(ctx, func() bool {
		c.scrape(target)
		return c.tally.get(decidedAhead) > aheadBefore
	})
	running.Go(func() { c.sendWave(ctx, elsewhere, other) })
	// The other faults seldom fall into this short moment, so the rush aims one at it.
	needsCalm := c.waitsForCrowd() && c.tally.get(aimedFaults) > 0
	if isAhead && !needsCalm {
		f, lasting, own := pick(c.rolls, c.deck), rollHold(c.rolls), rand.New(rand.NewPCG(c.rolls.Uint64(), 0))
		running.Go(func() { c.inflict(f, own, lasting) })
		c.tally.add(aimedFaults, 1)
	}
	pause.For(ctx, between(c.rolls, 0, 50*time.Millisecond))
	firstAppend.release()

	running.Wait()
	c.scrape(target)
	c.tally.add(rushes, 1)
}

func (c *crowd) awaitQueued(ctx context.Context, i *instance, w wave, behind *hold) {
	behind.holdUntil(ctx, func() bool { return c.scrape(i).queued >= len(w.requests) })
}

func (c *crowd) newToken() string {
	c.tokens++
	return fmt.Sprint("crowd-", c.tokens)
}

// newOrders are by buyers who have not ordered before.
func (c *crowd) newOrders(buyers int) wave {
	w := wave{name: c.newToken() + "-buyer-"}
	for i := range buyers {
		o := operation{Action: order, Voucher: rushed.id, User: fmt.Sprint(w.name, i)}
		if c.rolls.IntN(3) > 0 {
			o.Token = c.newToken()
		}
		w.requests = append(w.requests, o)
	}
	return w
}

// newWave mixes new orders with buyers who press twice, payments, cancellations and reads.
func (c *crowd) newWave() wave {
	w := c.newOrders(waveBuyers)
	w.requests = append(w.requests, w.requests[:waveSteps/2]...)
	for _, step := range []action{pay, cancel} {
		for i, idle := range c.takeIdle("unpaid", waveSteps) {
			w.requests = append(w.requests, operation{Action: step, Voucher: rushed.id, Order: idle.order, Token: c.newToken()})
			if i%4 == 0 {
				w.requests = append(w.requests, operation{Action: readOrder, Voucher: rushed.id, Order: idle.order})
			}
		}
	}
	w.requests = append(w.requests, operation{Action: readVoucher, Voucher: rushed.id})
	c.rolls.Shuffle(len(w.requests), func(i, j int) { w.requests[i], w.requests[j] = w.requests[j], w.requests[i] })
	return w
}

// sendWave returns once all have an answer. A client that gets no decision tries the next instance.
func (c *crowd) sendWave(ctx context.Context, w wave, at int) {
	var clients sync.WaitGroup
	for _, request := range w.requests {
		clients.Go(func() {
			answer := c.send(c.connections[at], request)
			if answer.undecided() && ctx.Err() == nil {
				answer = c.send(c.connections[(at+1)%instanceCount], request)
			}
			if answer.Outcome == ok && (answer.Action == order || answer.Action == pay) {
				c.putIdle(answer.Status, couponOf(answer))
			}
		})
	}
	clients.Wait()
}

func (c *crowd) putIdle(status string, idle coupon) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.idle[status], idle) {
		c.idle[status] = append(c.idle[status], idle)
	}
}

func (c *crowd) takeIdle(status string, most int) []coupon {
	c.mu.Lock()
	defer c.mu.Unlock()
	orders := c.idle[status]
	n := min(most, len(orders))
	c.idle[status] = orders[n:]
	return orders[:n]
}
