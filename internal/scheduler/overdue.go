package scheduler

import (
	"context"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
)

const (
	measureEvery = 2 * time.Second
	// An order counts as overdue once a pass has had time to expire it.
	overdueAfter = longestPause
	// maxCounted bounds what a measurement costs.
	maxCounted = 100_000
)

// OverdueCounter counts the orders that expiry has left.
type OverdueCounter interface {
	// CountOverdue counts, up to the limit, unpaid orders whose pay_by is not after now.
	CountOverdue(ctx context.Context, now domain.Time, limit int) (int, error)
}

// MeasureOverdue keeps the gauge of overdue orders current until the context ends. It is no part of
// a pass, so that it also shows passes which do not happen.
func (s *Scheduler) MeasureOverdue(ctx context.Context, counter OverdueCounter) {
	failed := s.reporter("overdue_count", "could not count the overdue orders")
	for pause.For(ctx, measureEvery) {
		bounded, cancel := context.WithTimeout(ctx, queryTimeout)
		count, err := counter.CountOverdue(bounded, domain.TimeOf(time.Now().Add(-overdueAfter)), maxCounted)
		cancel()
		if err == nil {
			s.Metrics.Overdue.Set(float64(count))
		}
		if ctx.Err() == nil {
			failed.Report(err)
		}
	}
}
