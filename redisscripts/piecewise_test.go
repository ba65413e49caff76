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

func TestAPiecewiseReloadNoticesARedisThatHasLostAChange(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		v, order := newVoucher(g), place("ann", "")
		var records []eventstore.Record
		for _, command := range []domain.Command{{Action: domain.Create, ID: newID(), Terms: flash(5)}, order, step(domain.Pay, order.ID)} {
			records = append(records, eventstore.Record{Event: must(v.log.Propose(v.id, &command, pinnedStart)).Events[0]})
		}
		gate := g.BeginPiecewise(v.id)
		applyPiecewise(gate, records, 1)
		orders := gate.staging.keyOf(ordersTable)
		unpaid := must(g.client.HGet(ctx, orders, order.ID.String()).Result())

		// The payment is written, and then a replica takes over that lacks it. No table changes its size.
		must(0, gate.Prepare(ctx, nil))
		must(g.client.HSet(ctx, orders, order.ID.String(), unpaid).Result())
		must(g.client.HDel(ctx, gate.staging.progressKey, decimal(gate.writes-1)).Result())

		must(0, v.Invalidate(ctx, v.id))
		if installed, err := gate.Install(ctx, v.mark(), must(v.Inspect(ctx, v.id))); installed || !errors.Is(err, errStagingLost) {
			t.Fatalf("got %t, %v", installed, err)
		}
		gate.Discard(ctx)
		if left := must(g.client.Keys(ctx, key(v.id, "load:*")).Result()); len(left) > 0 {
			t.Fatalf("%q are left", left)
		}
	})
}
