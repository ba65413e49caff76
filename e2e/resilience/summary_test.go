package resilience_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/redisscripts"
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

func TestAFullGateDropsIdleVouchers(t *testing.T) {
	t.Parallel()
	const vouchers, orders = 8, 1000
	d := rig.New(t, rig.RedisStreams)
	instance, gate := d.Serve("--roles", "api"), d.Redis(d.RedisURL)
	for n := range vouchers {
		appendToLog(d, pastSale(fmt.Sprint("past-", n), orders)...)
	}
	s := newSale(t, instance.Client, "sale", ampleStock)
	s.sell(1)
	usedMemory := func() int {
		info, err := redisconn.Info(t.Context(), gate, "memory")
		rig.Check(t, err)
		used, err := strconv.Atoi(info["used_memory"])
		rig.Check(t, err)
		return used
	}
	placeOrder(instance, "past-0", "latecomer").Want(t, "ended")
	rig.Check(t, gate.HSet(t.Context(), rig.GateKey("past-0", "gate"), "state", "halted", "reason", "by hand").Err())
	// That is room for about three more.
	rig.Check(t, gate.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(usedMemory()+1<<20)).Err())

	for n := 1; n < vouchers; n++ {
		placeOrder(instance, fmt.Sprint("past-", n), "buyer-7").Want(t, "already_ordered")
		s.sell(2)
	}
	wantText(t, instance.Logs(), "dropped idle vouchers")
	if halted, selling := ordersInGate(d, "past-0"), ordersInGate(d, "sale"); halted != orders || selling != int64(s.sold()) {
		t.Errorf("the halted voucher has %d orders left in the gate, and the sale %d", halted, selling)
	}
	placeOrder(instance, "past-1", "buyer-7").Want(t, "already_ordered")
}

func TestAFullGateKeepsItsMarksAndWhatTheLogHasLost(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	instance, gate := d.Serve("--roles", "api"), d.Redis(d.RedisURL)
	lost, idle, last := newSale(t, instance.Client, "lost", 10), newSale(t, instance.Client, "idle", 10), newSale(t, instance.Client, "last", 10)
	restoreOldest := d.BackUpLogFolder()
	idle.sell(2)
	restoreOlder := d.BackUpLogFolder()
	lost.sell(2)
	last.sell(1)
	testkit.Eventually(t, "the outboxes to empty", func() bool { return len(gate.Keys(t.Context(), "*outbox").Val()) == 0 })
	// Then "lost" is the first to be looked at, and "idle" is dropped after it.
	idleSince := func(id string, quiet time.Duration) {
		mark := gate.HGet(t.Context(), rig.GateKey(id, "gate"), "mark").Val()
		rig.Check(t, gate.HSet(t.Context(), rig.GateKey(id, "gate"), "mark", withTime(t, mark, time.Now().Add(-quiet))).Err())
	}
	idleSince("lost", time.Hour)
	idleSince("idle", time.Minute)
	restoreOlder()

	rig.Check(t, gate.ConfigSet(t.Context(), "maxmemory", "1").Err())
	awaitLogs(t, instance, "dropped idle vouchers")
	rig.Check(t, gate.ConfigSet(t.Context(), "maxmemory", "0").Err())
	if got := fmt.Sprint(ordersInGate(d, "lost"), ordersInGate(d, "idle"), ordersInGate(d, "last")); got != "2 0 1" {
		t.Fatalf("the gates have %s orders, want 2 0 1", got)
	}
	restoreOldest()
	idle.insist("latecomer").Want(t, "halted")
}

// withTime moves the time of a gate's mark.
func withTime(t *testing.T, text string, at time.Time) []byte {
	var mark redisscripts.Mark
	rig.Check(t, json.Unmarshal([]byte(text), &mark))
	mark.At = domain.TimeOf(at)
	moved, err := json.Marshal(mark)
	rig.Check(t, err)
	return moved
}

func TestSmallReloadsDoNotWaitForLargeOnes(t *testing.T) {
	t.Parallel()
	const large, small = 5, 20
	d := rig.New(t, rig.RedisStreams)
	instance := d.Serve("--roles", "api")
	var stuck, locks []string
	for n := range large + small {
		id, orders := fmt.Sprint("stuck-", n), 1
		if n < large {
			orders = 2001
		}
		appendToLog(d, pastSale(id, orders)...)
		stuck, locks = append(stuck, id), append(locks, "reload:"+id)
	}
	// The versions of these two do not tell their size.
	for id, orders := range map[string]int{"repaired": 1, "repaired-large": 3000} {
		events := pastSale(id, orders)
		appendToLog(d, append(events, repairOf(events[orders], events[0].Terms, 100_000_000))...)
	}
	appendToLog(d, pastSale("small", 1)...)

	holdLocks(t, d, locks, func() {
		var waiting sync.WaitGroup
		for _, id := range stuck {
			waiting.Go(func() { wantUnavailable(t, id, func() rig.Reply { return instance.Order(id, "buyer-0") }) })
		}
		waiting.Wait()
		placeOrder(instance, "small", "buyer-0").Want(t, "already_ordered")
		placeOrder(instance, "repaired", "buyer-0").Want(t, "already_ordered")
		readVoucher(instance, "repaired-large").Want(t, "200")
	})
	placeOrder(instance, "repaired-large", "buyer-2999").Want(t, "already_ordered")
}
