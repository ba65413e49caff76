package scheduler

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/internal/ordering"
)

// Serving is the job that gives free units to those who wait.
type Serving struct {
	// Lists finds the vouchers on sale that have both a free unit and somebody waiting. It leaves out those in
	// except.
	Lists func(ctx context.Context, except []string, now domain.Time) ([]domain.Voucher, error)
	// First names the first who wait in a list.
	First func(ctx context.Context, voucherID string, count int) (userIDs []string, err error)
}

// Job serves the lists in turns, a batch each, so that the winners of a large draw hold up no other list.
func (s Serving) Job() Job {
	due := func(ctx context.Context, _ domain.Time, except func() []string) iter.Seq2[[]ordering.Task, error] {
		return func(yield func([]ordering.Task, error) bool) {
			firstOfFullBatch := map[string]string{}
			for more := true; more; {
				var tasks []ordering.Task
				var err error
				tasks, more, err = s.nextBatches(ctx, except(), firstOfFullBatch)
				for batch := range slices.Chunk(tasks, batchTasks) {
					if !yield(batch, nil) {
						return
					}
				}
				if err != nil && !yield(nil, err) {
					return
				}
			}
		}
	}
	return Job{Name: "serving", Due: due, Urgent: true}
}

// nextBatches returns a batch for each list. more says that a batch was full, so the caller should ask again. A
// list that has not moved since the last call does not count, or the loop would never end.
func (s Serving) nextBatches(ctx context.Context, except []string, firstOfFullBatch map[string]string) (tasks []ordering.Task, more bool, failure error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	vouchers, err := s.Lists(ctx, except, domain.TimeOf(time.Now()))
	if err != nil {
		return nil, false, err
	}
	for i := range vouchers {
		id := vouchers[i].ID
		userIDs, err := s.First(ctx, id, int(min(vouchers[i].Remaining, batchTasks)))
		if err != nil {
			failure = fmt.Errorf("voucher %s: %w", id, err)
			continue
		}
		if len(userIDs) == 0 { // Redis may have forgotten the list. Any command has it reloaded, so send one that will be refused.
			userIDs = []string{""}
		}
		if len(userIDs) == batchTasks && firstOfFullBatch[id] != userIDs[0] {
			firstOfFullBatch[id], more = userIDs[0], true
		}
		for _, userID := range userIDs {
			tasks = append(tasks, ordering.Task{VoucherID: id, Command: domain.Command{Action: domain.Serve, Actor: domain.BySystem, UserID: userID}})
		}
	}
	return tasks, more, failure
}
