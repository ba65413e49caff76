package history

import (
	"context"

	"golang.org/x/sync/errgroup"

	"voucherd/eventstore"
)

const batchRecords = 10_000

// ReadBatches reads as [eventstore.Log.Read] does, and fetches the next batch while handle works on
// the last.
func ReadBatches(ctx context.Context, log eventstore.Log, voucherID string, from eventstore.Position, handle func([]eventstore.Record) error) error {
	batches := make(chan []eventstore.Record)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(batches)
		var batch []eventstore.Record
		send := func() error {
			select {
			case batches <- batch:
				batch = make([]eventstore.Record, 0, len(batch))
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		for record, err := range log.Read(ctx, voucherID, from) {
			batch = append(batch, record)
			if err == nil && len(batch) == batchRecords {
				err = send()
			}
			if err != nil {
				return err
			}
		}
		if len(batch) == 0 {
			return nil
		}
		return send()
	})
	group.Go(func() error {
		for batch := range batches {
			if err := handle(batch); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
