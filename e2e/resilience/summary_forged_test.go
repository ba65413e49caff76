package resilience_test

import (
	"testing"

	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

// The counts of this event follow, so only a fold of the orders shows that it is broken.
func TestAReadTakesNoBrokenEventForCommitted(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		instance := d.Serve("--roles", "api")
		events := pastSale("sale", 2)
		appendToLog(d, events[:2]...)
		placeOrder(instance, "sale", "buyer-0").Want(t, "already_ordered")

		forged := events[2]
		forged.OrderID, forged.CommandID = events[1].OrderID, events[1].CommandID
		position := d.Publish("sale", eventstore.NewEntry(&forged).Data)
		d.FlushGate()
		if reply := readVoucher(instance, "sale"); reply.Outcome() != "halted" {
			t.Errorf("a read got %s", reply)
		}
		placeOrder(instance, "sale", "ann").Want(t, "halted")

		d.RemoveMessage(position)
		d.Serve("--roles", "projector")
		d.AwaitProjected("sale")
		d.MustRun(0, "reconcile", "--repair")
		if reply := readVoucher(instance, "sale").Want(t, "200"); reply.Get("remaining") != "2" {
			t.Error(reply)
		}
	})
}
