package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/logscan"
	"voucherd/internal/ordering"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// Reconciler compares and repairs vouchers.
type Reconciler struct {
	Gate     *redisscripts.Gate
	Log      eventstore.Log
	Postgres *projector.Store
	Loader   *ordering.Loader
	Locks    ordering.Locker
}

// Depth says how much a comparison reads.
type Depth int

const (
	// Glance compares counts and changes nothing. It reads a few events, however long the log.
	Glance Depth = iota
	// Counts is Glance, but folds the log when it seems at fault, and then halts the voucher.
	Counts
	// Deep compares every order.
	Deep
)

// VoucherIDs lists every voucher that any store knows.
func (r *Reconciler) VoucherIDs(ctx context.Context) ([]string, error) {
	all := map[string]bool{}
	for name, list := range map[string]func(context.Context) ([]string, error){
		"the log": r.Log.Vouchers, "the gate": r.Gate.Vouchers, "Postgres": r.Postgres.VoucherIDs,
	} {
		ids, err := list(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the vouchers in %s: %w", name, err)
		}
		for _, id := range ids {
			all[id] = true
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}

// Check compares one voucher. It returns nil if no store has anything of it. A drift is reported
// only if a second look shows it too, since a reload between two reads can look like one.
func (r *Reconciler) Check(ctx context.Context, voucherID string, depth Depth) (*Report, error) {
	report, err := r.checkOnce(ctx, voucherID, depth)
	if err == nil && report != nil && report.Verdict == Drift {
		return r.checkOnce(ctx, voucherID, depth)
	}
	return report, err
}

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

func (c *comparison) readPostgres(ctx context.Context) (err error) {
	var visit func(domain.Order)
	if c.orders != nil {
		visit = func(o domain.Order) { c.orders.postgres[o.ID] = o }
	} else if deadline, bounded := ctx.Deadline(); bounded { // Leave time for the other two.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	side := &c.Report.Postgres
	if c.postgres, err = c.Reconciler.Postgres.Snapshot(ctx, c.VoucherID, visit); err != nil {
		c.postgres, side.State = nil, unreachable
		return err
	}
	var rows int64
	for _, count := range c.postgres.Rows {
		rows += count
	}
	*side = Side{State: present, Version: c.postgres.Voucher.Version, Remaining: c.postgres.Voucher.Remaining, Orders: &rows}
	if c.postgres.Voucher.ID == "" {
		side.State = absent
	}
	return nil
}

func (c *comparison) readGate(ctx context.Context) (err error) {
	if c.gate, err = c.Reconciler.Gate.Inspect(ctx, c.VoucherID); err != nil {
		return err
	}
	gate := c.gate
	c.Report.Gate = Side{State: string(gate.State), Version: gate.Version, Remaining: gate.Remaining, Orders: &gate.Orders}
	switch {
	case gate.State == redisscripts.Missing, gate.State == redisscripts.Live && gate.Version == 0 && gate.Whole:
		c.Report.Gate = Side{State: absent}
	case gate.State == redisscripts.Live:
		c.Report.Gate.State = present
	}
	if len(gate.Outbox) > 0 && gate.State == redisscripts.Live {
		c.Outbox = gate.Version - gate.Mark.Version
		c.OutboxAgeSeconds = max(gate.Now.UTC().Sub(gate.Outbox[0].Events[0].At.UTC()).Seconds(), 0)
	}
	if c.orders != nil && gate.State != redisscripts.Missing {
		return c.orders.readGate(ctx, c.Reconciler.Gate, c.VoucherID, gate)
	}
	return nil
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

func (c *comparison) compareGate(ctx context.Context) error {
	gate := c.gate
	switch gate.State {
	case redisscripts.Missing:
		return nil
	case redisscripts.Halted:
		c.suspect = true
		c.find(inGate, "halted: %s", gate.Reason)
		return nil
	case redisscripts.Stale:
		c.find(inGate, "it is flagged stale, and waits to be reloaded")
	default:
		c.compareGateWithItself()
	}
	if gate.Mark.Version > 0 {
		if held, err := c.compareAt(ctx, inGate, &gate.Mark.Tally, gate.Terms); !held {
			return err
		}
	}
	// A gate from another log is reloaded before it answers anything.
	if gate.State != redisscripts.Live || gate.Mark.Log != c.identity {
		return nil
	}
	after, err := ordering.ReadAfterMark(ctx, c.Reconciler.Log, c.VoucherID, gate.Mark)
	if err != nil {
		return err
	}
	later, err := c.Reconciler.Gate.Inspect(ctx, c.VoucherID)
	if err != nil || later.State != redisscripts.Live || later.Mark != gate.Mark {
		return err
	}
	if _, known := after.Chunks(later.Outbox); !known || !after.HoldsMark {
		c.suspect = true // They may be forged.
		c.find(inGate, "the log has events after version %d that the gate has neither committed nor in its outbox", gate.Mark.Version)
	}
	return nil
}

// compareGateWithItself checks the numbers that decide against the mark and the outbox.
func (c *comparison) compareGateWithItself() {
	expected := c.gate.Mark.Tally
	for _, chunk := range c.gate.Outbox {
		for i := range chunk.Events {
			if err := expected.Apply(&chunk.Events[i]); err != nil {
				c.find(inGate, "in its outbox, %v", err)
				return
			}
		}
	}
	switch {
	case c.gate.Remaining != expected.Remaining:
		c.find(inGate, "remaining is %s at version %d, and should be %s", c.gate.Remaining, c.gate.Version, expected.Remaining)
	case !c.gate.Whole || c.gate.Version != expected.Version || c.gate.Orders != expected.Orders:
		c.find(inGate, "a key is missing, or a count or a term has been edited")
	}
}

func (c *comparison) comparePostgres(ctx context.Context) error {
	if c.postgres == nil {
		return nil
	}
	voucher, rows := &c.postgres.Voucher, c.postgres.Rows
	if c.postgres.Stalled != "" {
		c.suspect = true
		c.find(inPostgres, "stalled: %s", c.postgres.Stalled)
	}
	if voucher.Version > 0 {
		if held, err := c.compareAt(ctx, inPostgres, &voucher.Tally, &voucher.Terms); !held {
			return err
		}
	}
	if total := *c.Report.Postgres.Orders; total != voucher.Orders {
		c.find(inPostgres, "it has %d order rows at version %d, and should have %d", total, voucher.Version, voucher.Orders)
	} else if rows[domain.Unpaid] != voucher.Unpaid || rows[domain.Paid] != voucher.Paid || rows[domain.Redeemed] != voucher.Redeemed {
		c.find(inPostgres, "it has %d unpaid, %d paid and %d redeemed order rows, and should have %d, %d and %d",
			rows[domain.Unpaid], rows[domain.Paid], rows[domain.Redeemed], voucher.Unpaid, voucher.Paid, voucher.Redeemed)
	}
	if voucher.Version >= c.Report.Log.Version || c.postgres.Log != c.identity || c.postgres.Stalled != "" {
		return nil
	}
	next, err := c.scanner.Event(ctx, c.VoucherID, voucher.Version+1)
	if next.IsEvent() && !c.postgres.Applied.Before(next.Position) {
		c.find(inPostgres, "it is at version %d, yet the projector is past version %d", voucher.Version, next.Event.Version)
	}
	return err
}
