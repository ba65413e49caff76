package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"voucherd/internal/pause"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/drand"
	"voucherd/internal/testkit/rig"
)

// earlyTickets is more than the draw has units.
const earlyTickets = 12

const drawGrace = 3 * time.Second

// farAhead is where draw_at waits until the early tickets are in, however slow the machine is.
const farAhead = 24 * time.Hour

// usesBeacon picks one seed in three, so that seeds with and without a backup have both sources.
func usesBeacon(seed uint64) bool { return seed%3 == 2 }

var beaconFaults = []fault{
	{"beacon down", onBeacon(drand.Down)},
	{"beacon gives a wrong round", onBeacon(drand.WrongRound)},
	{"beacon gives a wrong signature", onBeacon(drand.WrongSignature)},
}

func onBeacon(misbehaviour drand.Fault) func(*world, *rand.Rand, time.Duration) error {
	return func(w *world, _ *rand.Rand, hold time.Duration) error {
		w.beacon.Set(misbehaviour)
		time.Sleep(hold)
		w.beacon.Set(drand.None)
		return nil
	}
}

// scheduleDraw runs just before the storm, so that the draw has tickets and falls due among the faults.
func (r *run) scheduleDraw() {
	c := r.newClient(r.world, "drawer", r.dice(3), 30*time.Second)
	for i := range earlyTickets {
		r.lobby.note(c.ask(entrant{drawn.id, fmt.Sprint("entrant-", i)}.wish(enter)))
	}
	lead := between(c.dice, time.Second, 4*time.Second)
	if r.beacon != nil { // Its margin takes most of the storm.
		lead /= 3
	}
	testkit.Eventually(r.T, "draw_at to be set", func() bool {
		answer := c.ask(operation{Action: patch, Voucher: drawn.id, Token: c.newToken(), Stock: int64(drawn.stock), DrawAt: time.Now().Add(lead)})
		return answer.Outcome == ok || answer.Outcome == "draw_has_come" && time.Until(c.readDraw().DrawAt) < 0
	})
}

// followDraw has the beacon misbehave just when its round is due, and notes how far the draw comes in the storm.
func (r *run) followDraw(ctx context.Context) {
	c := r.newClient(r.world, "follower", r.dice(4), 600*time.Millisecond)
	beaconFault, hold := pick(c.dice, beaconFaults), between(c.dice, 400*time.Millisecond, time.Second)
	closed, isClosed := c.awaitDraw(ctx, draw.isClosed)
	if !isClosed {
		return
	}
	r.T.Logf("%6.2fs the draw is closed, with %d tickets", closed.ClosedAt.Sub(r.start).Seconds(), closed.Entries)
	if r.beacon != nil && !closed.isHeld() {
		justBefore := r.beacon.Chain.DueAt(closed.Round).UTC().Add(-100 * time.Millisecond)
		if pause.For(ctx, time.Until(justBefore)) {
			r.inflict(beaconFault, c.dice, hold)
		}
	}
	if _, isHeld := c.awaitDraw(ctx, draw.isHeld); isHeld {
		r.T.Logf("%6.2fs the draw is held", time.Since(r.start).Seconds())
		r.drawnInStorm.Store(true)
	}
}

// waitsForDraw keeps the storm going a little longer. A draw that is later still meets the loss of the log instead.
func (r *run) waitsForDraw() bool {
	return !r.drawnInStorm.Load() && time.Since(r.start) < stormTime+drawGrace
}

func (c *client) awaitDraw(ctx context.Context, hasCome func(draw) bool) (drawView, bool) {
	for pause.For(ctx, 100*time.Millisecond) {
		if seen := c.readDraw(); hasCome(seen.draw) {
			return seen, true
		}
	}
	return drawView{}, false
}

// readDraw is empty if there was no answer.
func (c *client) readDraw() drawView {
	return c.ask(operation{Action: readDraw, Voucher: drawn.id}).Draw
}

func (r *run) verifyDraw(found *violations) {
	args := []string{"draw", "verify", "--url", r.instances[0].URL, drawn.id}
	if r.beacon != nil {
		args = append(args, "--beacon-chain", r.beacon.ChainFile)
	}
	if result := rig.Run(r.T, r.Dir, args...); result.Exit != 0 {
		found.add(toolFailed, "%v: exit %d\n%s", args, result.Exit, result)
	}
}

// listCounts are the summary's rows for a log.
func listCounts(log []event) map[string]int {
	counts := map[string]int{}
	offers := map[string]bool{}
	for _, e := range log {
		switch {
		case !isListed(e.Voucher):
		case e.Type == "EntryMade":
			counts["entries"]++
		case e.Type == "EntryLeft":
			counts["entries that left"]++
		case e.Type == "VoucherOrdered" && e.Ticket == "":
			counts["direct orders"]++
		case e.Type == "VoucherOrdered":
			counts["offers"]++
			offers[e.Order] = true
		case offers[e.Order]:
			counts["offers "+moves[e.Type].to]++
		case e.Type == "DrawClosed":
			counts["tickets in draws"] += e.Draw.Entries
		case e.Type == "DrawHeld" && e.Draw.Round == 0:
			counts["draws, local"]++
		case e.Type == "DrawHeld":
			counts["draws by the beacon"]++
		}
	}
	return counts
}
