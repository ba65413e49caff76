package jetstream

import (
	"context"
	"encoding/json"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

const getSubject = "$JS.API.STREAM.MSG.GET." + streamName

type getRequest struct {
	From    uint64 `json:"seq,omitempty"`
	NextFor string `json:"next_by_subj,omitempty"`
	LastFor string `json:"last_by_subj,omitempty"`
}

// get asks the leader for one record, and returns the zero Record if it gives none. The driver's own
// get would ask any replica on a stream with allow_direct.
func (l *log) get(ctx context.Context, request getRequest) (eventstore.Record, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return eventstore.Record{}, err
	}
	// The caller's deadline may be that of a long read, which one lost reply must not use up.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return call(ctx, l, func(ctx context.Context) (eventstore.Record, error) {
		reply, err := l.conn.RequestWithContext(ctx, getSubject, body)
		if err != nil {
			return eventstore.Record{}, err
		}
		return l.parseGetReply(reply.Data)
	})
}

func (l *log) parseGetReply(data []byte) (eventstore.Record, error) {
	var reply struct {
		Error   *natsjs.APIError `json:"error"`
		Message struct {
			Subject  string `json:"subject"`
			Sequence uint64 `json:"seq"`
			Data     []byte `json:"data"`
		} `json:"message"`
	}
	switch err := json.Unmarshal(data, &reply); {
	case err != nil:
		return eventstore.Record{}, fmt.Errorf("read the stream's reply: %w", err)
	case reply.Error == nil:
		return l.parseMessage(reply.Message.Sequence, reply.Message.Subject, reply.Message.Data)
	case reply.Error.ErrorCode == natsjs.JSErrCodeMessageNotFound:
		return eventstore.Record{}, nil
	default:
		return eventstore.Record{}, reply.Error
	}
}

// first returns the leader's first record at or after a sequence. It does not check for skipped ones.
func (l *log) first(ctx context.Context, filter string, sequence uint64) (eventstore.Record, error) {
	return l.get(ctx, getRequest{From: max(sequence, 1), NextFor: filter})
}

// Head is on the path of an order, so it saves a request by using the cached stream info, which is up
// to a second old.
func (l *log) Head(ctx context.Context, voucherID string) (eventstore.Record, error) {
	return l.last(ctx, filterOf(voucherID), func(context.Context) (*natsjs.StreamInfo, error) { return l.latestInfo.Load(), nil })
}

// last returns the last record that matches the filter, or the zero Record.
func (l *log) last(ctx context.Context, filter string, describe func(context.Context) (*natsjs.StreamInfo, error)) (eventstore.Record, error) {
	record, err := l.get(ctx, getRequest{LastFor: filter})
	if err != nil || !l.isReplicated() {
		return record, err
	}
	if record.Position.IsZero() {
		return l.recheckNoLast(ctx, filter)
	}
	info, err := describe(ctx)
	if err != nil {
		return record, err
	}
	return record, l.confirmHoles(ctx, info, spanFrom(record.Position.Major+1))
}

// recheckNoLast is called when the leader has given no last record. It checks the stream's count of
// messages, since a leader that cannot read the record gives the same answer.
func (l *log) recheckNoLast(ctx context.Context, filter string) (eventstore.Record, error) {
	info, err := l.infoWith(ctx, natsjs.WithSubjectFilter(filter))
	if err != nil {
		return eventstore.Record{}, err
	}
	var record eventstore.Record
	if len(info.State.Subjects) > 0 {
		record, err = l.get(ctx, getRequest{LastFor: filter}) // It may have come just now.
		if err != nil {
			return record, err
		}
		if record.Position.IsZero() {
			return record, damagedLeader(info, "cannot read the last message on "+filter)
		}
	}
	return record, l.confirmHoles(ctx, info, spanFrom(record.Position.Major+1))
}
