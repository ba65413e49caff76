package projector

import (
	"context"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/subscription"
	"voucherd/projector/internal/pgconn"
)

const (
	// projectorName names the projector's subscription.
	projectorName = eventstore.DefaultConsumer
	// projectorLease is how long a dead projector holds up the others. A batch may take longer,
	// since nobody gets the lease while its transaction locks the checkpoint.
	projectorLease = 3 * time.Second
	batchRecords   = 5000
	batchTimeout   = 30 * time.Second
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
	// OnStall, if set, is called for each voucher that stalls.
	OnStall func(context.Context, Stall)
	// OnFailure, if set, is called each time that the projector fails and has to try again.
	OnFailure func()
}

// Run migrates and projects until the context ends, and waits out any failure.
func (p *Projector) Run(ctx context.Context) {
	var filling sync.WaitGroup
	defer filling.Wait()
	filling.Go(func() { p.Store.fillCreationTimes(ctx, p.Log) })

	var lastWasSlow bool
	follow := subscription.Subscription{
		Name: projectorName, Log: p.Log, Store: subscriptions{p.Store}, Logger: p.Logger, OnFailure: p.OnFailure,
		Lease: projectorLease, BatchSize: batchRecords, BatchTimeout: batchTimeout,
		Apply: func(batchCtx context.Context, batch subscription.Batch) error {
			// After a slow batch, one statement may take the batch's whole time. Otherwise a Postgres that
			// is only slow would hit the limit on a statement at every try.
			if lastWasSlow {
				batchCtx = pgconn.LongWork(batchCtx)
			}
			started := time.Now()
			stalls, err := p.project(batchCtx, batch)
			lastWasSlow = time.Since(started) >= pgconn.CallTimeout
			p.report(ctx, stalls) // A stall is reported only once, so the deadline must not cut that off.
			return err
		},
		Relocate: func(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
			found, stalls, err := p.Store.relocate(ctx, search)
			p.report(ctx, stalls)
			return found, err
		},
	}
	follow.Run(ctx)
}

// project applies one batch. It does not wait for a replay or a rebuild that has locked the
// checkpoint, which would count against the deadline: the subscription waits instead.
func (p *Projector) project(ctx context.Context, batch subscription.Batch) ([]Stall, error) {
	var stalls []Stall
	err := p.Store.advance(ctx, projectorName, failIfLocked, batch.From, batch.To, func(tx *sqlx.Tx) (err error) {
		stalls, err = apply(ctx, tx, liveSchema, batch.Records)
		return err
	})
	if err != nil {
		return nil, err
	}
	foreign := reportForeign(&p.Logger, batch.Records)
	if p.OnBatch != nil {
		p.OnBatch(len(batch.Records), foreign)
	}
	return stalls, nil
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
		if record := &records[i]; record.Foreign != nil && history.Claim(record) == 0 {
			logger.Warn().Err(record.Foreign).Stringer("position", record.Position).Msg("skipped a foreign message in the log")
			count++
		}
	}
	return count
}
