package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"voucherd/domain"
	"voucherd/internal/history"
	"voucherd/redisscripts"
)

// NamedOrders is how many orders or buyers a finding spells out. The report lists all.
const NamedOrders = 10

// deepState is what the gate and Postgres have of each order.
type deepState struct {
	// postgres is read from one snapshot.
	postgres map[domain.ID]domain.Order
	// gate is scanned while it sells, up to the moment of gateAfter. It is nil unless the gate has
	// stayed live.
	gate      *redisscripts.Audit
	gateAfter *redisscripts.Snapshot
	// tickets are the log's, as far as the fold has come.
	tickets loggedTickets
}

func (d *deepState) readGate(ctx context.Context, gate *redisscripts.Gate, voucherID string, before *redisscripts.Snapshot) error {
	if before.State != redisscripts.Live {
		return nil
	}
	audit, err := gate.Audit(ctx, voucherID)
	if err != nil && !before.Whole { // A key has the wrong type, which the comparison of counts reports.
		return nil
	}
	after, inspectErr := gate.Inspect(ctx, voucherID)
	err = errors.Join(err, inspectErr)
	if err == nil && after.State == redisscripts.Live {
		d.gate, d.gateAfter = audit, after
	}
	return err
}

// compareOrders folds the log, and compares each store as the fold passes its version.
func (c *comparison) compareOrders(ctx context.Context) error {
	var postgresMark domain.Mark
	if c.postgres != nil {
		postgresMark = c.postgres.Voucher.Mark
	}
	if postgresMark.Version == 0 { // The fold never passes that version.
		c.compareSales(&domain.Sale{})
	}
	audit := c.deep.gate
	var wrongInPostgres map[domain.ID]bool
	var wrongEntryRows []string
	var gateCountsDiffer, postgresRowDiffers bool
	onApplied := func(sale *domain.Sale, event *domain.Event) {
		c.deep.tickets.follow(sale, event)
		switch {
		case audit == nil:
		case sale.Mark == c.gate.Mark.Mark:
			audit.Compare(sale)
			gateCountsDiffer = sale.Tally != c.gate.Mark.Tally
		case sale.Version <= c.deep.gateAfter.Version:
			audit.Excuse(event)
		}
		if sale.Mark == postgresMark {
			c.compareSales(sale)
			wrongInPostgres = c.deep.differInPostgres(sale)
			wrongEntryRows = c.deep.tickets.differingBuyers(c.postgres.Entries)
			postgresRowDiffers = domain.Voucher{ID: sale.ID, Terms: sale.Known(), Tally: sale.Tally} != c.postgres.Voucher
		}
	}
	fold, err := history.FoldVerified(ctx, c.Reconciler.Log, c.VoucherID, history.Verification{
		Witnessed: append([]domain.Mark{c.gate.Mark.Mark, c.gate.EarlierMark, postgresMark}, c.noted.Marks...), OnApplied: onApplied,
	})
	if err != nil {
		return fmt.Errorf("the log: %w", err)
	}
	// The fold's verdict on the log replaces the earlier findings about it.
	c.Findings = slices.DeleteFunc(c.Findings, func(f Finding) bool { return f.Store == inLog })
	if fold.Fault() != "" {
		return c.halt(ctx, fold)
	}
	wrongInGate, strayRecords := c.deep.differInGate()
	if audit != nil {
		c.reportEntries(inGate, audit.DifferingEntries())
	}
	if (gateCountsDiffer || strayRecords) && !c.hasFindingIn(inGate) {
		c.addFinding(inGate, "its counts, or records that belong to no order, differ from the log's")
	}
	if postgresRowDiffers && !c.hasFindingIn(inPostgres) {
		c.addFinding(inPostgres, "the voucher's row differs from the log")
	}
	c.reportOrders(inGate, wrongInGate)
	c.reportOrders(inPostgres, wrongInPostgres)
	c.reportEntries(inPostgres, wrongEntryRows)
	c.reportSales()
	return nil
}

func (c *comparison) reportOrders(store string, wrong map[domain.ID]bool) {
	if len(wrong) == 0 {
		return
	}
	ids := slices.Sorted(maps.Keys(wrong))
	c.addFinding(store, "orders that are missing, extra or different (%d): %s", len(ids), nameFirst(ids, domain.ID.String))
	c.DifferingOrders = append(c.DifferingOrders, ids...)
	slices.Sort(c.DifferingOrders)
	c.DifferingOrders = slices.Compact(c.DifferingOrders)
}

func nameFirst[T any](items []T, nameOf func(T) string) string {
	names := make([]string, min(len(items), NamedOrders))
	for i := range names {
		names[i] = nameOf(items[i])
	}
	if len(items) > NamedOrders {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func (d *deepState) differInPostgres(sale *domain.Sale) map[domain.ID]bool {
	wrong := map[domain.ID]bool{}
	for id, logged := range sale.ByID {
		want := logged.WithoutCommands()
		sale.Complete(&want)
		if d.postgres[id] != want {
			wrong[id] = true
		}
	}
	for id := range d.postgres {
		if sale.ByID[id] == nil {
			wrong[id] = true
		}
	}
	return wrong
}

// differInGate returns the orders that differ in the gate, and whether any record that belongs to no order does.
// Call it after the fold.
func (d *deepState) differInGate() (wrong map[domain.ID]bool, stray bool) {
	if d.gate == nil {
		return nil, false
	}
	for _, chunk := range d.gateAfter.Outbox {
		for i := range chunk.Events {
			d.gate.Excuse(&chunk.Events[i])
		}
	}
	return d.gate.Differences()
}
