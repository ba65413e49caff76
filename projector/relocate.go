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
	store := func() error {
		return s.advance(ctx, projectorName, failIfLocked, search.From, found, func(tx *sqlx.Tx) (err error) {
			if stalls, err = stallsOfLost(ctx, tx, lost); err != nil {
				return err
			}
			return recordStalls(ctx, tx, liveSchema, stalls)
		})
	}
	// Giving up on a locked checkpoint would waste the search. It polls, because one long wait for the
	// lock would look like a dead connection.
	err = store()
	for errors.Is(err, subscription.ErrCheckpointLocked) && pause.For(ctx, lockPollEvery) {
		err = store()
	}
	if err != nil {
		return found, nil, err
	}
	return found, stalls, nil
}

// stallsOfLost leaves out the vouchers whose rows a repair has rebuilt during the search. The
// checkpoint must be locked, which keeps further repairs out.
func stallsOfLost(ctx context.Context, tx *sqlx.Tx, lost history.Marks) (stalls []Stall, err error) {
	if len(lost) == 0 {
		return nil, nil
	}
	current, err := readMarks(ctx, tx, liveSchema, "true")
	for mark := range lost {
		if current[mark.VoucherID] == mark.Mark {
			cause := fmt.Errorf("%w: the log has lost version %d (command %s)", domain.ErrBroken, mark.Version, mark.CommandID)
			stalls = append(stalls, Stall{VoucherID: mark.VoucherID, Cause: cause})
		}
	}
	return stalls, err
}
