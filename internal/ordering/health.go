package ordering

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/metrics"
	"voucherd/internal/outage"
	"voucherd/internal/pause"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

const (
	probeWhenUp, probeWhenDown = 500 * time.Millisecond, 100 * time.Millisecond
	// outagePatience is how long requests wait for a store to return, as through a leader election. In a
	// longer outage they are refused at once.
	outagePatience = 3 * time.Second
)

// health watches the two stores without which nothing can be sold.
type health struct {
	events    eventstore.Log
	ids       *idSource
	loader    *reload.Loader
	gate, log *monitor
	identity  atomic.Pointer[string]
	// unwritable stays set from a failed append until a write succeeds, since a log with a full disk still answers
	// reads.
	unwritable atomic.Bool
	// clockLogger is sampled, since every worker meets a wrong clock.
	clockLogger zerolog.Logger
}

func newHealth(config Config, ids *idSource) *health {
	h := &health{events: config.Log, ids: ids, loader: config.Loader}
	h.clockLogger = config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	h.gate = &monitor{store: outage.Gate, probe: h.probeGate, metrics: config.Metrics, logger: config.Logger}
	h.log = &monitor{store: outage.Log, probe: h.probeLog, metrics: config.Metrics, logger: config.Logger}
	return h
}

// probeOnce lets an instance start beside a wrong clock, unready, so that /readyz can say why.
func (h *health) probeOnce(ctx context.Context) error {
	gateErr := h.gate.probe(ctx)
	if clockErrorIn(gateErr) != nil {
		h.gate.record(gateErr)
		gateErr = nil
	}
	return errors.Join(outage.InGate(gateErr), outage.InLog(h.log.probe(ctx)))
}

// probeGate reserves ids. That is a write which reads the clock, so it fails on a Redis that is full,
// has become a replica or has the wrong time.
func (h *health) probeGate(ctx context.Context) error {
	err := h.ids.renew(ctx)
	if redisscripts.IsFull(err) && h.loader.MakeRoom(ctx, "") {
		return h.ids.renew(ctx)
	}
	return err
}

// reportWrongClock logs what the probe can miss: a clock that is wrong for a moment, or on another
// node of a cluster.
func (h *health) reportWrongClock(err error) {
	if clocks := clockErrorIn(err); clocks != nil {
		h.clockLogger.Error().Err(clocks).Msg("the gate has refused a call")
	}
}

func (h *health) probeLog(ctx context.Context) error {
	if err := h.readLogStatus(ctx); err != nil || !h.unwritable.Load() {
		return err
	}
	err := h.events.Barrier(ctx)
	if errors.Is(err, eventstore.ErrRefused) {
		err = nil // A user who may not write barriers may still write events.
	}
	h.unwritable.Store(err != nil)
	return err
}

func (h *health) readLogStatus(ctx context.Context) error {
	status, err := h.events.Status(ctx)
	if err != nil {
		return err
	}
	h.identity.Store(&status.Identity)
	return status.Usable()
}

func (h *health) logIdentity() string { return *h.identity.Load() }

func (h *health) appendFailed(err error) {
	h.unwritable.Store(true)
	h.log.record(err)
}

func (h *health) outage() error {
	if err := cmp.Or(h.gate.problem(), h.log.problem()); err != nil {
		return publicError(err)
	}
	return nil
}

func (h *health) lastingOutage() error {
	for _, m := range []*monitor{h.gate, h.log} {
		if f := m.failure.Load(); f != nil && time.Since(f.since) > outagePatience {
			return publicError(f.err)
		}
	}
	return nil
}

func (h *health) ready() map[string]bool {
	return map[string]bool{outage.Gate: h.gate.problem() == nil, outage.Log: h.log.problem() == nil}
}

// monitor probes one store.
type monitor struct {
	store   string
	probe   func(context.Context) error
	metrics *metrics.Set
	logger  zerolog.Logger
	failure atomic.Pointer[failure]
}

type failure struct {
	err   error
	since time.Time
}

func (m *monitor) problem() error {
	if f := m.failure.Load(); f != nil {
		return f.err
	}
	return nil
}

func (m *monitor) watch(ctx context.Context) {
	m.metrics.SetStoreUp(m.store, m.problem() == nil)
	for probed := time.Now(); pause.For(ctx, probeWhenDown); {
		if m.problem() == nil && time.Since(probed) < probeWhenUp {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, storeTimeout)
		err := m.probe(bounded)
		cancel()
		probed = time.Now()
		if ctx.Err() == nil {
			m.record(err)
		}
	}
}

// record logs changes only, so that an outage is two lines.
func (m *monitor) record(err error) {
	m.metrics.SetStoreUp(m.store, err == nil)
	if err == nil {
		if m.failure.Swap(nil) != nil {
			m.logger.Info().Msg("the " + m.store + " is available again")
		}
		return
	}
	next := &failure{err: outage.In(m.store, err), since: time.Now()}
	if earlier := m.failure.Load(); earlier != nil {
		next.since = earlier.since
	} else {
		m.logger.Error().Err(err).Msg("the " + m.store + " is not available; commands get 503")
	}
	m.failure.Store(next)
}
