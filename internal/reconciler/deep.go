package reconciler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"voucherd/domain"
	"voucherd/redisscripts"
)

// NamedOrders is how many orders a finding spells out. The report lists all.
const NamedOrders = 10

// witnessedOrders are the orders as the gate and Postgres have them. Postgres's are of one moment.
// The gate's are scanned while it sells, so some are past the mark.
type witnessedOrders struct {
	postgres, gate map[domain.ID]domain.Order
	buyers         map[string]domain.Buyer
	keys           map[domain.BuyerKey]domain.ID
	// gateVersion is the gate's after the scan, and zero if it did not stay live and whole.
	gateVersion int64
}

func newWitnessedOrders() *witnessedOrders {
	return &witnessedOrders{
		postgres: map[domain.ID]domain.Order{}, gate: map[domain.ID]domain.Order{},
		buyers: map[string]domain.Buyer{}, keys: map[domain.BuyerKey]domain.ID{},
	}
}

// readGate scans the orders last, so that each change to a buyer or a key shows in an order.
func (w *witnessedOrders) readGate(ctx context.Context, gate *redisscripts.Gate, voucherID string, before *redisscripts.Snapshot) error {
	err := errors.Join(
		gate.Buyers(ctx, voucherID, func(userID string, buyer domain.Buyer) { w.buyers[userID] = buyer }),
		gate.Keys(ctx, voucherID, func(key domain.BuyerKey, id domain.ID) { w.keys[key] = id }),
		gate.Orders(ctx, voucherID, func(o domain.Order) { w.gate[o.ID] = o }),
	)
	if err != nil && !before.Whole { // A key of another type: the gate is at fault as it is.
		return nil
	}
	after, inspectErr := gate.Inspect(ctx, voucherID)
	if err = errors.Join(err, inspectErr); err == nil && before.State == redisscripts.Live && after.State == redisscripts.Live {
		w.gateVersion = after.Version
	}
	return err
}

// compareOrders folds the log, and compares each store as the fold passes its version.
func (c *comparison) compareOrders(ctx context.Context) error {
	witnessed := []domain.Mark{c.gate.Mark.Mark, {}}
	if c.postgres != nil {
		witnessed[1] = c.postgres.Voucher.Mark
	}
	inGateWrong, inPostgresWrong := map[domain.ID]bool{}, map[domain.ID]bool{}
	var gateVoucherDiffers, postgresVoucherDiffers, strayEntries bool
	fold, err := c.Loader.FoldSurely(ctx, c.VoucherID, witnessed, func(sale *domain.Sale) {
		if sale.Mark == witnessed[0] && c.orders.gateVersion > 0 {
			inGateWrong, strayEntries = c.orders.differInGate(sale)
			gateVoucherDiffers = sale.Tally != c.gate.Mark.Tally
		}
		if sale.Mark == witnessed[1] {
			inPostgresWrong = c.orders.differInPostgres(sale)
			postgresVoucherDiffers = sale.Voucher != c.postgres.Voucher
		}
	})
	if err != nil {
		return err
	}
	// The fold has the last word on the log.
	c.Findings = slices.DeleteFunc(c.Findings, func(f Finding) bool { return f.Store == inLog })
	if fold.Fault() != "" {
		return c.halt(ctx, fold)
	}
	if (gateVoucherDiffers || strayEntries) && !c.faults(inGate) {
		c.find(inGate, "its counts, buyers or idempotency keys differ from the log's")
	}
	if postgresVoucherDiffers && !c.faults(inPostgres) {
		c.find(inPostgres, "the voucher's row differs from the log")
	}
	c.findOrders(inGate, inGateWrong)
	c.findOrders(inPostgres, inPostgresWrong)
	return nil
}

func (c *comparison) findOrders(store string, wrong map[domain.ID]bool) {
	if len(wrong) == 0 {
		return
	}
	ids := slices.Sorted(maps.Keys(wrong))
	names := make([]string, min(len(ids), NamedOrders))
	for i := range names {
		names[i] = ids[i].String()
	}
	if len(ids) > NamedOrders {
		names = append(names, "…")
	}
	c.find(store, "orders that are missing, extra or different (%d): %s", len(ids), strings.Join(names, ", "))
	c.DifferingOrders = append(c.DifferingOrders, ids...)
	slices.Sort(c.DifferingOrders)
	c.DifferingOrders = slices.Compact(c.DifferingOrders)
}

func (w *witnessedOrders) differInPostgres(sale *domain.Sale) map[domain.ID]bool {
	wrong := map[domain.ID]bool{}
	for id, logged := range sale.ByID {
		want := *logged
		want.Payment.CommandID, want.Closing.CommandID = 0, 0 // Postgres does not keep them.
		if w.postgres[id] != want {
			wrong[id] = true
		}
	}
	for id := range w.postgres {
		if sale.ByID[id] == nil {
			wrong[id] = true
		}
	}
	return wrong
}

// differInGate leaves out the orders and buyers that have moved since the sale's version. It also
// reports whether the gate has buyers or keys that belong to no order.
func (w *witnessedOrders) differInGate(sale *domain.Sale) (wrong map[domain.ID]bool, stray bool) {
	wrong = map[domain.ID]bool{}
	movedUsers := map[string]bool{}
	for id, order := range w.gate {
		if order.Version > sale.Version && order.Version <= w.gateVersion {
			movedUsers[order.UserID] = true
		} else if logged := sale.ByID[id]; logged == nil || *logged != order {
			wrong[id] = true
		}
	}
	for id := range sale.ByID {
		if _, held := w.gate[id]; !held {
			wrong[id] = true
		}
	}
	for userID, buyer := range sale.Buyers {
		if w.buyers[userID] != buyer && !movedUsers[userID] {
			wrong[buyer.Latest] = true
		}
	}
	for key, id := range sale.Keys {
		if w.keys[key] != id {
			wrong[id] = true
		}
	}
	for userID := range w.buyers {
		stray = stray || sale.Buyers[userID].Held == 0 && !movedUsers[userID]
	}
	for key := range w.keys {
		stray = stray || sale.Keys[key] == 0 && !movedUsers[key.UserID]
	}
	return wrong, stray
}
