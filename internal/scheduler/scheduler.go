// Package scheduler sends the commands that fall due with time, such as the expiry of an unpaid
// order.
//
// It owns no state. A job finds what is due in the read model, which may be behind, and the rules
// have the last word. So a pass that dies, or runs twice, does no harm.
package scheduler

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/ordering"
	"voucherd/internal/pause"
	"voucherd/internal/reload"
)

// A pass that was long is followed by a long pause, in which the projector can catch up.
const shortestPause, longestPause = 400 * time.Millisecond, 5 * time.Second

// Job is one kind of work that falls due.
type Job struct {
	// Name is also that of the lock by which instances share the job.
	Name string
	// Due yields, in batches, the commands that are due at the given time.
	Due func(ctx context.Context, now domain.Time) iter.Seq2[[]ordering.Task, error]
}

// Executor runs commands.
type Executor interface {
	// ExecuteAll returns each task's error. A refusal is none.
	ExecuteAll(tasks []ordering.Task) []error
}

// Scheduler runs jobs.
type Scheduler struct {
	Executor Executor
	Locks    reload.Locker
	Logger   zerolog.Logger
}

// Run repeats each job until the context ends. No job waits for another.
func (s *Scheduler) Run(ctx context.Context, jobs ...Job) {
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { s.repeat(ctx, job) })
	}
	running.Wait()
}

func (s *Scheduler) repeat(ctx context.Context, job Job) {
	for delay := shortestPause; pause.For(ctx, delay); {
		started := time.Now()
		_, err := s.Locks.Try(ctx, job.Name, func(ctx context.Context) error { return s.pass(ctx, job) })
		delay = min(max(time.Since(started), shortestPause), longestPause)
		if err != nil {
			s.Logger.Debug().Err(err).Str("job", job.Name).Msg("could not run what is due")
			delay = shortestPause
		}
	}
}

// pass runs what is due now. It leaves a voucher that fails to the next pass, so that it does not
// hold up the others.
func (s *Scheduler) pass(ctx context.Context, job Job) error {
	failed := map[string]bool{}
	for tasks, err := range job.Due(ctx, domain.TimeOf(time.Now())) {
		if err != nil {
			return err
		}
		tasks = slices.DeleteFunc(tasks, func(task ordering.Task) bool { return failed[task.VoucherID] })
		for i, err := range s.Executor.ExecuteAll(tasks) {
			if err != nil {
				failed[tasks[i].VoucherID] = true
			}
		}
	}
	return nil
}
