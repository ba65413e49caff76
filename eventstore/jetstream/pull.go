package jetstream

import (
	"context"
	"fmt"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

// pull keeps a consumer's messages flowing into a bounded buffer, decoded while the reader works.
type pull struct {
	log        *log
	deliveries chan delivery
	stopped    chan struct{}
	consuming  natsjs.ConsumeContext
}

type delivery struct {
	record           eventstore.Record
	consumerSequence uint64
	ackSubject       string
	err              error
}

func (l *log) startPull(consumer natsjs.Consumer) (*pull, error) {
	p := &pull{log: l, deliveries: make(chan delivery, 4096), stopped: make(chan struct{})}
	var err error
	p.consuming, err = consumer.Consume(p.receive, natsjs.PullMaxBytes(pullBytes), natsjs.PullExpiry(5*time.Second))
	if err != nil {
		return nil, fmt.Errorf("pull from the stream: %w", err)
	}
	return p, nil
}

func (p *pull) receive(message natsjs.Msg) {
	d := delivery{ackSubject: message.Reply()}
	var metadata *natsjs.MsgMetadata
	metadata, d.err = message.Metadata()
	if d.err == nil {
		d.consumerSequence = metadata.Sequence.Consumer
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

func (p *pull) stop() {
	close(p.stopped)
	p.consuming.Stop()
}
