package jetstream

import (
	"context"
	"fmt"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

const (
	pullBytes    = 2 << 20
	pullMessages = 4096
)

// pull keeps a consumer's messages flowing into a bounded buffer, decoded while the reader works.
type pull struct {
	log        *log
	deliveries chan delivery
	stopped    <-chan struct{}
	stop       context.CancelFunc
}

type delivery struct {
	record           eventstore.Record
	consumerSequence uint64
	// pending is how many more messages the consumer's replica had for it.
	pending    uint64
	ackSubject string
	err        error
}

func (l *log) startPull(ctx context.Context, consumer natsjs.Consumer) (*pull, error) {
	life, stop := context.WithCancel(context.Background())
	p := &pull{log: l, deliveries: make(chan delivery, pullMessages), stopped: life.Done(), stop: stop}
	_, err := call(ctx, l, func(context.Context) (struct{}, error) {
		consuming, err := consumer.Consume(p.receive, pullSize(consumer), natsjs.PullExpiry(5*time.Second))
		if err == nil {
			context.AfterFunc(life, consuming.Stop)
		}
		return struct{}{}, err
	})
	if err != nil {
		stop()
		return nil, fmt.Errorf("pull from the stream: %w", err)
	}
	return p, nil
}

// pullSize keeps to the server's max_request_batch. A pull by bytes alone asks for a million messages.
func pullSize(consumer natsjs.Consumer) natsjs.PullConsumeOpt {
	if limit := consumer.CachedInfo().Config.MaxRequestBatch; limit > 0 {
		return natsjs.PullMaxMessagesWithBytesLimit(min(limit, pullMessages), pullBytes)
	}
	return natsjs.PullMaxBytes(pullBytes)
}

func (p *pull) receive(message natsjs.Msg) {
	d := delivery{ackSubject: message.Reply()}
	var metadata *natsjs.MsgMetadata
	metadata, d.err = message.Metadata()
	if d.err == nil {
		d.consumerSequence, d.pending = metadata.Sequence.Consumer, metadata.NumPending
		d.record, d.err = p.log.parseMessage(metadata.Sequence.Stream, message.Subject(), message.Data())
	}
	select {
	case p.deliveries <- d:
	case <-p.stopped:
	}
}

// await returns the next delivery if one arrives in time.
func (p *pull) await(ctx context.Context, wait time.Duration) (d delivery, arrived bool, err error) {
	select {
	case d = <-p.deliveries:
		return d, true, d.err
	default:
	}
	if wait <= 0 {
		return d, false, nil
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case d = <-p.deliveries:
		return d, true, d.err
	case <-timer.C:
		return d, false, nil
	case <-ctx.Done():
		return d, false, ctx.Err()
	}
}
