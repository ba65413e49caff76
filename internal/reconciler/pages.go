package reconciler

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sort"

	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/projector"
)

// pageSize is how many vouchers share one read of Postgres.
const pageSize = 500

// page is what the quick looks at some vouchers have in common.
type page struct {
	identity string
	// noted has the vouchers that the log's server may have a halt of.
	noted map[string]bool
	// postgres is nil if each voucher has to ask for itself.
	postgres map[string]*projector.Snapshot
}

// readPage fails if the log cannot be read or trusted, as when its leader has a hole that the other replicas lack.
func (r *Reconciler) readPage(ctx context.Context, ids []string, askPostgres bool) (*page, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout/2)
	defer cancel()
	p := &page{noted: map[string]bool{}}
	if askPostgres {
		p.postgres, _ = r.Postgres.Snapshots(ctx, ids) // If one voucher's row makes this fail, each asks for its own.
	}
	status, err := history.Status(ctx, r.Log)
	if err != nil {
		return nil, err
	}
	p.identity = status.Identity
	noted, err := r.Loader.NotedIDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range noted {
		p.noted[id] = true
	}
	return p, nil
}

// inPages yields each voucher of a pass with its page, which is read when its first voucher is due.
// It forgets the landmarks of the vouchers that have left the pass.
func (p *Periodic) inPages(ctx context.Context, ids []string, postgresIsUp bool) iter.Seq2[string, *page] {
	known := make(map[string]*searchHints, len(ids))
	for _, id := range ids {
		known[id] = cmp.Or(p.known[id], &searchHints{})
	}
	p.known = known
	// The events that set old vouchers' terms are spread over the whole log, so the order of reads matters.
	sortByPosition(ids, func(id string) eventstore.Position { return known[id].earliest() })
	return func(yield func(string, *page) bool) {
		for ids := range slices.Chunk(ids, pageSize) {
			shared, _ := p.readPage(ctx, ids, postgresIsUp) // Without a page, Check names the cause for each voucher.
			for _, id := range ids {
				if !yield(id, shared) {
					return
				}
			}
		}
	}
}

// sortByPosition sorts vouchers by their position in the log, so that the broker loads each of its files only
// once.
func sortByPosition(ids []string, positionOf func(id string) eventstore.Position) {
	sort.SliceStable(ids, func(i, j int) bool { return positionOf(ids[i]).Before(positionOf(ids[j])) })
}
