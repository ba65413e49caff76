package reconciler

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"voucherd/eventstore"
)

// inPages yields each voucher of a pass with its page, which is read when its first voucher is due.
// It forgets the landmarks of the vouchers that have left the pass.
func (p *Periodic) inPages(ctx context.Context, ids []string, postgresIsUp bool) iter.Seq2[string, *page] {
	known := make(map[string]*guidance, len(ids))
	for _, id := range ids {
		known[id] = cmp.Or(p.known[id], &guidance{})
	}
	p.known = known
	// The terms of old vouchers lie all over the log. In this order the broker loads each of its files once.
	slices.SortStableFunc(ids, func(a, b string) int { return comparePositions(known[a].earliest(), known[b].earliest()) })
	return func(yield func(string, *page) bool) {
		for ids := range slices.Chunk(ids, pageSize) {
			shared := p.readPage(ctx, ids, postgresIsUp)
			for _, id := range ids {
				if !yield(id, shared) {
					return
				}
			}
		}
	}
}

// earliest is zero if there are no landmarks.
func (g *guidance) earliest() (earliest eventstore.Position) {
	for _, position := range g.landmarks {
		if earliest.IsZero() || position.Before(earliest) {
			earliest = position
		}
	}
	return earliest
}

func comparePositions(a, b eventstore.Position) int {
	return cmp.Or(cmp.Compare(a.Major, b.Major), cmp.Compare(a.Minor, b.Minor))
}
