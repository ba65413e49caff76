package ordering

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/metrics"
	"voucherd/redisscripts"
)

const (
	// answerWithin leaves room for the 503 to reach the client in five seconds.
	answerWithin = 4 * time.Second
	// storeTimeout bounds one call to the gate or the log, so that a second try fits.
	storeTimeout = 2 * time.Second

	maxQueuedPerVoucher = 10_000
	maxQueued           = 30_000
	// A queue is cold until its voucher is known to exist. Anybody can make up ids, so cold
	// queues are few and take turns. The turns at the log are apart from those at the gate, so that
	// a voucher which the gate knows does not wait behind look-ups of made-up ids.
	maxColdQueues               = 4096
	coldGateTurns, coldLogTurns = 8, 4
)

// Config wires a Service.
type Config struct {
	Gate *redisscripts.Gate
	Log  eventstore.Log
	// ReadModel is the second witness of what the log once held.
	ReadModel Witness
	Locks     Locker
	Rate      redisscripts.Rate
	Logger    zerolog.Logger
	Metrics   *metrics.Set
}

// Witness remembers the last event that it has seen of each voucher.
type Witness interface {
	// Mark returns the zero Mark for a voucher that it does not know.
	Mark(ctx context.Context, voucherID string) (domain.Mark, error)
}

// Locker keeps work to one process. It only saves work: nothing is unsafe without it.
type Locker interface {
	// Do waits for the named lock and runs work, whose context ends if the lock is lost.
	Do(ctx context.Context, name string, work func(context.Context) error) error
	// Try is Do without the waiting. It reports whether work ran.
	Try(ctx context.Context, name string, work func(context.Context) error) (bool, error)
}

// Service answers commands.
type Service struct {
	Config
	*Loader
	name     string
	ids      idSource
	health   health
	appender appender

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	gateTurns, logTurns chan struct{}

	mu     sync.Mutex
	queues map[string]*queue
	cold   int
	// queued counts the requests in all inboxes.
	queued int
	alarm  alarm
}

// Start checks the gate and the log once, and returns a Service that runs until Close.
func Start(ctx context.Context, config Config) (*Service, error) {
	s := &Service{
		Config: config, Loader: NewLoader(config), name: rand.Text(),
		queues:    map[string]*queue{},
		gateTurns: make(chan struct{}, coldGateTurns), logTurns: make(chan struct{}, coldLogTurns),
	}
	s.ids.gate = config.Gate
	s.health.init(s)
	s.appender = appender{service: s, pending: make(chan *appendRequest, eventstore.MaxBatch)}
	if err := s.health.probeOnce(ctx); err != nil {
		return nil, err
	}
	s.life, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.workers.Go(func() { s.health.gate.watch(s.life) })
	s.workers.Go(func() { s.health.log.watch(s.life) })
	s.workers.Go(func() { s.appender.run(s.life) })
	return s, nil
}

// Close ends the workers. Commands that still wait get an ErrUnavailable.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.workers.Wait()
}

// Execute runs a command, to which it gives an id, and returns within four seconds. A refusal is
// an Answer. The error is an ErrUnavailable or an ErrHalted.
//
// It takes no context, because a command that has been queued runs whether or not its client waits.
func (s *Service) Execute(voucherID string, command domain.Command) (domain.Answer, error) {
	return s.await(voucherID, newRequest(command, time.Now().Add(answerWithin)))
}

// Change applies a patch to the voucher's current terms, as Execute runs a command. It may also
// return an ErrInvalid.
func (s *Service) Change(voucherID string, patch *domain.Patch) (domain.Answer, error) {
	deadline := time.Now().Add(answerWithin)
	for {
		view := newRequest(domain.Command{Action: domain.View}, deadline)
		view.exact = true
		current, err := s.await(voucherID, view)
		if err != nil || current.Outcome.Refused() {
			return current, err
		}
		if patch.IfTermsVersion != nil && !slices.Contains(patch.IfTermsVersion, current.Voucher.TermsVersion) {
			current.Outcome = domain.VersionMismatch
			return current, nil
		}
		terms, err := patch.Apply(current.Voucher.Terms)
		if err != nil {
			return domain.Answer{}, err
		}
		change := domain.Command{Action: domain.Change, Terms: &terms, TermsVersion: current.Voucher.TermsVersion, Note: patch.Reason}
		// A mismatch here means that another change came between. The deadline ends the loop.
		if answer, err := s.await(voucherID, newRequest(change, deadline)); answer.Outcome != domain.VersionMismatch {
			return answer, err
		}
	}
}

// Sync flushes a voucher's outbox, and reloads its gate if that is behind the log or missing.
func (s *Service) Sync(voucherID string) error {
	view := newRequest(domain.Command{Action: domain.View}, time.Now().Add(answerWithin))
	view.exact, view.flush = true, true
	_, err := s.await(voucherID, view)
	return err
}

func (s *Service) await(voucherID string, r *request) (domain.Answer, error) {
	q, err := s.submit(voucherID, r)
	if err != nil {
		return domain.Answer{}, err
	}
	return r.wait(q)
}

func (s *Service) submit(voucherID string, r *request) (*queue, error) {
	if err := s.health.lastingOutage(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[voucherID]
	switch {
	case s.life.Err() != nil:
		return nil, errShuttingDown
	case s.queued >= maxQueued, q == nil && s.cold >= maxColdQueues, q != nil && len(q.inbox) >= maxQueuedPerVoucher:
		return nil, errOverloaded
	case q == nil:
		q = newQueue(s, voucherID)
		s.queues[voucherID] = q
		s.cold++
		s.workers.Go(func() { q.run(s.life) })
	}
	r.late = s.alarm.at(r.deadline)
	q.inbox = append(q.inbox, r)
	if s.queued++; len(q.inbox) == 1 {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
	return q, nil
}

var (
	errShuttingDown = domain.Errorf(domain.ErrUnavailable, "this instance is shutting down")
	errOverloaded   = domain.Errorf(domain.ErrUnavailable, "too many commands are queued on this instance")
)
