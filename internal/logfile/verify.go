package logfile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Verify folds the whole log and checks that the rules would have given each event. It reads the log
// twice, so that it holds the orders of only one voucher at a time.
func Verify(ctx context.Context, log eventstore.Log, observer Observer) (Summary, error) {
	var records int64
	first := Observer{OnSkip: observer.OnSkip, OnProgress: func(done, total int64) {
		records = done
		observer.progress(done, 2*total)
	}}
	summary, sound, err := walk(ctx, log, first, func(*eventstore.Record) error { return nil })
	done := records
	for _, id := range slices.Sorted(maps.Keys(sound)) {
		var sale domain.Sale
		faultsBefore := len(summary.Faults)
		for record, err := range log.Read(ctx, id, eventstore.Position{}) {
			if err != nil {
				return summary, err
			}
			done++
			observer.progress(done, max(done, 2*records))
			if !record.IsEvent() || sale.Holds(&record.Event) {
				continue
			}
			fault := sale.Permits(&record.Event)
			if fault == nil {
				fault = sale.Apply(&record.Event)
			}
			if fault != nil {
				summary.Faults = append(summary.Faults, fmt.Errorf("log position %s: %w", record.Position, fault))
				break
			}
		}
		if len(summary.Faults) == faultsBefore && sale.Version < sound[id].Version {
			summary.Faults = append(summary.Faults, fmt.Errorf("voucher %s ends at version %d when read alone, and at version %d in the whole log",
				id, sale.Version, sound[id].Version))
		}
	}
	return summary, err
}
