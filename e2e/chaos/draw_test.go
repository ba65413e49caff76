package chaos

import (
	"context"
	"math/rand/v2"
	"time"

	"voucherd/internal/pause"
	"voucherd/internal/testkit/drand"
)

// leastTickets is more than the draw has units.
const leastTickets = 10

// farAhead is where draw_at waits until there are enough tickets, however slow the machine is.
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

// bringDraw makes the draw fall due in the storm, and has the beacon misbehave when its round is due.
func (r *run) bringDraw(ctx context.Context) {
	dice := r.dice(3)
	beaconFault, hold, lead := pick(dice, beaconFaults), between(dice, 400*time.Millisecond, time.Second), between(dice, time.Second, 3*time.Second)
	if r.beacon != nil { // Its margin takes most of the storm.
		lead /= 4
	}
	c := r.newClient(r.world, "drawer", dice, 600*time.Millisecond)
	var seen drawView
	for !seen.isClosed() {
		if !pause.For(ctx, 100*time.Millisecond) {
			return
		}
		seen = c.ask(operation{Action: readDraw, Voucher: drawn.id}).Draw
		if seen.Entries >= leastTickets && time.Until(seen.DrawAt) > farAhead/2 {
			c.ask(operation{Action: patch, Voucher: drawn.id, Token: c.newToken(), Stock: c.highestStock(drawn), DrawAt: time.Now().Add(lead)})
		}
	}
	r.T.Logf("%6.2fs the draw is closed, with %d tickets", seen.ClosedAt.Sub(r.start).Seconds(), seen.Entries)
	if r.beacon == nil || seen.isHeld() {
		return
	}
	justBefore := r.beacon.Chain.DueAt(seen.Round).UTC().Add(-100 * time.Millisecond)
	if pause.For(ctx, time.Until(justBefore)) {
		r.inflict(beaconFault, dice, hold)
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
