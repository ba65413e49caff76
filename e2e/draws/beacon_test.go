package draws

import (
	"strconv"
	"testing"

	"voucherd/internal/testkit/drand"
	"voucherd/internal/testkit/rig"
)

// wantHeldAsClosed waits for the winners, and wants the closing to stand and its round to be used.
func wantHeldAsClosed(t *testing.T, d *rig.Deployment, i *rig.Instance, beacon *drand.Beacon, closed rig.Reply) {
	t.Helper()
	drawn := awaitStatus(t, i, "drawn")
	for _, field := range []string{"closed_at", "entries", "entries_digest", "round"} {
		if drawn.Get(field) != closed.Get(field) {
			t.Fatalf("%s has changed from\n%s to\n%s", field, closed, drawn)
		}
	}
	round, err := strconv.ParseInt(closed.Get("round"), 10, 64)
	rig.Check(t, err)
	if _, randomness := beacon.Sign(round); drawn.Get("randomness") != randomness {
		t.Fatalf("got %s, want the randomness %s", drawn, randomness)
	}
	awaitWinners(t, d, i)
	wantSteps(t, d, 1, 1, stock)
	rig.Mentions(t, verify(t, 0, i.URL, "--beacon-chain", beacon.ChainFile), "PASS")
}

func TestAFaultyBeaconDelaysTheDrawAndChangesNothing(t *testing.T) {
	t.Parallel()
	d, beacon := rig.New(t, rig.JetStream), drand.Start(t)
	beacon.Set(drand.Down)
	i := d.Serve(beacon.Flags()...)
	openDraw(t, i)
	rig.Mentions(t, verify(t, 2, i.URL, "--beacon-chain", beacon.ChainFile), "has not been drawn", "no ticket is fixed")
	i.DrawSoon(voucherID)
	closed := awaitStatus(t, i, "closed")
	late := enter(t, i, "latecomer").Get("ticket")
	rig.Mentions(t, verify(t, 2, i.URL, "--beacon-chain", beacon.ChainFile), "has not been drawn", closed.Get("entries_digest"), "Round "+closed.Get("round"))

	for _, fault := range []drand.Fault{drand.Down, drand.WrongRound, drand.WrongSignature} {
		beacon.Set(fault)
		awaitAnotherFailedPass(t, i)
		if draw := readDraw(t, i); string(draw.Body) != string(closed.Body) {
			t.Fatalf("under fault %d the draw has become %s", fault, draw)
		}
	}
	wantSteps(t, d, 1, 0, 0)

	beacon.Set(drand.None)
	wantHeldAsClosed(t, d, i, beacon, closed)
	if entry := rig.Retry(func() rig.Reply { return i.Entry(voucherID, "latecomer") }); entry.Get("position") != strconv.Itoa(entrants-stock+1) {
		t.Errorf("the latecomer is not the last: %s", entry)
	}
	rig.Mentions(t, verify(t, 1, i.URL, "--beacon-chain", beacon.ChainFile, "--ticket", late), "is not in the draw")
}

func TestADrawOutlivesItsInstanceAndNeverChangesItsSource(t *testing.T) {
	t.Parallel()
	d, beacon := rig.New(t, rig.RedisStreams), drand.Start(t)
	beacon.Set(drand.Down) // So the kill comes before the draw, however slow this test is.
	first := d.Serve(beacon.Flags()...)
	openDraw(t, first)
	first.DrawSoon(voucherID)
	closed := awaitStatus(t, first, "closed")
	first.Kill()
	beacon.Set(drand.None)

	withoutBeacon := d.Serve()
	withoutBeacon.AwaitLogs(t, "this instance has no --beacon-url")
	awaitAnotherFailedPass(t, withoutBeacon)
	wantSteps(t, d, 1, 0, 0)

	first.Start()
	first.AwaitReady()
	wantHeldAsClosed(t, d, withoutBeacon, beacon, closed)
}
