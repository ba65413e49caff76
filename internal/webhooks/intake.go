package webhooks

import (
	"context"
	"time"

	"voucherd/internal/history"
	"voucherd/internal/subscription"
)

const (
	// fullAt is the length from which a queue takes no further batch.
	fullAt, batchRecords = 2000, 1000
	batchTimeout         = 10 * time.Second
	// lease is how long a dead instance holds up an endpoint.
	lease = 3 * time.Second
)

// runIntake moves events from the log into the queue, until the context ends.
func (w *worker) runIntake(ctx context.Context) {
	intake := subscription.Subscription{
		Name: w.Name, Log: w.Log, Store: w.Store, Logger: w.logger, OnFailure: w.countFailure,
		Lease: lease, BatchSize: batchRecords, BatchTimeout: batchTimeout,
		HasRoom: w.queueHasRoom, Apply: w.enqueue, Relocate: w.findPlace,
	}
	intake.Run(ctx)
}

func (w *worker) queueHasRoom(ctx context.Context) (bool, error) {
	length, err := w.Store.QueueLength(ctx, w.Name)
	return length < fullAt, err
}

func (w *worker) enqueue(ctx context.Context, batch subscription.Batch) error {
	return w.Store.Enqueue(ctx, w.Name, batch, func(marks Marks) (messages []Message) {
		for i := range batch.Records {
			event, isEvent := history.Header(&batch.Records[i])
			if !isEvent || marks.covers(&event) {
				continue
			}
			marks.raise(&event)
			if w.Types.includes(event.Type) {
				messages = append(messages, messageOf(&event, batch.Records[i].Data))
			}
		}
		return messages
	})
}
