package resilience_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/redisscripts"
)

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
	rig.Mentions(t, instance.Logs(), "dropped idle vouchers")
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
	instance.AwaitLogs(t, "dropped idle vouchers")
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
