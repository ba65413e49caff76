package scheduler

import (
	"context"
	"iter"
	"time"

	"voucherd/domain"
	"voucherd/internal/ordering"
	"voucherd/internal/pause"
)

const (
	queryTimeout = 4 * time.Second

	measureEvery = 2 * time.Second
	// An order counts as overdue once a pass has had time to expire it.
	overdueAfter = longestPause
	// maxCounted bounds what a measurement costs.
	maxCounted = 100_000
)

// OverdueSource finds the orders to expire.
type OverdueSource interface {
	// OverdueExcept lists unpaid orders whose pay_by is not after now, by pay_by and id, from the one
	// past after on. It leaves out the given vouchers.
	OverdueExcept(ctx context.Context, voucherIDs []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error)
}

// Expiry is the job that expires unpaid orders at their pay_by.
func Expiry(source OverdueSource) Job {
	due := func(ctx context.Context, now domain.Time, except func() []string) iter.Seq2[[]ordering.Task, error] {
		return func(yield func([]ordering.Task, error) bool) {
			var after domain.Order
			for {
				bounded, cancel := context.WithTimeout(ctx, queryTimeout)
				orders, err := source.OverdueExcept(bounded, except(), now, after, batchTasks)
				cancel()
				if !yield(expiriesOf(orders), err) || len(orders) < batchTasks {
					return
				}
				after = orders[len(orders)-1]
			}
		}
	}
	return Job{Name: "expiry", Due: due}
}

func expiriesOf(orders []domain.Order) []ordering.Task {
	tasks := make([]ordering.Task, len(orders))
	for i := range orders {
		tasks[i] = ordering.Task{VoucherID: orders[i].VoucherID, Command: domain.Command{Action: domain.Expire, OrderID: orders[i].ID}}
	}
	return tasks
}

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
