package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"voucherd/api"
	"voucherd/internal/metrics"
	"voucherd/internal/ordering"
	"voucherd/internal/reconciler"
	"voucherd/internal/webhooks"
	"voucherd/redisscripts"
)

const (
	roleAPI, roleProjector, roleReconciler, roleWebhooks = "api", "projector", "reconciler", "webhooks"

	defaultListen = "127.0.0.1:8080"
	startPatience = 30 * time.Second
)

type serveCommand struct {
	Roles      []string `enum:"api,projector,reconciler,webhooks" default:"api,projector,reconciler,webhooks" placeholder:"ROLE" help:"What this instance does: api, projector, reconciler, webhooks. Default all."`
	RenameFrom string   `group:"Stores" placeholder:"NAME" help:"Take stores of this name too, and give them that of --deployment."`
	serviceFlags
	storeFlags

	// remakesLog allows an empty log to be created in place of a lost one.
	remakesLog bool
	// draws is set from the flags at the start.
	draws drawSource
}

func (*serveCommand) Help() string {
	return `It creates its stream and tables on a first start, waits up to 30 seconds for the log and the gate, and starts without Postgres. It refuses stores that do not belong together.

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
	hookConfig, err := c.webhookConfig()
	if err := cmp.Or(err, c.checkKeys(), c.complete()); err != nil {
		return err
	}
	if c.draws, err = c.drawSource(); err != nil {
		return err
	}
	c.warnOfUnsafeKeys(logger)
	defer raiseHeapFloor()()
	how := opening{createLog: true, restoresLog: c.remakesLog, formerName: strings.TrimSpace(c.RenameFrom), patience: startPatience, logger: logger}
	s, err := c.open(ctx, how)
	if err != nil {
		return err
	}
	defer s.close()
	c.warnOfShortfalls(ctx, logger)
	set := metrics.New()
	service, err := startService(ctx, how, ordering.Config{
		Gate: s.gate, Log: s.log, Loader: s.loader(logger, set), Rate: redisscripts.Rate(c.RateLimit), Logger: logger, Metrics: set,
	})
	if err != nil {
		return err
	}
	defer service.Close()
	c.migrate(ctx, s.postgres, logger)
	s.guard.Watch(s.disconnectPostgres)

	// The workers outlive ctx until the last request is answered.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorking()
	monitor := &reconciler.Monitor{
		Reconciler: s.reconciler(service.Loader), Service: service, Version: buildVersion(),
		Webhooks: func(ctx context.Context) ([]webhooks.Status, error) {
			return webhooks.Statuses(ctx, s.postgres.Webhooks(), s.log)
		},
	}
	hooks := &webhooks.Service{Config: hookConfig, Log: s.log, Store: s.postgres.Webhooks(), Logger: logger, Metrics: set}
	if err := how.retryUnlessRefused(ctx, func() error { return hooks.Announce(ctx) }); err != nil {
		return fmt.Errorf("cannot note in the log where the webhooks begin: %w", err)
	}
	handler, err := api.NewHandler(working, c.apiConfig(ctx.Done(), s, service, monitor, logger))
	if err != nil {
		return err
	}
	listener, err := c.listen(logger)
	if err != nil {
		return err
	}
	defer listener.Close()
	workers := c.startWorkers(working, s, service, monitor, hooks)
	defer func() {
		stopWorking()
		workers.Wait()
	}()
	if err := onReady(service, listener.Addr()); err != nil {
		return err
	}
	logger.Info().Str("version", buildVersion()).Stringer("listen", listener.Addr()).Strs("roles", c.Roles).Str("broker", c.Broker).Msg("serving")
	return serveHTTP(ctx, listener, handler, logger)
}

func startService(ctx context.Context, how opening, config ordering.Config) (service *ordering.Service, err error) {
	err = how.retryUnlessRefused(ctx, func() (err error) {
		bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		service, err = ordering.Start(bounded, config)
		return err
	})
	return service, err
}
