package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit/rig"
)

// firstID is the command id of an imported history's creation. Its orders' ids count on from there.
const firstID domain.ID = 542_000_000_000_000_000

const historyStart domain.Time = 1767225600_000000

// measureHistory takes a voucher that has so many orders through replay, reload and more selling.
func measureHistory(b *testing.B, f figures, name string, orders, runs int) {
	d := newDeployment(b, rig.JetStream)
	importHistory(b, d, orders)

	for range runs {
		replay := rig.Command(b, d.Dir, slices.Concat([]string{"replay"}, d.Flags())...)
		var output strings.Builder
		replay.Stdout, replay.Stderr = &output, &output
		started := time.Now()
		rig.Check(b, replay.Start())
		peak := watchMemory(replay.Process.Pid)
		if err := replay.Wait(); err != nil {
			b.Fatalf("replay: %v\n%s", err, &output)
		}
		f.add(b, name, "replay-"+eventsPerSecond, float64(orders)/time.Since(started).Seconds())
		f.add(b, name, "replay-"+megabytes, peak())
	}

	if len(f[name+" feed-"+eventsPerSecond]) == 0 { // Once is enough.
		measureFollowing(b, f, name, d, orders)
	}

	i := d.Serve()
	for range runs {
		d.FlushGate()
		before, started := usedBytes(b, d), time.Now()
		loadOrders(b, i)
		f.add(b, name, "reload-"+eventsPerSecond, float64(orders)/time.Since(started).Seconds())
		f.add(b, name, bytesEach, (usedBytes(b, d)-before)/float64(orders))
	}
	for range runs {
		f.add(b, name, answered, wrk(b, load{url: i.URL}).accepted())
	}
}

// measureLargeReload has this tree and the last release reload the same log, in turns.
func measureLargeReload(b *testing.B, f figures, release string) {
	const orders = 2_000_000
	d := newDeployment(b, rig.JetStream)
	importHistory(b, d, orders)
	for name, deployment := range map[string]*rig.Deployment{"large-reload": d, "large-reload-release": d.WithBinary(release)} {
		d.FlushGate()
		i := deployment.Serve("--roles", "api")
		started, peak := time.Now(), watchMemory(i.PID())
		loadOrders(b, i)
		f.add(b, name, seconds, time.Since(started).Seconds())
		f.add(b, name, megabytes, peak())
		i.Kill()
	}
}

// importHistory fills the log with the voucher v1 and so many unpaid orders.
func importHistory(b *testing.B, d *rig.Deployment, orders int) {
	importEvents(b, d, orders+1, func(n int) domain.Event {
		at := historyStart + domain.Time(n/500*25_001) // 20,000 a second, in batches of 500.
		return saleEvent("v1", n, at, firstID+domain.ID(n))
	})
}

// saleEvent is a voucher's creation if sold is zero, and else the order of that number.
func saleEvent(voucherID string, sold int, at domain.Time, commandID domain.ID) domain.Event {
	event := domain.Event{VoucherID: voucherID, Version: int64(sold + 1), Remaining: domain.Count(plentiful - sold), At: at, CommandID: commandID}
	if sold == 0 {
		event.Type, event.Terms = domain.VoucherCreated, &domain.Terms{Kind: domain.Flash, Title: "t", Stock: plentiful, PerUserLimit: 1}
	} else {
		event.Type, event.OrderID, event.UserID = domain.VoucherOrdered, commandID, fmt.Sprint("earlier-", sold)
	}
	return event
}

// importEvents writes an export of so many events, and imports it.
func importEvents(b *testing.B, d *rig.Deployment, count int, eventAt func(n int) domain.Event) {
	file := filepath.Join(d.Dir, "log.jsonl")
	writeLines(b, file, count+1, func(n int) string {
		if n == count {
			return fmt.Sprintf(`{"end":true,"events":%d}`, count)
		}
		event := eventAt(n)
		return string(eventstore.Encode(&event))
	})
	d.MustRun(0, "log", "import", file)
}

// loadOrders asks for an order, since a read of the voucher leaves its orders out of the gate.
func loadOrders(b *testing.B, i *rig.Instance) {
	rig.Retry(func() rig.Reply { return i.ReadOrder("v1", "1") }).Want(b, "order_not_found")
}

// usedBytes is the memory of the gate's Redis.
func usedBytes(b *testing.B, d *rig.Deployment) float64 {
	info, err := redisconn.Info(b.Context(), d.Redis(d.RedisURL), "memory")
	rig.Check(b, err)
	used, err := strconv.ParseFloat(info["used_memory"], 64)
	rig.Check(b, err)
	return used
}
