package webhooks

import (
	"context"
	"errors"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/subscription"
)

const (
	// fullQueue is the length from which a queue takes no further batch.
	fullQueue    = 2000
	batchRecords = 1000
	batchTimeout = 10 * time.Second
	// lease is how long a dead instance holds up an endpoint.
	lease = 3 * time.Second
)

// runIntake moves events from the log into the queue, until the context ends.
func (w *worker) runIntake(ctx context.Context) {
	intake := subscription.Subscription{
		Name: w.Name, Log: w.Log, Store: w.Store, Logger: w.logger, OnFailure: w.countFailure,
		Lease: lease, BatchSize: batchRecords, BatchTimeout: batchTimeout,
		HasRoom: w.queueHasRoom, Apply: w.enqueue, Relocate: w.relocate,
	}
	intake.Run(ctx)
}

func (w *worker) queueHasRoom(ctx context.Context) (bool, error) {
	length, err := w.Store.QueueLength(ctx, w.Name)
	return length < fullQueue, err
}

func (w *worker) enqueue(ctx context.Context, batch subscription.Batch) error {
	standing, err := w.Store.Standing(ctx, w.Name)
	if err != nil {
		return err
	}
	err = w.Store.Enqueue(ctx, w.Name, batch, func(marks Marks) ([]Message, error) { return w.pick(batch.Records, marks, standing.OwedFrom) })
	if errors.Is(err, errLost) {
		return w.declareLost(ctx, batch.From)
	}
	return err
}

// pick raises the marks, and returns the messages to queue. It returns errLost for an event from before
// owedFrom whose voucher has no mark. That voucher has been imported since, and nobody knows how many of
// its events the endpoint has had.
func (w *worker) pick(records []eventstore.Record, marks Marks, owedFrom time.Time) (messages []Message, err error) {
	for i := range records {
		event, isEvent := history.Header(&records[i])
		if !isEvent || marks.covers(&event) {
			continue
		}
		if _, hasMark := marks[event.VoucherID]; !hasMark && event.At.UTC().Before(owedFrom) {
			return nil, errLost
		}
		marks.raise(&event)
		if w.Types.includes(event.Type) {
			messages = append(messages, messageOf(&event, records[i].Data))
		}
	}
	return messages, nil
}
