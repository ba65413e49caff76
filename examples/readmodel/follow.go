package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	batchSize = 500
	heartbeat = time.Second
	// nats.go replaces a lost consumer only if it misses two heartbeats within one wait.
	idleWait = 3 * heartbeat
)

// follow handles the log from the checkpoint on, until something fails.
func follow(ctx context.Context, broker jetstream.JetStream, db *sql.DB) error {
	stream, err := broker.Stream(ctx, "VOUCHERS")
	if err != nil {
		return err
	}
	done, err := loadCheckpoint(ctx, db)
	if err != nil {
		return err
	}
	// An ordered consumer keeps no place in the broker, so the checkpoint is the only one.
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects:   []string{"vouchers.>"}, // Barriers and the notes of halts are on voucherd.>
		DeliverPolicy:    jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:      done.sequence + 1,
		MaxResetAttempts: 1,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullHeartbeat(heartbeat))
	if err != nil {
		return err
	}
	defer messages.Stop()

	for {
		events, end, readErr := readBatch(messages, done)
		// This is asked for every batch, because a consumer goes on in a replaced log without an error.
		isSameLog, err := done.isIn(ctx, stream)
		if err != nil {
			return err
		}
		if !isSameLog {
			// The tables may hold events that the log has lost, and whose versions it gives out again.
			_, err := db.ExecContext(ctx, forgetEverything)
			return errors.Join(errors.New("the log was replaced, so the tables are rebuilt from its start"), err)
		}
		if end != done {
			if err := commit(ctx, db, events, done, end); err != nil {
				return err
			}
			done = end
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readBatch returns the events that are waiting and the checkpoint behind them, or none after
// idleWait. With an error, it returns those that came before it.
func readBatch(messages jetstream.MessagesContext, end checkpoint) ([]event, checkpoint, error) {
	var events []event
	for range batchSize {
		message, err := messages.Next(jetstream.NextMaxWait(idleWait))
		if errors.Is(err, nats.ErrTimeout) {
			break
		}
		if err != nil {
			return events, end, err
		}
		about, err := message.Metadata()
		if err != nil {
			return events, end, err
		}
		switch e, err := decode(message.Data()); {
		case errors.Is(err, errNewerFormat):
			return events, end, fmt.Errorf("message %d: %w", about.Sequence.Stream, err)
		case err != nil:
			log.Printf("skipping the foreign message %d: %v", about.Sequence.Stream, err)
		default:
			events = append(events, e)
		}
		end = checkpoint{sequence: about.Sequence.Stream, storedAt: about.Timestamp.UnixNano()}
		if about.NumPending == 0 {
			break
		}
	}
	return events, end, nil
}
