package subscription

import (
	"context"
	"iter"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// Search is what a reader needs to find its place again.
type Search struct {
	Log         eventstore.Log
	LogIdentity string
	// From is the stored checkpoint, which the log does not hold.
	From Checkpoint
}

// resume returns the checkpoint to go on from.
func (f *follower) resume(ctx context.Context) (Checkpoint, error) {
	stored, err := f.storedCheckpoint(ctx)
	if err != nil {
		return stored, err
	}
	status, err := history.Status(ctx, f.Log)
	if err != nil {
		return stored, err
	}
	if held, err := f.logHolds(ctx, status.Identity, stored); err != nil || held {
		return stored, err
	}

	// The search may be long, so it renews the lease as it reads. If it loses the lease anyway, it goes
	// on: otherwise instances could take turns at starting over, and none would finish.
	span := max(f.Lease, f.BatchTimeout)
	if err := f.lease.hold(ctx, span); err != nil {
		return stored, err
	}
	log := observedLog{Log: f.Log, onRecord: func() { _ = f.lease.renewIfDue(ctx, span) }}
	return f.Relocate(ctx, Search{Log: log, LogIdentity: status.Identity, From: stored})
}

func (f *follower) logHolds(ctx context.Context, logIdentity string, checkpoint Checkpoint) (bool, error) {
	if checkpoint.LogPosition().IsZero() {
		return false, nil
	}
	for record, err := range f.Log.Read(ctx, "", checkpoint.LogPosition()) {
		return CheckpointAt(logIdentity, &record) == checkpoint, err
	}
	return false, nil
}

// observedLog calls onRecord for each record that is read from it.
type observedLog struct {
	eventstore.Log
	onRecord func()
}

func (l observedLog) Read(ctx context.Context, voucherID string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		for record, err := range l.Log.Read(ctx, voucherID, from) {
			if err == nil {
				l.onRecord()
			}
			if !yield(record, err) {
				return
			}
		}
	}
}
