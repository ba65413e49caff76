package jetstream

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/domain"
)

// A voucher's halt note is the last message on its subject here. Readers take it for a barrier, and
// it needs no right that a barrier does not.
const haltPrefix = barrierPrefix + "halt."

// liftedNote stands for an empty note, since every message of the stream is JSON.
const liftedNote = `{"lifted":true}`

func (l *log) HaltNote(ctx context.Context, voucherID string) ([]byte, error) {
	message, err := l.stream.GetLastMsgForSubject(ctx, haltPrefix+voucherID)
	switch {
	case errors.Is(err, natsjs.ErrMsgNotFound):
		return nil, nil
	case err != nil:
		return nil, l.explain(err)
	case string(message.Data) == liftedNote:
		return nil, nil
	}
	return message.Data, nil
}

func (l *log) SetHaltNote(ctx context.Context, voucherID string, note []byte) error {
	if len(note) == 0 {
		note = []byte(liftedNote)
	}
	_, err := l.publish(ctx, &nats.Msg{Subject: haltPrefix + voucherID, Data: note})
	return err
}

func (l *log) HaltNoteIDs(ctx context.Context) ([]string, error) {
	stream, err := l.js.Stream(ctx, streamName)
	if err != nil {
		return nil, l.explain(err)
	}
	info, err := stream.Info(ctx, natsjs.WithSubjectFilter(haltPrefix+"*"))
	if err != nil {
		return nil, l.explain(err)
	}
	var ids []string
	for subject := range info.State.Subjects {
		if id := strings.TrimPrefix(subject, haltPrefix); domain.CheckVoucherID("id", id) == nil {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
