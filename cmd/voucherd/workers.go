package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/draw"
	"voucherd/internal/ordering"
	"voucherd/internal/reconciler"
	"voucherd/internal/scheduler"
	"voucherd/internal/webhooks"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// migrate makes the tables before the first request if Postgres is there. If not, a projector will.
func (c *serveCommand) migrate(ctx context.Context, store *projector.Store, logger zerolog.Logger) {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := c.pingPostgres(brief, store); err != nil {
		logger.Warn().Msgf("%v; selling starts without it, and lists answer 503 until it is there", err)
		return
	}
	bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := store.Migrate(bounded); err != nil && ctx.Err() == nil {
		logger.Warn().Err(err).Msg("could not migrate Postgres; selling starts without it")
	}
}

func scheduledJobs(store *projector.Store, gate *redisscripts.Gate) []scheduler.Job {
	due := projector.Due{Store: store}
	return []scheduler.Job{
		scheduler.Steps("expiry", domain.Expire, store.OverdueExcept),
		scheduler.Steps("lapse", domain.Lapse, due.PastUseBy, due.PastValidFor),
		scheduler.Steps("void", domain.Void, due.Voided),
		scheduler.Serving{Lists: due.Lists, First: gate.FirstWaiting}.Job(),
	}
}

func (c *serveCommand) startWorkers(ctx context.Context, s *stores, service *ordering.Service, monitor *reconciler.Monitor, hooks *webhooks.Service) *sync.WaitGroup {
	var workers sync.WaitGroup
	due := &scheduler.Scheduler{Executor: service, Locks: s.locks, Logger: service.Logger, Metrics: service.Metrics}
	workers.Go(func() { due.Run(ctx, scheduledJobs(s.postgres, s.gate)...) })
	draws := &draw.Runner{
		Due: projector.Due{Store: s.postgres}.Draws, Sales: service, Gate: s.gate, Log: s.log, Relay: c.draws.relay,
		Locks: s.locks, Logger: service.Logger, Metrics: service.Metrics,
	}
	workers.Go(func() { draws.Run(ctx) })
	workers.Go(func() { due.MeasureOverdue(ctx, s.postgres) })
	workers.Go(func() { monitor.Measure(ctx, service.Metrics) })
	if slices.Contains(c.Roles, roleProjector) {
		p := &projector.Projector{
			Store: s.postgres, Log: s.log, Logger: service.Logger,
			OnBatch: func(records, foreign int) {
				service.Metrics.Projected.Add(float64(records))
				service.Metrics.Foreign.Add(float64(foreign))
			},
			OnStall: func(ctx context.Context, stall projector.Stall) {
				service.Loader.RecheckLog(ctx, stall.VoucherID, stall.Cause)
			},
			OnFailure: service.Metrics.FailedPasses("projector").Inc,
		}
		workers.Go(func() { p.Run(ctx) })
	}
	if slices.Contains(c.Roles, roleReconciler) && c.ReconcileEvery > 0 {
		p := &reconciler.Periodic{Reconciler: monitor.Reconciler, Service: service, Every: time.Duration(c.ReconcileEvery), Logger: service.Logger}
		workers.Go(func() { p.Run(ctx) })
	}
	if slices.Contains(c.Roles, roleWebhooks) {
		workers.Go(func() { hooks.Run(ctx) })
	}
	return &workers
}
