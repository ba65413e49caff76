package webhooks

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/internal/metrics"
)

// Config is what an operator chooses.
type Config struct {
	Endpoints []Endpoint
	// Secrets are one, or two while one replaces the other. Each signs every message.
	Secrets []Secret
	Types   Types
}

// Service serves the endpoints. Any number of instances may run one.
type Service struct {
	Config
	Log     Log
	Store   Store
	Logger  zerolog.Logger
	Metrics *metrics.Set
}

// Announce fixes where each new endpoint begins. Call it before selling, since Run has to wait for Postgres.
func (s *Service) Announce(ctx context.Context) error {
	for _, endpoint := range s.Endpoints {
		if _, err := announce(ctx, s.Log, endpoint.Name); err != nil {
			return err
		}
	}
	return nil
}

// worker serves one endpoint, and shares nothing with the others but the stores.
type worker struct {
	*Service
	Endpoint
	logger, sampledLogger zerolog.Logger
	meters                metrics.Webhook
	countFailure          func()
}

// Run sends until the context ends. It reports any failure, and waits it out.
func (s *Service) Run(ctx context.Context) {
	if len(s.Endpoints) == 0 {
		return
	}
	var loops sync.WaitGroup
	for _, endpoint := range s.Endpoints {
		logger := s.Logger.With().Str("endpoint", endpoint.Label).Logger()
		w := &worker{
			Service: s, Endpoint: endpoint, logger: logger, sampledLogger: logger.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Second}),
			meters: s.Metrics.Webhook(endpoint.Label), countFailure: s.Metrics.FailedPasses("webhooks").Inc,
		}
		loops.Go(func() { w.runIntake(ctx) })
		loops.Go(func() { w.runSender(ctx) })
	}
	loops.Go(func() { s.measure(ctx) })
	loops.Wait()
}
