// Package scheduler sends the commands that fall due with time, such as the expiry of an unpaid
// order, and those that serve a waiting list.
//
// It stores nothing. A job finds what is due in the read model, which may be behind, and the rules
// have the last word. So a pass that dies, or runs twice, does no harm.
//
// A voucher whose command fails is set aside, and passes leave it out. A loop of its own tries that one
// command until it works, so the voucher holds up no other, however slowly it fails and however much is due.
package scheduler

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/failures"
	"voucherd/internal/metrics"
	"voucherd/internal/ordering"
	"voucherd/internal/pause"
	"voucherd/internal/reload"
)

const (
	// A pass that was long is followed by a long pause, in which the projector can catch up.
	shortestPause, longestPause = 400 * time.Millisecond, 5 * time.Second
	retryEvery                  = time.Second
	// batchTasks is half of the commands that one call to the gate takes, so that buyers do not queue behind a
	// job.
	batchTasks = 500
)

// Job is one kind of work that falls due.
type Job struct {
	// Name is also that of the lock by which instances share the job, and its label in the metrics.
	Name string
	// Due yields, in batches, the commands that are due at the given time. Each batch leaves out the
	// vouchers that except names at that moment.
	Due func(ctx context.Context, now domain.Time, except func() []string) iter.Seq2[[]ordering.Task, error]
	// Urgent keeps the pause short after a long pass too.
	Urgent bool
}

// Executor runs commands.
type Executor interface {
	// ExecuteAll returns each task's error. A refusal is not an error.
	ExecuteAll(tasks []ordering.Task) []error
}

// Scheduler runs jobs.
type Scheduler struct {
	Executor Executor
	Locks    reload.Locker
	Logger   zerolog.Logger
	Metrics  *metrics.Set
}

// Run repeats each job until the context ends. No job waits for another.
func (s *Scheduler) Run(ctx context.Context, jobs ...Job) {
	var running sync.WaitGroup
	for _, job := range jobs {
		aside := newSetAside()
		running.Go(func() { s.repeatPasses(ctx, job, aside) })
		running.Go(func() { s.repeatRetries(ctx, job, aside) })
	}
	running.Wait()
}

func (s *Scheduler) reporter(worker, message string) *failures.Reporter {
	return &failures.Reporter{Logger: s.Logger, Message: message, Count: s.Metrics.FailedPasses(worker).Inc}
}

func (s *Scheduler) repeatPasses(ctx context.Context, job Job, aside *setAside) {
	failed := s.reporter(job.Name, "a pass of "+job.Name+" failed")
	for delay := shortestPause; pause.For(ctx, delay); {
		started := time.Now()
		ran, err := s.Locks.Try(ctx, job.Name, func(ctx context.Context) error { return s.pass(ctx, job, aside) })
		delay = min(max(time.Since(started), shortestPause), longestPause)
		if err != nil || job.Urgent {
			delay = shortestPause
		}
		// A pass that another instance has made says nothing about this one.
		if heldElsewhere := !ran && err == nil; !heldElsewhere && ctx.Err() == nil {
			failed.Report(err)
		}
	}
}

// pass runs what is due now. It goes on after a command has failed, and returns the first failure.
func (s *Scheduler) pass(ctx context.Context, job Job, aside *setAside) (failure error) {
	for tasks, err := range job.Due(ctx, domain.TimeOf(time.Now()), aside.voucherIDs) {
		if err != nil {
			return err
		}
		failure = cmp.Or(failure, aside.update(tasks, s.Executor.ExecuteAll(tasks)))
	}
	return failure
}

func (s *Scheduler) repeatRetries(ctx context.Context, job Job, aside *setAside) {
	failed := s.reporter(job.Name, job.Name+" keeps failing for a voucher, and goes on for the others")
	for pause.For(ctx, retryEvery) {
		err := s.retry(ctx, aside)
		if ctx.Err() == nil {
			failed.Report(err)
		}
	}
}

// retry tries one command of each voucher that is set aside, and returns the first failure.
func (s *Scheduler) retry(ctx context.Context, aside *setAside) (failure error) {
	for tasks := range slices.Chunk(aside.tasks(), batchTasks) {
		if err := ctx.Err(); err != nil {
			return err
		}
		failure = cmp.Or(failure, aside.update(tasks, s.Executor.ExecuteAll(tasks)))
	}
	return failure
}
