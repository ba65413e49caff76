package reconciler

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// looksAtOnce hides the round trips to the stores, and leaves them room for a sale.
const looksAtOnce = 8

// Sweep compares many vouchers to the depth Counts, at a cost that grows only with the log: it reads
// that once, and then takes a quick look at each voucher whose history is plain. It returns the reports
// of those that agree. All others need Check, as all do if the log cannot be read to its end.
func (r *Reconciler) Sweep(ctx context.Context, ids []string, onProgress func(unit string, done, total int64)) map[string]*Report {
	status, err := history.Status(ctx, r.Log)
	if err != nil {
		return nil
	}
	outlines, err := history.PlainHistories(ctx, r.Log, func(records int64) { onProgress("records", records, status.Records) })
	if err != nil {
		return nil
	}
	plain := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return outlines[id] == nil })
	sortByPosition(plain, func(id string) eventstore.Position { return outlines[id].Last })

	agreeing := make(map[string]*Report, len(plain))
	var mu sync.Mutex
	var done int64
	for ids := range slices.Chunk(plain, pageSize) {
		p := r.readPage(ctx, ids, true)
		if p == nil || p.identity != status.Identity {
			break
		}
		var looks errgroup.Group
		looks.SetLimit(looksAtOnce)
		for _, id := range ids {
			looks.Go(func() error {
				if report := r.quickLook(ctx, p, id, &guidance{outline: outlines[id]}); report != nil && report.Agrees() {
					mu.Lock()
					defer mu.Unlock()
					agreeing[id] = report
				}
				return nil
			})
		}
		_ = looks.Wait() // No look returns an error.
		done += int64(len(ids))
		onProgress("vouchers", done, int64(len(plain)))
	}
	return agreeing
}
