package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

// mostPaymentsASecond sizes the supply of unpaid orders. Raise it on a machine that runs out.
const mostPaymentsASecond = 30_000

// paymentBursts makes first payments, on a voucher whose gate and rows are loaded.
func paymentBursts(b *testing.B, d *rig.Deployment) func() burst {
	unpaid := int64(max(*runTime, burstTime).Seconds() * mostPaymentsASecond)
	importHistory(b, d, int(unpaid))
	d.MustRun(0, "replay")
	i := d.Serve()
	loadOrders(b, i)
	paidBefore := breakdownOf(b, i).Paid
	postgres := watchProjection(b, d, i, 1)

	var used int64
	return func() burst {
		total, results := postgres.burstOf(load{url: i.URL, payments: true, skipped: used, lasts: burstTime})
		used += results[0].requests + connections + 1 // Some were under way at the end.
		if used >= unpaid {
			b.Fatalf("wrk ran out of its %d unpaid orders: raise mostPaymentsASecond", unpaid)
		}
		// A repeated payment is answered with 200 too, and costs far less.
		paidAfter := breakdownOf(b, i).Paid
		if paidAfter-paidBefore < total.answers {
			b.Fatalf("%d of %d payments were accepted, and %d orders were paid", total.answers, results[0].requests, paidAfter-paidBefore)
		}
		paidBefore = paidAfter
		return total
	}
}

type breakdown struct{ Paid, Lapsed int64 }

func breakdownOf(b *testing.B, i *rig.Instance) (counts breakdown) {
	voucher := rig.Retry(func() rig.Reply { return i.Voucher("v1") }).Want(b, "200")
	rig.Check(b, json.Unmarshal([]byte(voucher.Get("stock_breakdown")), &counts))
	return counts
}

// measureLonePayments returns each binary's median in milliseconds. Idle servers do not disturb
// each other, so all are up at once and take turns, payment by payment.
func measureLonePayments(b *testing.B, binaries []string) []reading {
	const samples, idle = 40, 60 * time.Millisecond
	type subject struct {
		api      *rig.Instance
		orderIDs []string
		timings  []float64
	}
	var subjects []*subject
	for _, binary := range binaries {
		s := &subject{api: newDeployment(b, rig.JetStream).WithBinary(binary).Serve()}
		s.api.Create(fmt.Sprintf(`{"id":"v1","title":"t","stock":%d,"pay_within":"15m"}`, samples))
		for n := range samples {
			s.orderIDs = append(s.orderIDs, s.api.Order("v1", fmt.Sprint(n)).Want(b, "201").Get("id"))
		}
		subjects = append(subjects, s)
	}
	for n := range samples {
		for _, s := range subjects {
			time.Sleep(idle)
			started := time.Now()
			s.api.Step("v1", s.orderIDs[n], "pay", fmt.Sprint("receipt-", n)).Want(b, "200")
			s.timings = append(s.timings, time.Since(started).Seconds()*1000)
		}
	}
	var medians []reading
	for _, s := range subjects {
		medians = append(medians, reading{millis: median(s.timings)})
	}
	return medians
}
