package scheduler

import (
	"context"
	"errors"
	"slices"
	"testing"

	"voucherd/domain"
	"voucherd/internal/ordering"
)

// overdue is so many orders, in turn of the vouchers "well" and "failing".
type overdue int

func (count overdue) OverdueExcept(_ context.Context, except []string, _ domain.Time, after domain.Order, limit int) (orders []domain.Order, _ error) {
	for id := after.ID + 1; id <= domain.ID(count) && len(orders) < limit; id++ {
		if voucherID := []string{"well", "failing"}[id%2]; !slices.Contains(except, voucherID) {
			orders = append(orders, domain.Order{ID: id, VoucherID: voucherID})
		}
	}
	return orders, nil
}

// executor counts the expiries by voucher.
type executor struct {
	counts  map[string]int
	failure error
}

func (e *executor) ExecuteAll(tasks []ordering.Task) []error {
	errs := make([]error, len(tasks))
	for i, task := range tasks {
		if task.Command.Action == domain.Expire {
			e.counts[task.VoucherID]++
		}
		if task.VoucherID == "failing" {
			errs[i] = e.failure
		}
	}
	return errs
}

func TestAVoucherThatFailsIsLeftOutOfPassesUntilARetryWorks(t *testing.T) {
	const each = 3*batchTasks/2 + 1
	halted := errors.New("halted")
	commands := &executor{counts: map[string]int{}, failure: halted}
	s, job, aside := &Scheduler{Executor: commands}, Steps("expiry", domain.Expire, overdue(2*each).OverdueExcept), newSetAside()
	want := func(what string, err, wantErr error, well, failing int) {
		t.Helper()
		if !errors.Is(err, wantErr) || commands.counts["well"] != well || commands.counts["failing"] != failing {
			t.Fatalf("%s: got %v, %v", what, commands.counts, err)
		}
		clear(commands.counts)
	}
	want("the first pass", s.pass(t.Context(), job, aside), halted, each, batchTasks/2)
	want("a retry", s.retry(t.Context(), aside), halted, 0, 1)
	want("the next pass", s.pass(t.Context(), job, aside), nil, each, 0)
	commands.failure = nil
	want("a retry after the repair", s.retry(t.Context(), aside), nil, 0, 1)
	want("the pass after it", s.pass(t.Context(), job, aside), nil, each, each)
}
