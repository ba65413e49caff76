package scheduler

import (
	"context"
	"errors"
	"testing"

	"voucherd/domain"
	"voucherd/internal/ordering"
)

// overdue is so many orders, in turn of the vouchers "well" and "failing".
type overdue int

func (count overdue) Overdue(_ context.Context, _ domain.Time, after domain.Order, limit int) (orders []domain.Order, _ error) {
	for id := after.ID + 1; id <= domain.ID(count) && len(orders) < limit; id++ {
		orders = append(orders, domain.Order{ID: id, VoucherID: []string{"well", "failing"}[id%2]})
	}
	return orders, nil
}

type executed map[string]int

func (e executed) ExecuteAll(tasks []ordering.Task) []error {
	errs := make([]error, len(tasks))
	for i, task := range tasks {
		e[task.VoucherID+" "+string(task.Command.Action)]++
		if task.VoucherID == "failing" {
			errs[i] = errors.New("halted")
		}
	}
	return errs
}

func TestAPassRunsAllThatIsDueAndDropsAVoucherThatFails(t *testing.T) {
	counts := executed{}
	s := &Scheduler{Executor: counts}
	err := s.pass(t.Context(), Expiry(overdue(3*expiryBatch+2)))
	if err != nil || counts["well expire"] != 3*expiryBatch/2+1 || counts["failing expire"] != expiryBatch/2 {
		t.Fatalf("got %v, %v", counts, err)
	}
}
