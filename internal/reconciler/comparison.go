package reconciler

import (
	"context"
	"fmt"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/reload"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// scanner finds events: a [history.Scanner], or in a quick look a [history.Guide].
type scanner interface {
	Last(ctx context.Context, voucherID string, known int64) (eventstore.Record, error)
	Event(ctx context.Context, voucherID string, version int64) (eventstore.Record, error)
	After(ctx context.Context, voucherID string, place history.Place) (history.After, error)
}

// comparison is one look at one voucher.
type comparison struct {
	*Reconciler
	*Report
	scanner  scanner
	identity string
	// postgres is nil if it did not answer.
	postgres *projector.Snapshot
	gate     *redisscripts.Snapshot
	// noted is the halt that the log's server keeps.
	noted reload.Halt
	// deep is set for a deep comparison.
	deep *deepState
	// wrongMinutes are those whose sales a deep comparison found different in Postgres.
	wrongMinutes []domain.Time
	// suspect says that the log may have lost an event, or may hold one that is wrong.
	suspect bool
}

func (r *Reconciler) checkOnce(ctx context.Context, voucherID string, depth Depth) (*Report, error) {
	status, err := history.Status(ctx, r.Log)
	if err != nil {
		return nil, fmt.Errorf("the log: %w", err)
	}
	c := &comparison{Reconciler: r, Report: &Report{VoucherID: voucherID}, scanner: history.Scanner{Log: r.Log}, identity: status.Identity}
	if depth == Deep {
		c.deep = &deepState{postgres: map[domain.ID]domain.Order{}}
	}
	postgresErr := c.readPostgres(ctx)
	if err := c.readGate(ctx); err != nil {
		return nil, fmt.Errorf("the gate: %w", err)
	}
	if c.noted, err = r.Loader.NotedHalt(ctx, voucherID); err != nil {
		return nil, err
	}
	if err := c.compareStores(ctx); err != nil {
		return nil, err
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

// compareStores needs the gate and Postgres to have been read.
func (c *comparison) compareStores(ctx context.Context) error {
	for _, compare := range []func(context.Context) error{c.readLog, c.compareGate, c.comparePostgres} {
		if err := compare(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readLog finds the voucher's last event.
func (c *comparison) readLog(ctx context.Context) error {
	known := max(c.gate.Mark.Version, c.Report.Postgres.Version)
	last, err := c.scanner.Last(ctx, c.VoucherID, known)
	c.Report.Log = Side{State: present, Version: last.Event.Version, Remaining: last.Event.Remaining}
	if !last.IsEvent() {
		c.Report.Log.State = absent
	}
	// Against both clocks, since either may be the one that is wrong.
	if at := last.Event.At.UTC(); min(time.Until(at), at.Sub(c.gate.Now.UTC())) >= reload.ClocksApart {
		c.futureTime = last.Event.At
	}
	return err
}

// historyBreaks folds the log without its orders.
func (c *comparison) historyBreaks(ctx context.Context) (bool, error) {
	fold, err := history.FoldVoucher(ctx, c.Reconciler.Log, c.VoucherID, &domain.History{}, history.Observer{})
	return err == nil && (fold.Break != nil || fold.RepairIsUnfinished()), err
}

// logHolds reads the event that a store's mark names, and notes it if the log lacks that. In the
// place of an event that a repair has passed over, it returns the repair.
func (c *comparison) logHolds(ctx context.Context, store string, mark domain.Mark) (event domain.Event, held bool, err error) {
	record, err := c.scanner.Event(ctx, c.VoucherID, mark.Version)
	held = record.Event.Mark() == mark
	if err == nil && !held && !record.Event.PassesOver(mark.Version) {
		c.suspect = true
		c.addFinding(inLog, "it lacks version %d (command %s), which %s has", mark.Version, mark.CommandID, store)
	}
	return record.Event, held, err
}

// compareAt checks a store's voucher against the log's events at its version and at its terms'.
// It reports false if the log does not hold the store's mark.
func (c *comparison) compareAt(ctx context.Context, store string, tally *domain.Tally, terms *domain.Terms) (bool, error) {
	last, held, err := c.logHolds(ctx, store, tally.Mark)
	if last.PassesOver(tally.Version) {
		c.suspect = true // The repair may be unfinished.
		c.addFinding(store, "it is at version %d, which a repair of the log has passed over", tally.Version)
	}
	if !held {
		return false, err
	}
	if tally.Remaining != last.Remaining {
		c.addFinding(store, "remaining is %s at version %d, and %s in the log", tally.Remaining, tally.Version, last.Remaining)
	}
	set, err := c.scanner.Event(ctx, c.VoucherID, tally.TermsVersion)
	logged := set.Event.Terms
	switch {
	case err != nil:
		return false, err
	case logged == nil || terms == nil:
		c.addFinding(store, "its terms are not those of version %d in the log", tally.TermsVersion)
	case terms.Stock != logged.Stock:
		c.addFinding(store, "stock is %s, and %s in the log", terms.Stock, logged.Stock)
	case terms.Known() != logged.Known():
		c.addFinding(store, "its terms differ from those of version %d in the log", tally.TermsVersion)
	case logged.Stock != domain.Unlimited && int64(logged.Stock-last.Remaining) != tally.Sold():
		c.addFinding(store, "it counts %d units sold at version %d, and the log %d", tally.Sold(), tally.Version, logged.Stock-last.Remaining)
	}
	return true, nil
}
