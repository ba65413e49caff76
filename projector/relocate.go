package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/internal/subscription"
)

// relocate finds each voucher's place in a log that does not hold the checkpoint, as after an
// import or a restore, and stalls those that the log has lost.
func (s *Store) relocate(ctx context.Context, search subscription.Search) (found subscription.Checkpoint, stalls []Stall, err error) {
	log := search.Log
	marks, err := readMarks(ctx, s.db, liveSchema, "id NOT IN (SELECT voucher_id FROM voucherd.stalled)")
	if err != nil {
		return found, nil, err
	}
	last, missing, err := locate(ctx, log, marks)
	if err == nil && len(missing) > 0 { // A deposed leader can serve old reads.
		if err = log.Barrier(ctx); err == nil {
			last, missing, err = locate(ctx, log, marks)
		}
	}
	if err != nil {
		return found, nil, err
	}
	found = subscription.CheckpointAt(search.LogIdentity, &last)
	stalls = missing.stalls()
	err = s.advance(ctx, projectorName, waitIfLocked, search.From, found, func(tx *sqlx.Tx) error {
		return recordStalls(ctx, tx, liveSchema, stalls)
	})
	if err != nil {
		return found, nil, err
	}
	return found, stalls, nil
}
