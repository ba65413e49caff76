package scheduler

import (
	"context"
	"iter"
	"time"

	"voucherd/domain"
	"voucherd/internal/ordering"
)

const queryTimeout = 4 * time.Second

// DueOrders lists a page of the orders on which a step is due, from the one past after on. It leaves
// out the given vouchers.
type DueOrders func(ctx context.Context, except []string, now domain.Time, after domain.Order, limit int) ([]domain.Order, error)

// Steps is the job that takes one step on every order that the lists give.
func Steps(name string, step domain.Action, lists ...DueOrders) Job {
	due := func(ctx context.Context, now domain.Time, except func() []string) iter.Seq2[[]ordering.Task, error] {
		return func(yield func([]ordering.Task, error) bool) {
			for _, list := range lists {
				for orders, err := range list.pages(ctx, now, except) {
					if !yield(tasksOf(step, orders), err) {
						return
					}
				}
			}
		}
	}
	return Job{Name: name, Due: due}
}

func (list DueOrders) pages(ctx context.Context, now domain.Time, except func() []string) iter.Seq2[[]domain.Order, error] {
	return func(yield func([]domain.Order, error) bool) {
		var after domain.Order
		for {
			bounded, cancel := context.WithTimeout(ctx, queryTimeout)
			orders, err := list(bounded, except(), now, after, batchTasks)
			cancel()
			if !yield(orders, err) || len(orders) < batchTasks {
				return
			}
			after = orders[len(orders)-1]
		}
	}
}

func tasksOf(step domain.Action, orders []domain.Order) []ordering.Task {
	tasks := make([]ordering.Task, len(orders))
	for i := range orders {
		command := domain.Command{Action: step, Actor: domain.BySystem, OrderID: orders[i].ID}
		tasks[i] = ordering.Task{VoucherID: orders[i].VoucherID, Command: command}
	}
	return tasks
}
