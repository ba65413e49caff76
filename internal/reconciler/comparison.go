package reconciler

import (
	"context"
	"errors"
	"fmt"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/logscan"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// comparison is one look at one voucher.
type comparison struct {
	*Reconciler
	*Report
	scanner  logscan.Scanner
	identity string
	// postgres is nil if it did not answer.
	postgres *projector.Snapshot
	gate     *redisscripts.Snapshot
	// orders is set for a deep comparison.
	orders *witnessedOrders
	// suspect says that the log may lack or have what it must not.
	suspect bool
}

func (r *Reconciler) checkOnce(ctx context.Context, voucherID string, depth Depth) (*Report, error) {
	status, err := r.Log.Status(ctx)
	if err = errors.Join(err, status.Usable()); err != nil {
		return nil, fmt.Errorf("the log: %w", err)
	}
	c := &comparison{Reconciler: r, Report: &Report{VoucherID: voucherID}, scanner: logscan.Scanner{Log: r.Log}, identity: status.Identity}
	if depth == Deep {
		c.orders = newWitnessedOrders()
	}
	postgresErr := c.readPostgres(ctx)
	if err := c.readGate(ctx); err != nil {
		return nil, fmt.Errorf("the gate: %w", err)
	}
	for _, compare := range []func(context.Context) error{c.readLog, c.compareGate, c.comparePostgres} {
		if err := compare(ctx); err != nil {
			return nil, err
		}
	}
	if depth == Counts && !c.suspect {
		if c.suspect, err = c.historyBreaks(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case depth == Deep:
		err = c.compareOrders(ctx)
	case depth == Counts && c.suspect:
		return r.checkOnce(ctx, voucherID, Deep)
	}
	if c.Report.Log.State == absent && c.Report.Gate.State == absent && c.Report.Postgres.State == absent && len(c.Findings) == 0 {
		return nil, err
	}
	c.conclude(postgresErr)
	return c.Report, err
}

// readLog finds the voucher's last event.
func (c *comparison) readLog(ctx context.Context) error {
	head, err := c.Reconciler.Log.Head(ctx, c.VoucherID)
	if known := max(c.gate.Mark.Version, c.Report.Postgres.Version); err == nil && !head.Position.IsZero() && head.Event.Version < max(known, 1) {
		head, err = c.lastEvent(ctx, known) // Foreign messages or a copy follow it.
	}
	c.Report.Log = Side{State: present, Version: head.Event.Version, Remaining: head.Event.Remaining}
	if !head.IsEvent() {
		c.Report.Log.State = absent
	}
	return err
}

func (c *comparison) lastEvent(ctx context.Context, known int64) (eventstore.Record, error) {
	last, err := c.scanner.Event(ctx, c.VoucherID, max(known, 1))
	if err != nil {
		return last, err
	}
	for record, err := range c.Reconciler.Log.Read(ctx, c.VoucherID, last.Position) {
		if err != nil {
			return last, err
		}
		if record.Event.Version > last.Event.Version {
			last = record
		}
	}
	return last, nil
}

// historyBreaks folds the log without its orders, as far as it goes at the time of the call.
func (c *comparison) historyBreaks(ctx context.Context) (bool, error) {
	head, err := c.Reconciler.Log.Head(ctx, c.VoucherID)
	if err != nil {
		return false, err
	}
	var history domain.History
	follows := true
	for record, err := range c.Reconciler.Log.Read(ctx, c.VoucherID, eventstore.Position{}) {
		if err != nil {
			return false, err
		}
		follows = !record.IsEvent() || history.Holds(&record.Event) || history.Apply(&record.Event) == nil
		if !follows || !record.Position.Before(head.Position) {
			break
		}
	}
	return !follows, nil
}

// compareAt checks a store's voucher against the log's events at its version and at its terms'.
// It reports false if the log does not hold the store's mark.
func (c *comparison) compareAt(ctx context.Context, store string, tally *domain.Tally, terms *domain.Terms) (bool, error) {
	last, err := c.scanner.Event(ctx, c.VoucherID, tally.Version)
	if err != nil {
		return false, err
	}
	if last.Event.Mark() != tally.Mark {
		c.suspect = true
		c.find(inLog, "it lacks version %d (command %s), which %s has", tally.Version, tally.CommandID, store)
		return false, nil
	}
	if tally.Remaining != last.Event.Remaining {
		c.find(store, "remaining is %s at version %d, and %s in the log", tally.Remaining, tally.Version, last.Event.Remaining)
	}
	set, err := c.scanner.Event(ctx, c.VoucherID, tally.TermsVersion)
	switch logged := set.Event.Terms; {
	case err != nil:
		return false, err
	case logged == nil || terms == nil:
		c.find(store, "its terms are not those of version %d in the log", tally.TermsVersion)
	case terms.Stock != logged.Stock:
		c.find(store, "stock is %s, and %s in the log", terms.Stock, logged.Stock)
	case *terms != *logged:
		c.find(store, "its terms differ from those of version %d in the log", tally.TermsVersion)
	case logged.Stock != domain.Unlimited && int64(logged.Stock-last.Event.Remaining) != tally.Sold():
		c.find(store, "it counts %d units sold at version %d, and the log %d", tally.Sold(), tally.Version, logged.Stock-last.Event.Remaining)
	}
	return true, nil
}
