package resilience_test

import (
	"fmt"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

// pastSale is the history of a sale that ended an hour ago, with one unit left.
func pastSale(id string, orders int) []domain.Event {
	at := domain.TimeOf(time.Now().Add(-2 * time.Hour))
	terms := &domain.Terms{
		Kind: domain.Flash, Title: "A past sale", Stock: domain.Count(orders + 1), PerUserLimit: 1, EndsAt: domain.TimeOf(time.Now().Add(-time.Hour)),
	}
	events := []domain.Event{{Type: domain.VoucherCreated, VoucherID: id, Version: 1, At: at, CommandID: 1, Remaining: terms.Stock, Terms: terms}}
	for n := range orders {
		orderID := domain.ID(n + 2)
		events = append(events, domain.Event{
			Type: domain.VoucherOrdered, VoucherID: id, Version: int64(n + 2), At: at, CommandID: orderID,
			Remaining: domain.Count(orders - n), OrderID: orderID, UserID: fmt.Sprint("buyer-", n),
		})
	}
	return events
}

// repairOf is the repair that follows an event, at the given version and today's time.
func repairOf(last domain.Event, terms *domain.Terms, version int64) domain.Event {
	repair := &domain.Repair{}
	if version > last.Version+1 {
		repair.PassesFrom, repair.PassesTo = last.Version+1, version-1
	}
	return domain.Event{
		Type: domain.VoucherRepaired, VoucherID: last.VoucherID, Version: version, At: domain.TimeOf(time.Now()),
		CommandID: 1 << 40, Remaining: last.Remaining, Terms: terms, Repair: repair,
	}
}

// appendToLog adds one voucher's events behind the gate's back.
func appendToLog(d *rig.Deployment, events ...domain.Event) {
	d.T.Helper()
	log, err := d.OpenLog()
	rig.Check(d.T, err)
	defer log.Close()
	id := events[0].VoucherID
	for part := range slices.Chunk(events, eventstore.MaxBatch) {
		head, err := log.Head(d.T.Context(), id)
		rig.Check(d.T, err)
		batch := eventstore.Batch{After: map[string]eventstore.Position{id: head.Position}}
		for i := range part {
			batch.Entries = append(batch.Entries, eventstore.NewEntry(&part[i]))
		}
		_, err = log.Append(d.T.Context(), batch)
		rig.Check(d.T, err)
	}
}

func readVoucher(i *rig.Instance, id string) rig.Reply {
	return rig.Retry(func() rig.Reply { return i.Voucher(id) })
}

func placeOrder(i *rig.Instance, id, buyer string) rig.Reply {
	return rig.Retry(func() rig.Reply { return i.Order(id, buyer, "key-of-"+buyer) })
}
