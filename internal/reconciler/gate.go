package reconciler

import (
	"context"

	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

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
	if c.deep != nil && gate.State != redisscripts.Missing {
		return c.deep.readGate(ctx, c.Reconciler.Gate, c.VoucherID, gate)
	}
	return nil
}

func (c *comparison) compareGate(ctx context.Context) error {
	gate := c.gate
	if c.noted.Reason != "" && gate.State != redisscripts.Halted { // The gate has forgotten its halt.
		c.suspect, c.Report.Gate.State = true, string(redisscripts.Halted)
		c.addFinding(inGate, "halted: %s", c.noted.Reason)
		return nil
	}
	if gate.EarlierMark.Version > 0 {
		if _, _, err := c.logHolds(ctx, inGate, gate.EarlierMark); err != nil {
			return err
		}
	}
	switch gate.State {
	case redisscripts.Missing:
		return nil
	case redisscripts.Halted:
		c.suspect = true
		c.addFinding(inGate, "halted: %s", gate.Reason)
		return nil
	case redisscripts.Stale:
		c.addFinding(inGate, "it is flagged stale, and waits to be reloaded")
	case redisscripts.Live, redisscripts.Summary:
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
	after, err := c.scanner.After(ctx, c.VoucherID, reload.PlaceOf(&gate.Mark))
	if err != nil {
		return err
	}
	later, err := c.Reconciler.Gate.Inspect(ctx, c.VoucherID)
	if err != nil || later.State != redisscripts.Live || later.Mark != gate.Mark {
		return err
	}
	if _, known := reload.LoggedChunks(after.Events, later.Outbox); !known || !after.HoldsMark {
		c.suspect = true // They may be forged.
		c.addFinding(inGate, "the log has events after version %d that the gate has neither committed nor in its outbox", gate.Mark.Version)
	}
	return nil
}

// compareGateWithItself checks the numbers that decide against the mark and the outbox.
func (c *comparison) compareGateWithItself() {
	expected := c.gate.Mark.Tally
	for _, chunk := range c.gate.Outbox {
		for i := range chunk.Events {
			if err := expected.Apply(&chunk.Events[i]); err != nil {
				c.addFinding(inGate, "in its outbox, %v", err)
				return
			}
		}
	}
	switch {
	case c.gate.Remaining != expected.Remaining:
		c.addFinding(inGate, "remaining is %s at version %d, and should be %s", c.gate.Remaining, c.gate.Version, expected.Remaining)
	case !c.gate.Whole || c.gate.Version != expected.Version || c.gate.Orders != expected.Orders:
		c.addFinding(inGate, "a key is missing, or a count or a term has been edited")
	}
}
