package logfile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
)

// auditedSale takes only the events that the rules would have given.
type auditedSale struct{ domain.Sale }

func (s *auditedSale) Apply(e *domain.Event) error {
	if err := s.Permits(e); err != nil {
		return err
	}
	return s.Sale.Apply(e)
}

// Verify folds the whole log and checks that the rules would have given each event. It reads the log
// twice, so that it holds the orders of only one voucher at a time. An unreadable event is a fault.
func Verify(ctx context.Context, log eventstore.Log, observer Observer) (Summary, error) {
	var records int64
	first := Observer{OnSkip: observer.OnSkip, OnProgress: func(done, total int64) {
		records = done
		observer.progress(done, 2*total)
	}}
	summary, lastVersions, err := walk(ctx, log, first, func(*eventstore.Record) error { return nil })
	if err != nil {
		return summary, err
	}
	summary.Faults = append(summary.Faults, summary.Unreadable...)
	done := records
	second := history.Observer{OnRecord: func() {
		done++
		observer.progress(done, max(done, 2*records))
	}}
	for _, id := range slices.Sorted(maps.Keys(lastVersions)) {
		fold, err := history.FoldVoucher(ctx, log, id, &auditedSale{}, second)
		switch {
		case err != nil:
			return summary, err
		case fold.Break != nil:
			summary.Faults = append(summary.Faults, fold.Break)
		case fold.State.Version < lastVersions[id]:
			summary.Faults = append(summary.Faults, fmt.Errorf("voucher %s ends at version %d when read alone, and at version %d in the whole log",
				id, fold.State.Version, lastVersions[id]))
		}
	}
	return summary, nil
}
