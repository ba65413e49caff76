package reconciler

import (
	"context"
	"time"

	"voucherd/domain"
	"voucherd/projector"
)

func (c *comparison) readPostgres(ctx context.Context) error {
	var visit func(domain.Order)
	if c.deep != nil {
		visit = func(o domain.Order) { c.deep.postgres[o.ID] = o }
	} else if deadline, bounded := ctx.Deadline(); bounded { // Leave time for the gate and the log.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	snapshot, err := c.Reconciler.Postgres.Snapshot(ctx, c.VoucherID, visit)
	if err != nil {
		c.Report.Postgres.State = unreachable
		return err
	}
	c.takePostgres(snapshot)
	return nil
}

func (c *comparison) takePostgres(snapshot *projector.Snapshot) {
	c.postgres = snapshot
	side := &c.Report.Postgres
	var rows int64
	for _, count := range c.postgres.Rows {
		rows += count
	}
	*side = Side{State: present, Version: c.postgres.Voucher.Version, Remaining: c.postgres.Voucher.Remaining, Orders: &rows}
	if c.postgres.Voucher.ID == "" {
		side.State = absent
	}
}

func (c *comparison) comparePostgres(ctx context.Context) error {
	if c.postgres == nil {
		return nil
	}
	voucher, rows := &c.postgres.Voucher, c.postgres.Rows
	if c.postgres.Stalled != "" {
		c.suspect = true
		c.addFinding(inPostgres, "stalled: %s", c.postgres.Stalled)
	}
	if voucher.Version > 0 {
		if held, err := c.compareAt(ctx, inPostgres, &voucher.Tally, &voucher.Terms); !held {
			return err
		}
	}
	counted := [...]int64{rows[domain.Unpaid], rows[domain.Paid], rows[domain.Redeemed], rows[domain.Lapsed]}
	tallied := [...]int64{voucher.Unpaid, voucher.Paid, voucher.Redeemed, voucher.Lapsed}
	if total := *c.Report.Postgres.Orders; total != voucher.Orders {
		c.addFinding(inPostgres, "it has %d order rows at version %d, and should have %d", total, voucher.Version, voucher.Orders)
	} else if counted != tallied {
		c.addFinding(inPostgres, "it has %d unpaid, %d paid, %d redeemed and %d lapsed order rows, and should have %d, %d, %d and %d",
			counted[0], counted[1], counted[2], counted[3], tallied[0], tallied[1], tallied[2], tallied[3])
	}
	if mismatch := entryRowsMismatch(c.postgres); mismatch != "" {
		c.addFinding(inPostgres, "%s", mismatch)
	}
	if voucher.Version >= c.Report.Log.Version || c.postgres.Log != c.identity || c.postgres.Stalled != "" {
		return nil
	}
	next, err := c.scanner.Event(ctx, c.VoucherID, voucher.Version+1)
	if next.IsEvent() && !c.postgres.Applied.Before(next.Position) {
		c.addFinding(inPostgres, "it is at version %d, yet the projector is past version %d", voucher.Version, next.Event.Version)
	}
	return err
}
