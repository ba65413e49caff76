package resilience_test

import (
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func ordersInGate(d *rig.Deployment, id string) int64 {
	d.T.Helper()
	count, err := d.Redis(d.RedisURL).HLen(d.T.Context(), rig.GateKey(id, "orders")).Result()
	rig.Check(d.T, err)
	return count
}

func TestReadingAVoucherLoadsNoOrders(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		first, second := d.Serve("--log-level", "debug"), d.Serve("--log-level", "debug", "--roles", "api")
		events := pastSale("past", 50)
		appendToLog(d, events[:50]...)
		for range 3 {
			for _, instance := range []*rig.Instance{first, second} {
				if reply := readVoucher(instance, "past").Want(t, "200"); reply.Get("remaining") != "2" || reply.Get("status") != "ended" {
					t.Fatal(reply)
				}
			}
		}
		if logs := first.Logs() + second.Logs(); strings.Count(logs, "made a summary") != 1 || ordersInGate(d, "past") > 0 {
			t.Fatalf("the gate has %d orders after:\n%s", ordersInGate(d, "past"), logs)
		}

		t.Log("a summary follows the log")
		appendToLog(d, events[50])
		testkit.Eventually(t, "the last order to show", func() bool { return first.Voucher("past").Get("remaining") == "1" })
		d.AwaitProjected("past")
		d.MustRun(0, "reconcile", "--deep")
		if count := ordersInGate(d, "past"); count > 0 {
			t.Fatalf("the gate has %d orders", count)
		}

		t.Log("a refused order loads them, and not for long")
		placeOrder(second, "past", "buyer-7").Want(t, "already_ordered")
		placeOrder(second, "past", "latecomer").Want(t, "ended")
		if life := d.Redis(d.RedisURL).PTTL(t.Context(), rig.GateKey("past", "orders")).Val(); life <= 0 || life > 2*time.Minute {
			t.Errorf("the orders expire in %s", life)
		}
	})
}

func TestReadingAVoucherHeedsWitnessesAndHalts(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		instance := d.Serve("--reconcile-every", "off")
		events := pastSale("in-postgres", 2)
		appendToLog(d, events[:2]...)
		other := pastSale("in-a-summary", 2)
		appendToLog(d, other[:2]...)
		restore := d.BackUpLogFolder()
		appendToLog(d, events[2])
		d.AwaitProjected("in-postgres")
		instance.Kill()

		instance = d.Serve("--roles", "api")
		appendToLog(d, other[2])
		readVoucher(instance, "in-a-summary").Want(t, "200")
		instance.Kill()
		restore()

		instance = d.Serve("--roles", "api")
		readVoucher(instance, "in-a-summary").Want(t, "halted")
		readVoucher(instance, "in-postgres").Want(t, "halted")
		t.Log("only the log's server remembers")
		d.FlushGate()
		readVoucher(instance, "in-a-summary").Want(t, "halted")
	})
}

func TestAnOrderDoesNotWaitForAReadersFold(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance := d.Serve("--roles", "api")
	s := newSale(t, instance.Client, "sale", 10)
	holdLocks(t, d, []string{"summary:sale"}, func() {
		d.Redis(d.RedisURL).Del(t.Context(), rig.GateKey("sale", "gate"))
		instance.Voucher("sale").Want(t, "unavailable")
		s.sell(1)
	})
}
