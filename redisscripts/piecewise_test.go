package redisscripts

import (
	"errors"
	"slices"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

func applyPiecewise(gate *Piecewise, records []eventstore.Record, batchSize int) {
	for batch := range slices.Chunk(records, batchSize) {
		must(0, gate.Prepare(ctx, batch))
		for i := range batch {
			must(0, gate.Sale.Apply(&batch[i].Event))
		}
	}
}

func recordsOf(v *voucher, commands ...domain.Command) (records []eventstore.Record) {
	for _, command := range commands {
		records = append(records, eventstore.Record{Event: must(v.log.Propose(v.id, &command, pinnedStart)).Events[0]})
	}
	return records
}

// stageUpToAPayment leaves an order staged as unpaid, and its payment to the next round trip.
func stageUpToAPayment(v *voucher) (gate *Piecewise, orderKey string) {
	order := place("ann", "")
	records := recordsOf(v, domain.Command{Action: domain.Create, ID: newID(), Terms: flash(5)}, order, step(domain.Pay, order.ID))
	gate = v.BeginPiecewise(v.id)
	applyPiecewise(gate, records, 1)
	return gate, order.ID.String()
}

func wantStagingLost(t *testing.T, v *voucher, gate *Piecewise) {
	t.Helper()
	must(0, v.Invalidate(ctx, v.id))
	if installed, err := gate.Install(ctx, v.mark(), must(v.Inspect(ctx, v.id))); installed || !errors.Is(err, errStagingLost) {
		t.Fatalf("got %t, %v", installed, err)
	}
}

func TestAPiecewiseReloadNoticesARedisThatHasLostAChange(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := newVoucher(g)
		gate, order := stageUpToAPayment(v)
		orders := gate.staging.keyOf(ordersTable)
		unpaid := must(g.client.HGet(ctx, orders, order).Result())

		// The payment is written, and then a replica takes over that lacks it. No table changes its size.
		must(0, gate.Prepare(ctx, nil))
		must(g.client.HSet(ctx, orders, order, unpaid).Result())
		must(g.client.HDel(ctx, gate.staging.progressKey, decimal(gate.lastWhole)).Result())

		wantStagingLost(t, v, gate)
		gate.Discard(ctx)
		if left := must(g.client.Keys(ctx, key(v.id, "load:*")).Result()); len(left) > 0 {
			t.Fatalf("%q are left", left)
		}
	})
}

// Redis can refuse a change for lack of memory, and have room again for the end of the same round trip.
func TestAPiecewiseReloadNoticesARedisThatHasGoneBackToARefusedWrite(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v := newVoucher(g)
		gate, order := stageUpToAPayment(v)
		defer gate.Discard(ctx)
		orders, progress := gate.staging.keyOf(ordersTable), gate.staging.progressKey
		unpaid := must(g.client.HGet(ctx, orders, order).Result())

		must(g.client.Set(ctx, orders, "no hash, so it refuses the payment", 0).Result())
		if gate.Prepare(ctx, nil) == nil {
			t.Fatal("the payment was written")
		}
		progressThen := must(g.client.HGetAll(ctx, progress).Result())
		must(g.client.Del(ctx, orders).Result())
		must(0, gate.Prepare(ctx, nil))

		must(g.client.Del(ctx, progress).Result())
		must(g.client.HSet(ctx, progress, progressThen).Result())
		must(g.client.HSet(ctx, orders, order, unpaid).Result())
		wantStagingLost(t, v, gate)
	})
}

func TestAPiecewiseReloadIgnoresACodeInAStepThatIsNoPayment(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, terms, order := newVoucher(g), flash(5), place("ann", "")
		payment := step(domain.Pay, order.ID)
		terms.Codes, payment.NewCode = domain.GeneratedCodes, "CODE"
		records := recordsOf(v, domain.Command{Action: domain.Create, ID: newID(), Terms: terms}, order, payment, step(domain.Refund, order.ID))
		records[3].Event.Code = "STRAY"
		gate := g.BeginPiecewise(v.id)
		applyPiecewise(gate, records, 1)

		must(0, v.Invalidate(ctx, v.id))
		if installed, err := gate.Install(ctx, v.mark(), must(v.Inspect(ctx, v.id))); !installed {
			t.Fatalf("the install was refused: %v", err)
		}
	})
}
