package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"

	errCodeMessageTooLarge natsjs.ErrorCode = 10054
	// errCodeWriteInFlight is a replicated stream's refusal while another write of the voucher
	// is on its way.
	errCodeWriteInFlight   natsjs.ErrorCode = 10164
	errCodeBatchIncomplete natsjs.ErrorCode = 10176
	errCodeBatchTooLarge   natsjs.ErrorCode = 10199
)

var errSubjectFull = fmt.Errorf("%w: a subject has reached the stream's max_msgs_per_subject", eventstore.ErrRefused)

// outgoing is a copy of a batch, since the sending may outlast the call.
type outgoing struct {
	subjects []string
	bodies   [][]byte
	// after has the condition at each voucher's first entry, and is empty at the others.
	after []string
}

func newOutgoing(batch eventstore.Batch) outgoing {
	count, size := len(batch.Entries), 0
	for i := range batch.Entries {
		size += len(batch.Entries[i].Data)
	}
	out := outgoing{subjects: make([]string, count), bodies: make([][]byte, count), after: make([]string, count)}
	copies := make([]byte, 0, size)
	conditioned := make(map[string]bool, len(batch.After))
	for i := range batch.Entries {
		entry := &batch.Entries[i]
		out.subjects[i] = eventPrefix + entry.VoucherID + "." + entry.Type.Subject()
		copies = append(copies, entry.Data...)
		out.bodies[i] = copies[len(copies)-len(entry.Data):]
		if !conditioned[entry.VoucherID] {
			conditioned[entry.VoucherID] = true
			out.after[i] = batch.After[entry.VoucherID].String()
		}
	}
	return out
}

func (l *log) Append(ctx context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	if err := batch.Check(); err != nil {
		return nil, err
	}
	out := newOutgoing(batch)
	if err := l.denials.check(out.subjects...); err != nil {
		return nil, err
	}
	last, err := call(ctx, l, func(ctx context.Context) (uint64, error) { return l.sendBatch(ctx, out) })
	if hasCode(err, errCodeBatchIncomplete) { // The cause may be that one of its messages was denied.
		err = cmp.Or(l.denials.check(out.subjects...), err)
	}
	if err != nil {
		return nil, err
	}
	positions := make([]eventstore.Position, len(batch.Entries))
	for i := range positions {
		positions[i].Major = last - uint64(len(positions)-1-i)
	}
	return positions, nil
}

// sendBatch sends an atomic batch, or a lone entry as a plain publish, which costs far less.
func (l *log) sendBatch(ctx context.Context, out outgoing) (last uint64, err error) {
	count := len(out.subjects)
	batchID := []string{l.newBatchID()}
	message := &nats.Msg{Header: nats.Header{}}
	for i, subject := range out.subjects {
		clear(message.Header)
		message.Subject, message.Data = subject, out.bodies[i]
		if out.after[i] != "" {
			message.Header.Set(natsjs.ExpectedLastSubjSeqHeader, out.after[i])
			message.Header.Set(natsjs.ExpectedLastSubjSeqSubjHeader, filterOf(voucherOf(subject)))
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
			return 0, classify(err)
		}
	}
	if count > 1 {
		message.Header.Set(batchCommitHeader, "1")
	}
	return l.awaitAck(ctx, message)
}

func (l *log) newBatchID() string { return l.batchPrefix + strconv.FormatUint(l.batches.Add(1), 36) }

func (l *log) Barrier(ctx context.Context) error {
	data := []byte(`{"barrier":"` + rand.Text() + `"}`)
	_, err := l.publish(ctx, &nats.Msg{Subject: barrierSubject, Data: data})
	if errors.Is(err, errSubjectFull) {
		_, err = l.publish(ctx, &nats.Msg{Subject: barrierSubject + "." + rand.Text(), Data: data})
	}
	return err
}

func (l *log) publish(ctx context.Context, message *nats.Msg) (sequence uint64, err error) {
	return call(ctx, l, func(ctx context.Context) (uint64, error) { return l.awaitAck(ctx, message) })
}

// awaitAck sends the message once. The client's own Publish would retry, which a batch's commit must not.
func (l *log) awaitAck(ctx context.Context, message *nats.Msg) (sequence uint64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	ctx, cancel := l.denials.untilDenied(ctx, message.Subject)
	defer cancel()
	reply, err := l.conn.RequestMsgWithContext(ctx, message)
	if errors.Is(err, context.Canceled) {
		return 0, cmp.Or(l.denials.check(message.Subject), err)
	}
	if err != nil {
		return 0, classify(err)
	}
	var ack struct {
		Error    *natsjs.APIError `json:"error"`
		Stream   string           `json:"stream"`
		Sequence uint64           `json:"seq"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case err != nil:
		return 0, fmt.Errorf("read the stream's acknowledgement: %w", err)
	case ack.Error != nil:
		return 0, classify(ack.Error)
	case ack.Stream != streamName || ack.Sequence == 0:
		return 0, errors.New("the acknowledgement is not from the stream " + streamName)
	default:
		return ack.Sequence, nil
	}
}

// classify turns the failures that concern only this batch into ErrConflict or ErrRefused.
func classify(err error) error {
	switch {
	case hasCode(err, natsjs.JSErrCodeStreamWrongLastSequence), hasCode(err, errCodeWriteInFlight):
		return fmt.Errorf("%w: %w", eventstore.ErrConflict, err)
	case hasCode(err, errCodeBatchTooLarge):
		return fmt.Errorf("%w for the server's limit on a batch, max_msgs: %w", eventstore.ErrRefused, err)
	case hasCode(err, errCodeMessageTooLarge), errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("%w: %w", eventstore.ErrRefused, err)
	case strings.Contains(err.Error(), "maximum messages per subject"): // It shares its code with a full disk.
		return errSubjectFull
	}
	return err
}

func hasCode(err error, code natsjs.ErrorCode) bool {
	apiErr, ok := errors.AsType[*natsjs.APIError](err)
	return ok && apiErr.ErrorCode == code
}
