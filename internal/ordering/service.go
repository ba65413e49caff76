package ordering

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/metrics"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

const (
	// answerWithin leaves room for the 503 to reach the client in five seconds.
	answerWithin = 4 * time.Second
	// storeTimeout bounds one call to the gate or the log, so that a second try fits.
	storeTimeout = 2 * time.Second
)

// Config wires a Service.
type Config struct {
	Gate    *redisscripts.Gate
	Log     eventstore.Log
	Loader  *reload.Loader
	Rate    redisscripts.Rate
	Logger  zerolog.Logger
	Metrics *metrics.Set
}

// Service answers commands.
type Service struct {
	Config
	// name tells this instance from others as the holder of an append lease.
	name      string
	ids       *idSource
	health    *health
	appender  *appender
	admission *admission
	alarms    alarms

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start checks the gate and the log once, and returns a Service that runs until Close.
func Start(ctx context.Context, config Config) (*Service, error) {
	s := &Service{Config: config, name: rand.Text(), ids: &idSource{gate: config.Gate}}
	s.health = newHealth(config, s.ids)
	s.appender = newAppender(config, s.health)
	if err := s.health.probeOnce(ctx); err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.admission = newAdmission(config.Metrics, func(in *inbox) {
		s.running.Go(func() { s.newWorker(in).run(life) })
	})
	s.running.Go(func() { s.health.gate.watch(life) })
	s.running.Go(func() { s.health.log.watch(life) })
	s.running.Go(func() { s.appender.run(life, s.admission.queuedCommands) })
	return s, nil
}

func (s *Service) newWorker(in *inbox) *worker {
	id, requests := in.voucherID, &backlog{}
	call := &caller{voucherID: id, gate: s.Gate, ids: s.ids, name: s.name, rate: s.Rate, metrics: s.Metrics, logger: &s.Logger}
	check := &checker{voucherID: id, log: s.Log, loader: s.Loader}
	return &worker{
		inbox: in, backlog: requests, caller: call, checker: check,
		committer: &committer{
			voucherID: id, gate: s.Gate, appender: s.appender, checker: check, metrics: s.Metrics, logger: &s.Logger,
			ahead: &aheadDecider{inbox: in, backlog: requests, caller: call, metrics: s.Metrics},
		},
		gate: s.Gate, loader: s.Loader, health: s.health, logger: &s.Logger,
	}
}

// Close ends the workers. Commands that still wait get an ErrUnavailable.
func (s *Service) Close() {
	s.admission.close()
	s.stop()
	s.running.Wait()
}

// Ready says for "gate" and "log" whether the store can be used, as of the last half second.
func (s *Service) Ready() map[string]bool { return s.health.ready() }

// WrongClock names both clocks if they are why the gate is not ready, and is nil otherwise.
func (s *Service) WrongClock() error { return clockErrorIn(s.health.gate.problem()) }

// Execute runs a command, to which it gives an id, and gives up after four seconds. A refusal is
// an Answer. The error is an ErrUnavailable or an ErrHalted.
//
// It takes no context, because a command that has been queued runs whether or not its client waits.
func (s *Service) Execute(voucherID string, command domain.Command) (domain.Answer, error) {
	return s.execute(voucherID, newRequest(command, time.Now().Add(answerWithin)))
}

// Task is a command for a voucher.
type Task struct {
	VoucherID string
	Command   domain.Command
}

// ExecuteAll is Execute for many commands at once. It returns each task's error.
func (s *Service) ExecuteAll(tasks []Task) []error {
	deadline := time.Now().Add(answerWithin)
	pending, errs := make([]pendingAnswer, len(tasks)), make([]error, len(tasks))
	for i := range tasks {
		pending[i], errs[i] = s.submit(tasks[i].VoucherID, newRequest(tasks[i].Command, deadline))
	}
	for i, p := range pending {
		if errs[i] == nil {
			_, errs[i] = s.await(p)
		}
	}
	return errs
}

// Change applies a patch to the voucher's current terms, as Execute runs a command. It may also
// return an ErrInvalid.
func (s *Service) Change(voucherID string, patch *domain.Patch) (domain.Answer, error) {
	deadline := time.Now().Add(answerWithin)
	for {
		view := newRequest(domain.Command{Action: domain.View}, deadline)
		view.exact = true
		current, err := s.execute(voucherID, view)
		if err != nil || current.Outcome.Refused() {
			return current, err
		}
		if refusal := current.Voucher.RefusalForShop(patch.ShopID); refusal != "" {
			return domain.Answer{Outcome: refusal}, nil
		}
		if patch.IfTermsVersion != nil && !slices.Contains(patch.IfTermsVersion, current.Voucher.TermsVersion) {
			current.Outcome = domain.VersionMismatch
			return current, nil
		}
		terms, err := patch.Apply(current.Voucher.Terms)
		if err != nil {
			return domain.Answer{}, err
		}
		change := domain.Command{
			Action: domain.Change, Actor: patch.Actor, ShopID: patch.ShopID,
			Terms: &terms, TermsVersion: current.Voucher.TermsVersion, Note: patch.Reason,
		}
		answer, err := s.execute(voucherID, newRequest(change, deadline))
		if err != nil || !wasOvertaken(&change, &answer) { // The deadline ends the loop.
			return answer, err
		}
	}
}

// wasOvertaken says that a change has had no effect, and that another has changed the terms since it read them. It
// must then be made again. That includes a change that found nothing to do, whose answer would otherwise show the
// other's terms.
func wasOvertaken(change *domain.Command, answer *domain.Answer) bool {
	if answer.Outcome == domain.Unchanged {
		return answer.Voucher.TermsVersion != change.TermsVersion
	}
	return answer.Outcome == domain.VersionMismatch
}

// Sync flushes a voucher's outbox, and reloads its gate if that is behind the log or missing.
func (s *Service) Sync(voucherID string) error {
	view := newRequest(domain.Command{Action: domain.View}, time.Now().Add(answerWithin))
	view.exact, view.flush = true, true
	_, err := s.execute(voucherID, view)
	return err
}

func (s *Service) execute(voucherID string, r *request) (domain.Answer, error) {
	p, err := s.submit(voucherID, r)
	if errors.Is(err, errBuyerOverloaded) {
		time.Sleep(refusalDelay)
	}
	if err != nil {
		return domain.Answer{}, err
	}
	return s.await(p)
}

func (s *Service) submit(voucherID string, r *request) (pendingAnswer, error) {
	if err := s.health.lastingOutage(); err != nil {
		return pendingAnswer{}, err
	}
	return s.admission.admit(voucherID, r)
}

func (s *Service) await(p pendingAnswer) (domain.Answer, error) {
	r := p.request
	select {
	case <-r.done:
	case <-s.alarms.after(p.deadline):
		return domain.Answer{}, s.whyLate(r)
	}
	if p.delay > 0 {
		time.Sleep(min(p.delay, time.Until(p.deadline)))
	}
	if r.err != nil {
		return domain.Answer{}, r.err
	}
	return r.answer, nil
}

func (s *Service) whyLate(r *request) error {
	if err := s.health.outage(); err != nil {
		return err
	}
	if delay := r.inbox.delayedBy.Load(); delay != nil {
		return publicError(*delay)
	}
	return errTimedOut
}
