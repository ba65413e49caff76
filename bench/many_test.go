package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"voucherd/domain"
	"voucherd/internal/testkit/rig"
)

const (
	fewVouchers, manyVouchers, vouchersInUse = 5_000, 50_000, 300
	eventsOfEach                             = 10
	// passEvery is the default of --reconcile-every.
	passEvery = 10 * time.Second

	replaySeconds, reconcileSeconds, idleShare = "replay-s", "reconcile-s", "idle-NATS-%"
)

// measureFewVouchers is the base for checking that reconcile's time grows linearly.
func measureFewVouchers(b *testing.B, f figures, name string) {
	measureReconcile(b, f, name, importVouchers(b, fewVouchers))
}

// measureManyVouchers takes a deployment that has been in use for long.
func measureManyVouchers(b *testing.B, f figures, name string) {
	d := importVouchers(b, manyVouchers)
	measureReconcile(b, f, name, d)

	// The empty log has the first and the last turn, in which the other's passes must not slow it. A turn is
	// as long as the time between two passes, so that it bears the cost of one.
	_, fresh := startVoucherd(b, rig.JetStream, 1, plentiful)
	sell := func(i *rig.Instance, unit string) {
		f.add(b, name, unit, wrk(b, load{url: i.URL, lasts: passEvery}).accepted())
	}
	sell(fresh, "empty-"+answered)

	old := d.Serve()
	old.Create(fmt.Sprintf(`{"id":"v1","title":"t","stock":%d}`, plentiful))
	for n := range vouchersInUse {
		rig.Retry(func() rig.Reply { return old.Order(oldID(n*manyVouchers/vouchersInUse), "late", "once") }).Want(b, "201")
	}
	time.Sleep(passEvery) // The first reconcile pass is slower than the later ones, since it has no landmarks yet.
	f.add(b, name, idleShare, processorPercent(b, d.Log.PID(), 2*passEvery))
	sell(old, answered)
	sell(old, answered)
	old.Stop()
	sell(fresh, "empty-"+answered)
}

func measureReconcile(b *testing.B, f figures, name string, d *rig.Deployment) {
	for _, step := range [][2]string{{"replay", replaySeconds}, {"reconcile", reconcileSeconds}} {
		started := time.Now()
		d.MustRun(0, step[0])
		f.add(b, name, step[1], time.Since(started).Seconds())
	}
}

func processorPercent(b *testing.B, pid int, span time.Duration) float64 {
	server, err := process.NewProcess(int32(pid))
	rig.Check(b, err)
	percent, err := server.Percent(span)
	rig.Check(b, err)
	return percent
}

func oldID(n int) string { return fmt.Sprint("old-", n) }

// importVouchers fills a log with small sales, one after the other.
func importVouchers(b *testing.B, vouchers int) *rig.Deployment {
	d := newDeployment(b, rig.JetStream)
	importEvents(b, d, vouchers*eventsOfEach, func(n int) domain.Event {
		return saleEvent(oldID(n/eventsOfEach), n%eventsOfEach, historyStart+domain.Time(n), firstID+domain.ID(n))
	})
	return d
}
