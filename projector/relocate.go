package projector

import (
	"context"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/internal/history"
	"voucherd/internal/pause"
	"voucherd/internal/subscription"
)

// relocate finds each voucher's place in a log that does not hold the checkpoint, as after an
// import or a restore, and stalls those that the log has lost.
func (s *Store) relocate(ctx context.Context, search subscription.Search) (found subscription.Checkpoint, stalls []Stall, err error) {
	marks, err := readMarks(ctx, s.db, liveSchema, "id NOT IN (SELECT voucher_id FROM voucherd.stalled)")
	if err != nil {
		return found, nil, err
	}
	last, lost, err := history.Locate(ctx, search.Log, marks)
	if err != nil {
		return found, nil, err
	}
	found = subscription.CheckpointAt(search.LogIdentity, &last)
	for mark := range lost {
		cause := fmt.Errorf("%w: the log has lost version %d (command %s)", domain.ErrBroken, mark.Version, mark.CommandID)
		stalls = append(stalls, Stall{VoucherID: mark.VoucherID, Cause: cause})
	}
	store := func() error {
		return s.advance(ctx, projectorName, failIfLocked, search.From, found, func(tx *sqlx.Tx) error {
			return recordStalls(ctx, tx, liveSchema, stalls)
		})
	}
	// Giving up would waste the search, and one long wait could not be told from a silent connection.
	err = store()
	for errors.Is(err, subscription.ErrCheckpointLocked) && pause.For(ctx, lockPollEvery) {
		err = store()
	}
	if err != nil {
		return found, nil, err
	}
	return found, stalls, nil
}
