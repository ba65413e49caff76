package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/timetext"
	"voucherd/projector"
)

type replayCommand struct {
	Until    string   `placeholder:"TIME" help:"Leave out the events after this moment. Needs --into."`
	Into     string   `placeholder:"SCHEMA" help:"Build the tables in this schema, beside the live ones."`
	Timezone zoneFlag `placeholder:"ZONE" help:"Where an --until without an offset is read."`
	toolFlags
}

func (*replayCommand) Help() string {
	return `The sale and all reads go on meanwhile. The new tables replace the old ones in one transaction, so an interrupted replay changes nothing.

Examples:

	voucherd replay --nats nats://log:4222 --redis redis://gate:6379 --postgres postgres://voucherd@db/shop
	voucherd replay --data ./sale --until 2026-12-25T10:05:00+08:00 --into at_five_past`
}

func (c *replayCommand) until() (domain.Time, error) {
	if c.Until == "" {
		return 0, nil
	}
	moment, err := timetext.ParseEnd(c.Until, c.Timezone.zone)
	switch {
	case c.Into == "":
		return 0, errors.New("--until needs --into SCHEMA: the live tables always hold the whole log")
	case err != nil:
		return 0, timeFlagError("--until", err)
	}
	return max(domain.TimeOf(moment), 1), nil
}

func (c *replayCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	until, err := c.until()
	if err != nil {
		return err
	}
	s, loader, err := c.openAll(ctx, opening{logger: logger})
	if err != nil {
		return err
	}
	defer s.close()
	marks, err := s.gate.Marks(ctx)
	if err != nil {
		return err
	}
	status, err := s.log.Status(ctx)
	if err != nil {
		return err
	}

	defer raiseHeapFloor()()
	var records int64
	bar := newProgress("replay", "records")
	stalls, err := s.postgres.Replay(ctx, projector.Replay{
		Log: s.log, Logger: logger, Into: strings.TrimSpace(c.Into), Until: until, GateMarks: marks,
		OnProgress: func(done int64) {
			records = done
			bar.set(done, status.Records)
		},
	})
	took := bar.finish()
	if lost, ok := errors.AsType[*projector.LostError](err); ok {
		for _, id := range lost.VoucherIDs {
			loader.RecheckLog(ctx, id, domain.ErrBroken)
		}
		return fmt.Errorf("%w; nothing was overwritten, and `voucherd reconcile` names the orders", err)
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; the live tables are whole")
	}
	if err != nil {
		return err
	}
	// A database that was empty has a place for its stamp only now.
	if err := s.guard.CheckPostgres(ctx); err != nil {
		logger.Warn().Err(err).Msg("could not stamp Postgres; the next command will")
	}
	fmt.Printf("Replayed %d records into the schema %s in %s (%.0f a second).\n",
		records, cmp.Or(strings.ToLower(c.Into), "voucherd"), took, float64(records)/max(took.Seconds(), 0.001))
	var faults []error
	for _, stall := range stalls {
		faults = append(faults, fmt.Errorf("voucher %s is stalled, see `voucherd reconcile`: %w", stall.VoucherID, stall.Cause))
		if c.Into == "" {
			loader.RecheckLog(ctx, stall.VoucherID, stall.Cause)
		}
	}
	return errors.Join(faults...)
}
