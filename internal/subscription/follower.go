package subscription

import (
	"context"
	"fmt"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/pause"
)

// follower is one attempt to follow the log: from taking the lease to the first error.
type follower struct {
	*Subscription
	lease *lease
	at    Checkpoint
	// progressed says that it has finished a batch or a quiet poll.
	progressed bool
}

// run always ends with an error.
func (f *follower) run(ctx context.Context) (err error) {
	if err := f.Store.Migrate(ctx); err != nil {
		return err
	}
	if err := f.lease.hold(ctx, f.Lease); err != nil {
		return err
	}
	defer f.lease.release(ctx)

	if f.at, err = f.resume(ctx); err != nil {
		return err
	}
	// Resuming can outlast the lease, and opening the feed would then break that of the new holder.
	if err := f.lease.hold(ctx, f.Lease); err != nil {
		return err
	}
	feed, err := f.openFeed(ctx)
	if err != nil {
		return err
	}
	defer feed.Close()
	for {
		if err := f.awaitRoom(ctx); err != nil {
			return err
		}
		if err := f.poll(ctx, feed); err != nil {
			return err
		}
	}
}

func (f *follower) openFeed(ctx context.Context) (eventstore.Feed, error) {
	if f.Name == eventstore.DefaultConsumer {
		return f.Log.Follow(ctx, f.at.LogPosition())
	}
	consumers, ok := f.Log.(eventstore.Consumers)
	if !ok {
		return nil, fmt.Errorf("this log can be followed only under the name %s", eventstore.DefaultConsumer)
	}
	return consumers.FollowAs(ctx, f.Name, f.at.LogPosition())
}

func (f *follower) awaitRoom(ctx context.Context) error {
	for f.HasRoom != nil {
		bounded, cancel := context.WithTimeout(ctx, storeTimeout)
		hasRoom, err := f.HasRoom(bounded)
		cancel()
		if err != nil || hasRoom {
			return err
		}
		if err := f.lease.renewIfDue(ctx, f.Lease); err != nil {
			return err
		}
		pause.For(ctx, roomEvery)
	}
	return nil
}

// poll applies the next batch, if there is one, and then renews the lease.
func (f *follower) poll(ctx context.Context, feed eventstore.Feed) error {
	started := time.Now()
	records, err := feed.Next(ctx, f.BatchSize)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		err = f.checkCheckpoint(ctx)
	} else {
		err = f.apply(ctx, records)
	}
	if err != nil {
		return err
	}
	f.progressed = true
	if err := feed.Ack(ctx, records); err != nil {
		return err
	}
	if err := f.lease.renewIfDue(ctx, f.Lease); err != nil {
		return err
	}
	if len(records) < f.BatchSize {
		pause.For(ctx, batchEvery-time.Since(started))
	}
	return nil
}

func (f *follower) apply(ctx context.Context, records []eventstore.Record) error {
	ctx, cancel := context.WithTimeout(ctx, f.BatchTimeout)
	defer cancel()
	batch := Batch{Records: records, From: f.at, To: CheckpointAt(f.at.Log, &records[len(records)-1])}
	err := f.Apply(ctx, batch)
	switch {
	case err == nil:
		f.at = batch.To
	case ctx.Err() != nil:
		// The error's own text depends on where the deadline struck, and would be logged each time.
		return fmt.Errorf("a batch was not applied within %s", f.BatchTimeout)
	}
	return err
}

// checkCheckpoint notices, on a quiet log, that the store has been restored from a backup.
func (f *follower) checkCheckpoint(ctx context.Context) error {
	stored, err := f.storedCheckpoint(ctx)
	if err == nil && stored != f.at {
		return ErrCheckpointMoved
	}
	return err
}

func (f *follower) storedCheckpoint(ctx context.Context) (Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return f.Store.Checkpoint(ctx, f.Name)
}
