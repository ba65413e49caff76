package reconciler

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// looksAtOnce is enough to overlap the round trips to the stores, and few enough not to slow a running sale.
const looksAtOnce = 8

// Sweep compares many vouchers to the depth Counts, at a cost that grows only with the log: it reads the log once,
// and then takes a quick look at each voucher whose history is plain. It returns the reports of those that agree,
// and all others need Check. If it has to stop early, it logs why.
func (r *Reconciler) Sweep(ctx context.Context, ids []string, onProgress func(unit string, done, total int64)) map[string]*Report {
	agreeing, err := r.sweep(ctx, ids, onProgress)
	if err != nil && ctx.Err() == nil {
		r.Logger.Warn().Err(err).Msg("could not check all vouchers in one read of the log; checking the rest one by one, which is slower")
	}
	return agreeing
}

// sweep returns the reports that it has so far, also with an error.
func (r *Reconciler) sweep(ctx context.Context, ids []string, onProgress func(unit string, done, total int64)) (map[string]*Report, error) {
	status, err := history.Status(ctx, r.Log)
	if err != nil {
		return nil, err
	}
	outlines, err := history.PlainHistories(ctx, r.Log, func(records int64) { onProgress("records", records, status.Records) })
	if err != nil {
		return nil, err
	}
	plain := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return outlines[id] == nil })
	sortByPosition(plain, func(id string) eventstore.Position { return outlines[id].Last })

	agreeing := make(map[string]*Report, len(plain))
	var mu sync.Mutex
	var done int64
	for ids := range slices.Chunk(plain, pageSize) {
		p, err := r.readPage(ctx, ids, true)
		if err != nil {
			return agreeing, err
		}
		if p.identity != status.Identity {
			return agreeing, errors.New("the log was replaced while it was being read")
		}
		var looks errgroup.Group
		looks.SetLimit(looksAtOnce)
		for _, id := range ids {
			looks.Go(func() error {
				if report := r.quickLook(ctx, p, id, &searchHints{outline: outlines[id]}); report != nil && report.Agrees() {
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
	return agreeing, nil
}
