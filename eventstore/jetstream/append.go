package jetstream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"

	// errCodeWriteInFlight is a replicated stream's refusal while another write of the voucher
	// is on its way.
	errCodeWriteInFlight natsjs.ErrorCode = 10164
)

// Append sends an atomic batch, or a lone entry as a plain publish, which costs far less.
func (l *log) Append(ctx context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	if err := batch.Check(); err != nil {
		return nil, err
	}
	count := len(batch.Entries)
	batchID := []string{l.batchPrefix + strconv.FormatUint(l.batches.Add(1), 36)}
	conditioned := make(map[string]bool, len(batch.After))
	message := &nats.Msg{Header: nats.Header{}}
	for i := range batch.Entries {
		entry := &batch.Entries[i]
		clear(message.Header)
		message.Subject, message.Data = eventPrefix+entry.VoucherID+"."+entry.Type.Subject(), entry.Data
		if !conditioned[entry.VoucherID] {
			conditioned[entry.VoucherID] = true
			message.Header.Set(natsjs.ExpectedLastSubjSeqHeader, batch.After[entry.VoucherID].String())
			message.Header.Set(natsjs.ExpectedLastSubjSeqSubjHeader, filterOf(entry.VoucherID))
		}
		if count > 1 {
			message.Header[batchIDHeader] = batchID
			message.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
		}
		if i == count-1 {
			break
		}
		// No reply is awaited: if this message is lost or refused, so is the commit.
		if err := l.conn.PublishMsg(message); err != nil {
			return nil, l.explain(err)
		}
	}
	if count > 1 {
		message.Header.Set(batchCommitHeader, "1")
	}
	last, err := l.publish(ctx, message)
	if err != nil {
		return nil, err
	}
	positions := make([]eventstore.Position, count)
	for i := range positions {
		positions[i].Major = last - uint64(count-1-i)
	}
	return positions, nil
}

func (l *log) Barrier(ctx context.Context) error {
	_, err := l.publish(ctx, &nats.Msg{
		Subject: barrierPrefix + "barrier",
		Data:    []byte(`{"barrier":"` + rand.Text() + `"}`),
	})
	return err
}

// publish sends the message once. The client's own Publish would retry, which a batch's commit must not.
func (l *log) publish(ctx context.Context, message *nats.Msg) (sequence uint64, err error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	reply, err := l.conn.RequestMsgWithContext(ctx, message)
	if err != nil {
		return 0, l.explain(err)
	}
	var ack struct {
		Error    *natsjs.APIError `json:"error"`
		Stream   string           `json:"stream"`
		Sequence uint64           `json:"seq"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case err != nil:
		return 0, fmt.Errorf("read the stream's acknowledgement: %w", err)
	case ack.Error == nil && (ack.Stream != streamName || ack.Sequence == 0):
		return 0, errors.New("the acknowledgement is not from the stream " + streamName)
	case ack.Error == nil:
		return ack.Sequence, nil
	case ack.Error.ErrorCode == natsjs.JSErrCodeStreamWrongLastSequence, ack.Error.ErrorCode == errCodeWriteInFlight:
		return 0, fmt.Errorf("%w: %s", eventstore.ErrConflict, ack.Error.Description)
	default:
		return 0, ack.Error
	}
}
