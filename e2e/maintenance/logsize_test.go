package maintenance

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

// BenchmarkLogCommands gives the figures of docs/backup.md.
func BenchmarkLogCommands(b *testing.B) {
	for _, broker := range []string{rig.JetStream, rig.RedisStreams} {
		for _, size := range []struct{ events, vouchers int }{{500_000, 1}, {2_000_000, 1}, {500_000, 25_000}, {2_000_000, 100_000}} {
			b.Run(fmt.Sprintf("%s/events=%d/vouchers=%d", broker, size.events, size.vouchers), func(b *testing.B) {
				d := rig.New(b, broker)
				file := writeLargeExport(b, size.events, size.vouchers)
				measure(b, d, "import", "import", file)
				measure(b, d, "first-backup", "backup", "backup")
				measure(b, d, "next-backup", "backup", "backup")
				measure(b, d, "verify", "verify")
			})
		}
	}
}

func measure(b *testing.B, d *rig.Deployment, name string, args ...string) {
	began := time.Now()
	command, output := start(d, append([]string{"log"}, args...)...)
	if exitOf(command) != 0 {
		b.Fatalf("%s:\n%s", name, output)
	}
	usage, _ := command.ProcessState.SysUsage().(*syscall.Rusage)
	peakBytes := float64(usage.Maxrss)
	if runtime.GOOS == "linux" {
		peakBytes *= 1024
	}
	b.ReportMetric(peakBytes/1e6, name+"-MB")
	b.ReportMetric(time.Since(began).Seconds(), name+"-s")
	b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), name+"-cpu-s")
}

// writeLargeExport has a hundred vouchers on sale at a time. Each order has a buyer and a key of its
// own, which is what takes the most memory.
func writeLargeExport(b *testing.B, events, vouchers int) string {
	const began, payWithin = domain.Time(1767225600_000000), 900_000_000
	file, err := os.Create(filepath.Join(b.TempDir(), "large.jsonl"))
	rig.Check(b, err)
	defer file.Close()
	out, each, atOnce := bufio.NewWriter(file), events/vouchers, min(vouchers, 100)
	for n := range events {
		version, id := n/atOnce%each+1, domain.ID(675_000_000_000_000_000+n)
		event := domain.Event{
			VoucherID: fmt.Sprint("voucher-", n/(atOnce*each)*atOnce+n%atOnce), Version: int64(version), Remaining: domain.Count(each - version),
			At: began + domain.Time(n), CommandID: id,
		}
		if version == 1 {
			event.Type = domain.VoucherCreated
			event.Terms = &domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: event.Remaining, PerUserLimit: 1, PayWithin: payWithin}
		} else {
			event.Type, event.OrderID, event.PayBy = domain.VoucherOrdered, id, event.At+payWithin
			event.UserID, event.IdempotencyKey = fmt.Sprint("buyer-", n), fmt.Sprint("key-", n)
		}
		fmt.Fprintf(out, "%s\n", eventstore.Encode(&event))
	}
	fmt.Fprintf(out, `{"end":true,"events":%d}`, events)
	rig.Check(b, out.Flush())
	return file.Name()
}
