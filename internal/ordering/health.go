package ordering

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"voucherd/internal/pause"
)

const (
	probeWhenUp, probeWhenDown = 500 * time.Millisecond, 100 * time.Millisecond
	// rideOut is how long requests wait for a store to return, as through a leader election. In a
	// longer outage they are refused at once.
	rideOut = 3 * time.Second
)

// health watches the two stores without which nothing can be sold.
type health struct {
	service   *Service
	gate, log monitor
	identity  atomic.Pointer[string]
	// unwritable stays set from a failed append until a write has worked: a full disk still reads.
	unwritable atomic.Bool
}

func (h *health) init(s *Service) {
	h.service = s
	// Reserving ids is a write, so a Redis that is full or has become a replica fails it.
	h.gate = monitor{service: s, store: gateStore, probe: s.ids.renew}
	h.log = monitor{service: s, store: logStore, probe: h.probeLog}
}

func (h *health) probeOnce(ctx context.Context) error {
	return errors.Join(inGate(h.gate.probe(ctx)), inLog(h.log.probe(ctx)))
}

func (h *health) probeLog(ctx context.Context) error {
	if err := h.readLogStatus(ctx); err != nil || !h.unwritable.Load() {
		return err
	}
	err := h.service.Log.Barrier(ctx)
	h.unwritable.Store(err != nil)
	return err
}

func (h *health) readLogStatus(ctx context.Context) error {
	status, err := h.service.Log.Status(ctx)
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
	for _, m := range []*monitor{&h.gate, &h.log} {
		if f := m.failure.Load(); f != nil && time.Since(f.since) > rideOut {
			return publicError(f.err)
		}
	}
	return nil
}

// Ready says for "gate" and "log" whether the store can be used, as of the last half second.
func (s *Service) Ready() map[string]bool {
	return map[string]bool{gateStore: s.health.gate.problem() == nil, logStore: s.health.log.problem() == nil}
}

type monitor struct {
	service *Service
	store   string
	probe   func(context.Context) error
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
	m.record(nil)
	for probed := time.Now(); pause.For(ctx, probeWhenDown); {
		if m.problem() == nil && time.Since(probed) < probeWhenUp {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, storeTimeout)
		err := m.probe(bounded)
		cancel()
		if probed = time.Now(); ctx.Err() == nil {
			m.record(err)
		}
	}
}

// record logs changes only, so that an outage is two lines.
func (m *monitor) record(err error) {
	m.service.Metrics.SetStoreUp(m.store, err == nil)
	logger := &m.service.Logger
	if err == nil {
		if m.failure.Swap(nil) != nil {
			logger.Info().Msg("the " + m.store + " is available again")
		}
		return
	}
	next := &failure{err: inStore(m.store, err), since: time.Now()}
	if earlier := m.failure.Load(); earlier != nil {
		next.since = earlier.since
	} else {
		logger.Error().Err(err).Msg("the " + m.store + " is not available; commands get 503")
	}
	m.failure.Store(next)
}
