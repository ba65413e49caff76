// Package draw takes each draw through its steps: it closes the list, gets the randomness, and puts
// the list in order. Serving the winners is then the scheduler's ordinary work.
//
// It stores nothing. The log says how far a draw has come, and the rules let each step happen once.
// So any instance can go on where another has died.
package draw

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/beacon"
	"voucherd/internal/failures"
	"voucherd/internal/metrics"
	"voucherd/internal/pause"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

const (
	lookEvery    = 400 * time.Millisecond
	retryEvery   = time.Second
	storeTimeout = 4 * time.Second
	// A draw counts as overdue once it has had time to read a long list and to wait for its round.
	overdueAfter = time.Minute
	// maxFolds bounds the histories that are in memory at a time.
	maxFolds = 4
)

// Sales runs commands against the live state.
type Sales interface {
	Execute(voucherID string, command domain.Command) (domain.Answer, error)
	// Sync returns once the log has all that the gate had decided.
	Sync(voucherID string) error
}

// Runner runs the draws that are due.
type Runner struct {
	// Due lists, from the read model, the vouchers whose draw_at has come and whose draw may be unfinished.
	Due   func(ctx context.Context, now domain.Time) ([]domain.Voucher, error)
	Sales Sales
	Gate  *redisscripts.Gate
	Log   eventstore.Log
	// Relay is nil on an instance without a beacon.
	Relay   *beacon.Relay
	Locks   reload.Locker
	Logger  zerolog.Logger
	Metrics *metrics.Set

	foldSlots chan struct{}
	// running has the ids of the vouchers whose draw a goroutine is working on.
	running sync.Map
}

// Run goes on until the context ends. No draw waits for another's beacon.
func (r *Runner) Run(ctx context.Context) {
	r.foldSlots = make(chan struct{}, maxFolds)
	var draws sync.WaitGroup
	defer draws.Wait()
	failed := r.reporter(r.Logger, "could not look for the draws that are due")
	for pause.For(ctx, lookEvery) {
		voucherIDs, err := r.unfinished(ctx)
		if ctx.Err() == nil {
			failed.Report(err)
		}
		for _, id := range voucherIDs {
			if _, isRunning := r.running.LoadOrStore(id, true); !isRunning {
				draws.Go(func() { r.runUntilFinished(ctx, id) })
			}
		}
	}
}

func (r *Runner) reporter(logger zerolog.Logger, message string) *failures.Reporter {
	return &failures.Reporter{Logger: logger, Message: message, Count: r.Metrics.FailedPasses("draw").Inc}
}

// unfinished lists the vouchers whose draw has a step left, and updates the gauge of overdue draws.
func (r *Runner) unfinished(ctx context.Context) (voucherIDs []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	vouchers, err := r.Due(ctx, domain.TimeOf(time.Now()))
	if err != nil {
		return nil, err
	}
	var overdue int
	var held []string
	for i := range vouchers {
		v := &vouchers[i]
		if v.Draw.Randomness != "" {
			held = append(held, v.ID)
			continue
		}
		voucherIDs = append(voucherIDs, v.ID)
		if time.Since(v.DrawAt.UTC()) > overdueAfter {
			overdue++
		}
	}
	r.Metrics.OverdueDraws.Set(float64(overdue))
	unordered, err := r.Gate.LackingPlaces(ctx, held)
	if err != nil {
		return voucherIDs, fmt.Errorf("the gate: %w", err)
	}
	return append(voucherIDs, unordered...), nil
}

// runUntilFinished tries until the draw is finished or another instance has it. It frees the lock after each
// failure, since another instance may reach the beacon where this one cannot.
func (r *Runner) runUntilFinished(ctx context.Context, voucherID string) {
	defer r.running.Delete(voucherID)
	logger := r.Logger.With().Str("voucher", voucherID).Logger()
	failed := r.reporter(logger, "a draw is delayed, and will be tried again")
	job := &job{Runner: r, voucherID: voucherID, logger: logger}
	for {
		_, err := r.Locks.Try(ctx, "draw:"+voucherID, job.finish)
		if err == nil || ctx.Err() != nil {
			return
		}
		failed.Report(err)
		pause.For(ctx, retryEvery)
	}
}
