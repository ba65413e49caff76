package reconciler

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"voucherd/domain"
	"voucherd/internal/metrics"
	"voucherd/internal/ordering"
	"voucherd/internal/pause"
	"voucherd/internal/webhooks"
)

const (
	probeTimeout = 2 * time.Second
	measureEvery = 2 * time.Second
)

// Monitor tells operators how the stores are doing. What it says holds for all instances.
type Monitor struct {
	*Reconciler
	Service *ordering.Service
	Version string
	// Webhooks describes the endpoints.
	Webhooks func(context.Context) ([]webhooks.Status, error)
}

type status struct {
	Version string          `json:"version"`
	Stores  map[string]bool `json:"stores"`
	// ProjectorLag, LastPass and Webhooks are null when they cannot be read.
	ProjectorLag *int64            `json:"projector_lag"`
	LastPass     *Pass             `json:"last_pass"`
	Webhooks     []webhooks.Status `json:"webhooks"`
}

func (m *Monitor) read(ctx context.Context) *status {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	s := &status{Version: m.Version, Stores: m.Service.Ready()}
	var probes sync.WaitGroup
	probes.Go(func() { s.Stores["postgres"] = m.Postgres.Ping(ctx) == nil })
	probes.Go(func() { s.LastPass, _ = m.LastPass(ctx) })
	probes.Go(func() {
		if lag, err := m.Log.Backlog(ctx); err == nil {
			s.ProjectorLag = &lag
		}
	})
	probes.Wait()
	return s
}

// Status is the reply of GET /v1/status.
func (m *Monitor) Status(ctx context.Context) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var endpoints []webhooks.Status
	var probe sync.WaitGroup
	probe.Go(func() { endpoints, _ = m.Webhooks(ctx) })
	s := m.read(ctx)
	probe.Wait()
	s.Webhooks = endpoints
	return json.Marshal(s)
}

// VoucherStatus is the reply of GET /v1/vouchers/{id}/status, or nil if no store knows the voucher.
func (m *Monitor) VoucherStatus(ctx context.Context, voucherID string) (json.RawMessage, error) {
	report, err := m.Check(ctx, voucherID, Glance)
	if err != nil || report == nil || report.Log.State == absent && report.Gate.State == absent && report.Verdict == Unchecked {
		return nil, err
	}
	refusals, err := m.Gate.Refusals(ctx, voucherID)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		*Report
		Refusals map[domain.Outcome]int64 `json:"refusals"`
	}{report, refusals})
}

// Measure keeps the gauges that describe the whole deployment current, until the context ends.
func (m *Monitor) Measure(ctx context.Context, gauges *metrics.Set) {
	for running := true; running; running = pause.For(ctx, measureEvery) {
		s := m.read(ctx)
		gauges.SetStoreUp("postgres", s.Stores["postgres"])
		if s.ProjectorLag != nil {
			gauges.ProjectorLag.Set(float64(*s.ProjectorLag))
		}
		if pass := s.LastPass; pass != nil {
			gauges.OutboxAge.Set(pass.OutboxAgeSeconds)
			gauges.Drifting.Set(float64(pass.Drifting))
			gauges.Halted.Set(float64(pass.Halted))
			gauges.LastReconciled.Set(float64(pass.At.UTC().Unix()))
		}
	}
}
