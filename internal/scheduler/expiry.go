package scheduler

import (
	"context"
	"iter"
	"time"

	"voucherd/domain"
	"voucherd/internal/ordering"
)

const (
	// expiryBatch is a part of one call to the gate, so that buyers share every call.
	expiryBatch  = 500
	queryTimeout = 4 * time.Second
)

// OverdueSource finds the orders to expire.
type OverdueSource interface {
	// Overdue lists unpaid orders whose pay_by is not after now, by pay_by and id, from the one
	// past after on.
	Overdue(ctx context.Context, now domain.Time, after domain.Order, limit int) ([]domain.Order, error)
}

// Expiry is the job that expires unpaid orders at their pay_by.
func Expiry(source OverdueSource) Job {
	due := func(ctx context.Context, now domain.Time) iter.Seq2[[]ordering.Task, error] {
		return func(yield func([]ordering.Task, error) bool) {
			var after domain.Order
			for {
				bounded, cancel := context.WithTimeout(ctx, queryTimeout)
				orders, err := source.Overdue(bounded, now, after, expiryBatch)
				cancel()
				if !yield(expiriesOf(orders), err) || len(orders) < expiryBatch {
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
