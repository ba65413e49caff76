package projector

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/pause"
)

const (
	batchRecords = 5000
	// batchEvery trades a little lag for fewer, larger transactions while a sale is running.
	batchEvery = 50 * time.Millisecond
	retryAfter = 500 * time.Millisecond
)

// Projector applies the log to the read model. Any number may run: one is active, and the others
// stand by.
type Projector struct {
	Store  *Store
	Log    eventstore.Log
	Logger zerolog.Logger
	// OnBatch, if set, is called after each batch with the number of its records and of the
	// foreign ones among them.
	OnBatch func(records, foreign int)
	// OnStall, if set, is called for each voucher that can be followed no further.
	OnStall func(context.Context, Stall)
}

// Run migrates and projects until the context ends, and waits out any failure.
func (p *Projector) Run(ctx context.Context) {
	lease := lease{store: p.Store, holder: rand.Text()}
	defer lease.release(ctx)
	var reported string
	for {
		err := p.Store.Migrate(ctx)
		if err == nil {
			err = lease.whileHeld(ctx, func(ctx context.Context) error { return p.follow(ctx, func() { reported = "" }) })
		}
		delay := retryAfter
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, eventstore.ErrGap), errors.Is(err, errCheckpointMoved):
			p.Logger.Info().Err(err).Msg("the projector goes on from its checkpoint")
			delay = batchEvery
		case err != nil && err.Error() != reported:
			reported = err.Error()
			p.Logger.Error().Err(err).Msg("the projector has stopped and keeps trying; selling goes on")
		}
		if !pause.For(ctx, delay) {
			return
		}
	}
}

func (p *Projector) follow(ctx context.Context, onProgress func()) error {
	at, stalls, err := p.Store.resume(ctx, p.Log)
	if err != nil {
		return err
	}
	p.report(ctx, stalls)
	feed, err := p.Log.Follow(ctx, at.position())
	if err != nil {
		return err
	}
	defer feed.Close()
	for {
		started := time.Now()
		records, err := feed.Next(ctx, batchRecords)
		if err != nil {
			return err
		}
		if at, err = p.project(ctx, at, records); err != nil {
			return err
		}
		onProgress()
		if err := feed.Ack(ctx, records); err != nil {
			return err
		}
		if len(records) < batchRecords {
			pause.For(ctx, batchEvery-time.Since(started))
		}
	}
}

// project applies one batch. An empty one checks the checkpoint, which a restore of Postgres moves.
func (p *Projector) project(ctx context.Context, at checkpoint, records []eventstore.Record) (checkpoint, error) {
	if len(records) == 0 {
		stored, err := readCheckpoint(ctx, p.Store.db)
		if err == nil && stored != at {
			err = errCheckpointMoved
		}
		return at, err
	}
	var stalls []Stall
	next := checkpointAt(at.Log, &records[len(records)-1])
	err := p.Store.advance(ctx, at, next, func(tx *sqlx.Tx) (err error) {
		stalls, err = apply(ctx, tx, liveSchema, records)
		return err
	})
	if err != nil {
		return at, err
	}
	if foreign := reportForeign(&p.Logger, records); p.OnBatch != nil {
		p.OnBatch(len(records), foreign)
	}
	p.report(ctx, stalls)
	return next, nil
}

func (p *Projector) report(ctx context.Context, stalls []Stall) {
	for _, stall := range stalls {
		p.Logger.Error().Err(stall.Cause).Str("voucher", stall.VoucherID).
			Msg("the read model of this voucher has stalled; run `voucherd reconcile`")
		if p.OnStall != nil {
			p.OnStall(ctx, stall)
		}
	}
}

func reportForeign(logger *zerolog.Logger, records []eventstore.Record) (count int) {
	for i := range records {
		if record := &records[i]; record.Foreign != nil {
			logger.Warn().Err(record.Foreign).Stringer("position", record.Position).Msg("skipped a foreign message in the log")
			count++
		}
	}
	return count
}
