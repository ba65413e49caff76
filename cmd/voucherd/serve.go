package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/api"
	"voucherd/internal/history"
	"voucherd/internal/metrics"
	"voucherd/internal/ordering"
	"voucherd/internal/pause"
	"voucherd/internal/reconciler"
	"voucherd/internal/scheduler"
	"voucherd/projector"
	"voucherd/redisscripts"
)

const (
	roleAPI, roleProjector, roleReconciler = "api", "projector", "reconciler"

	defaultListen = "127.0.0.1:8080"
	startPatience = 30 * time.Second
	// drainTimeout is longer than any command takes. Only a slow download is cut.
	drainTimeout = 8 * time.Second
)

type serveCommand struct {
	Roles []string `enum:"api,projector,reconciler" default:"api,projector,reconciler" placeholder:"ROLE" help:"What this instance does: api, projector, reconciler. Default all."`
	serviceFlags
	storeFlags
}

func (*serveCommand) Help() string {
	return `It creates its stream and tables, waits up to 30 seconds for the log and the gate, and starts without Postgres.

Example:

	VOUCHERD_ADMIN_KEY=$(openssl rand -hex 24) voucherd serve --listen :8080 \
	  --redis redis://gate:6379 --nats nats://log:4222 --postgres postgres://voucherd@db/shop`
}

func (c *serveCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	err := c.serve(ctx, logger, func(*ordering.Service, net.Addr) error { return nil })
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// serve runs an instance until the context ends, and then answers what is in flight. It calls
// onReady once commands can be run.
func (c *serveCommand) serve(ctx context.Context, logger zerolog.Logger, onReady func(*ordering.Service, net.Addr) error) error {
	if err := cmp.Or(c.checkKeys(), c.complete()); err != nil {
		return err
	}
	defer raiseHeapFloor()()
	s, err := c.open(ctx, opening{createLog: true, patience: startPatience, logger: logger})
	if err != nil {
		return err
	}
	defer s.close()
	set := metrics.New()
	service, err := startService(ctx, ordering.Config{
		Gate: s.gate, Log: s.log, Loader: s.loader(logger, set), Rate: redisscripts.Rate(c.RateLimit), Logger: logger, Metrics: set,
	})
	if err != nil {
		return err
	}
	defer service.Close()
	c.migrate(ctx, s.postgres, logger)

	// The workers outlive ctx until the last request is answered.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorking()
	monitor := &reconciler.Monitor{Reconciler: s.reconciler(service.Loader), Service: service, Version: buildVersion()}
	handler, err := api.NewHandler(working, c.apiConfig(s, service, monitor, logger))
	if err != nil {
		return err
	}
	listener, err := c.listen(logger)
	if err != nil {
		return err
	}
	defer listener.Close()
	workers := c.startWorkers(working, s, service, monitor)
	defer func() {
		stopWorking()
		// Closing Postgres frees a worker that waits for a frozen server.
		defer time.AfterFunc(2*time.Second, func() { _ = s.postgres.Close() }).Stop()
		workers.Wait()
	}()
	if err := onReady(service, listener.Addr()); err != nil {
		return err
	}
	logger.Info().Str("version", buildVersion()).Stringer("listen", listener.Addr()).Strs("roles", c.Roles).Str("broker", c.Broker).Msg("serving")
	return serveHTTP(ctx, listener, handler, logger)
}

func (c *serveCommand) checkKeys() error {
	switch auth := c.auth(); auth.AdminKey {
	case "":
		return errors.New("there is no default admin key: set --admin-key or VOUCHERD_ADMIN_KEY, for example to the output of `openssl rand -hex 24`")
	case auth.ServiceKey:
		return errors.New("--service-key must differ from --admin-key")
	}
	return nil
}

func startService(ctx context.Context, config ordering.Config) (*ordering.Service, error) {
	for giveUp, announced := time.Now().Add(startPatience), false; ; announced = true {
		bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
		service, err := ordering.Start(bounded, config)
		cancel()
		if err == nil || time.Now().After(giveUp) {
			return service, err
		}
		if !announced {
			config.Logger.Warn().Msgf("%v; waiting up to %s", err, startPatience)
		}
		if !pause.For(ctx, 250*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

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

func (c *serveCommand) apiConfig(s *stores, service *ordering.Service, monitor api.Monitor, logger zerolog.Logger) api.Config {
	config := api.Config{
		Sales: service, Reports: s.postgres, History: history.Scanner{Log: s.log}, Monitor: monitor, Metrics: service.Metrics,
		Logger: logger, Auth: c.auth(), Timezone: c.Timezone.zone, ProbesOnly: !slices.Contains(c.Roles, roleAPI),
	}
	for _, origin := range c.CORSOrigin {
		config.CORSOrigins = append(config.CORSOrigins, string(origin))
	}
	return config
}

func (c *serveCommand) listen(logger zerolog.Logger) (net.Listener, error) {
	address := cmp.Or(c.Listen, defaultListen)
	if _, err := net.LookupPort("tcp", address); err == nil { // A port alone.
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil && c.Listen == "" && !slices.Contains(c.Roles, roleAPI) {
		// A worker beside an API instance should not fail over a port that nobody asked for.
		logger.Warn().Err(err).Msg("serving health and metrics on another port; choose one with --listen")
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve on %s (set --listen): %w", address, err)
	}
	return listener, nil
}

func (c *serveCommand) startWorkers(ctx context.Context, s *stores, service *ordering.Service, monitor *reconciler.Monitor) *sync.WaitGroup {
	var workers sync.WaitGroup
	due := &scheduler.Scheduler{Executor: service, Locks: s.locks, Logger: service.Logger}
	workers.Go(func() { due.Run(ctx, scheduler.Expiry(s.postgres)) })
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
		}
		workers.Go(func() { p.Run(ctx) })
	}
	if slices.Contains(c.Roles, roleReconciler) && c.ReconcileEvery > 0 {
		p := &reconciler.Periodic{Reconciler: monitor.Reconciler, Service: service, Every: time.Duration(c.ReconcileEvery), Logger: service.Logger}
		workers.Go(func() { p.Run(ctx) })
	}
	return &workers
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, logger zerolog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      20 * time.Second,
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          stdlog.New(logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Second}), "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(leanListener{listener}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	logger.Info().Msg("stopping: answering the requests in flight")
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(draining); err != nil {
		logger.Warn().Msgf("closing the connections that are still busy after %s", drainTimeout)
		return server.Close()
	}
	return nil
}
