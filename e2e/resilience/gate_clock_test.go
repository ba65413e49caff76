package resilience_test

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const day = 24 * time.Hour

func wantOfToday(t *testing.T, what string, at time.Time) {
	t.Helper()
	if time.Since(at).Abs() > time.Hour {
		t.Errorf("%s is of %s", what, at)
	}
}

func wantOrderOfToday(t *testing.T, order domain.Event) {
	t.Helper()
	const idEpoch = 1640995200
	wantOfToday(t, "the order", order.At.UTC())
	wantOfToday(t, "its id", time.Unix(int64(order.OrderID>>32)+idEpoch, 0))
}

// Only miniredis has a clock that a test can set.
func TestAGateWithAWrongClockDecidesNothing(t *testing.T) {
	t.Parallel()
	gate := miniredis.RunT(t)
	d := &rig.Deployment{T: t, Broker: rig.JetStream, RedisURL: "redis://" + gate.Addr(), LogURL: testkit.NATS(t).URL(), PostgresURL: testkit.Database(t)}
	instance := d.Serve()
	s := newSale(t, instance.Client, "sale", 10)
	s.sell(1)

	tomorrow := time.Now().Add(day)
	clocks := "the gate's clock says " + tomorrow.UTC().Format(time.RFC3339) + " and this instance's says "
	gate.SetTime(tomorrow)
	rig.Mentions(t, s.order("ann").Want(t, "unavailable").Get("detail"), clocks)
	instance.AwaitLogs(t, clocks)
	rig.Mentions(t, d.MustRun(1, "doctor").Stdout, "the gate's clock says", "ahead of")

	instance.Kill()
	instance.Start()
	testkit.Eventually(t, "the instance to listen", func() bool { return instance.Do(rig.Request{Path: "/healthz"}).Status == 200 })
	rig.Mentions(t, instance.Do(rig.Request{Path: "/readyz"}).Want(t, "unavailable").Get("detail"), clocks)

	gate.SetTime(time.Time{})
	s.insist("ann").Want(t, "201")
	for _, order := range d.Events("sale")[1:] {
		wantOrderOfToday(t, order)
	}
}

func TestARepairBringsAVoucherBackFromTomorrow(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		instance := d.Serve("--roles", "api")
		events := pastSale("sale", 1)
		terms := events[0].Terms
		terms.EndsAt, events[1].At = domain.TimeOf(time.Now().Add(day/2)), domain.TimeOf(time.Now().Add(day))
		appendToLog(d, events...)
		readVoucher(instance, "sale").Want(t, "200")
		placeOrder(instance, "sale", "ann").Want(t, "ended")

		appendToLog(d, repairOf(events[1], terms, 3))
		testkit.Eventually(t, "the sale to be open", func() bool { return instance.Voucher("sale").Get("status") == "open" })
		id := placeOrder(instance, "sale", "ann").Want(t, "201").Get("id")
		order := d.Events("sale")[3]
		if order.OrderID.String() != id {
			t.Fatalf("the log has %+v", order)
		}
		wantOrderOfToday(t, order)
	})
}
