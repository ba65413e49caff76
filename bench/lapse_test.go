package bench

import (
	"fmt"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/testkit/rig"
)

// measureLapse times how long after a voucher's use_by the last of its paid orders has lapsed.
func measureLapse(b *testing.B, f figures) {
	const orders, timeToPrepare, patience = 100_000, time.Minute, 5 * time.Minute
	d := newDeployment(b, rig.JetStream)
	useBy := time.Now().Add(timeToPrepare)
	importPaidOrders(b, d, orders, domain.TimeOf(useBy))
	d.MustRun(0, "replay")
	i := d.Serve()
	if paid := breakdownOf(b, i).Paid; paid != orders || time.Now().After(useBy) {
		b.Fatalf("%d orders are paid, %s before use_by: raise timeToPrepare", paid, time.Until(useBy))
	}
	time.Sleep(time.Until(useBy))
	for breakdownOf(b, i).Lapsed < orders {
		if time.Since(useBy) > patience {
			b.Fatalf("after %s the voucher has %+v", patience, breakdownOf(b, i))
		}
		time.Sleep(100 * time.Millisecond)
	}
	f.add(b, "lapse", seconds, time.Since(useBy).Seconds())
}

// importPaidOrders fills the log with the free voucher v1 and so many orders.
func importPaidOrders(b *testing.B, d *rig.Deployment, orders int, useBy domain.Time) {
	terms := &domain.Terms{Kind: domain.Flash, Title: "t", Stock: plentiful, PerUserLimit: 1, Payment: domain.NoPayment, Codes: domain.GeneratedCodes, UseBy: useBy}
	var sale domain.Sale
	var events []domain.Event
	for n := range orders + 1 {
		command := domain.Command{Action: domain.Place, ID: firstID + domain.ID(n), UserID: fmt.Sprint("earlier-", n), NewCode: domain.NewCode()}
		if n == 0 {
			command = domain.Command{Action: domain.Create, ID: firstID, Terms: terms}
		}
		decision, err := sale.Propose("v1", &command, historyStart)
		rig.Check(b, err)
		events = append(events, decision.Events...)
	}
	importEvents(b, d, len(events), func(n int) domain.Event { return events[n] })
}
