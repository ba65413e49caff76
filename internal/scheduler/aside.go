package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"voucherd/internal/ordering"
)

// setAside has the vouchers whose commands fail, each with one such command.
type setAside struct {
	mu        sync.Mutex
	byVoucher map[string]ordering.Task
}

func newSetAside() *setAside { return &setAside{byVoucher: map[string]ordering.Task{}} }

// update sets aside each voucher with a task that has failed, and releases the other vouchers of these tasks. It
// returns the first failure.
func (s *setAside) update(tasks []ordering.Task, errs []error) (failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range tasks {
		delete(s.byVoucher, tasks[i].VoucherID)
	}
	for i, err := range errs {
		if err == nil {
			continue
		}
		s.byVoucher[tasks[i].VoucherID] = tasks[i]
		if failure == nil {
			failure = fmt.Errorf("voucher %s: %w", tasks[i].VoucherID, err)
		}
	}
	return failure
}

func (s *setAside) voucherIDs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.byVoucher))
}

// tasks is sorted, so that a failure which lasts reads the same each time.
func (s *setAside) tasks() []ordering.Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byVoucher), func(a, b ordering.Task) int { return strings.Compare(a.VoucherID, b.VoucherID) })
}
