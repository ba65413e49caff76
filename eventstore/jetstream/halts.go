package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
)

// A voucher's halt note is the last message on voucherd.halt.<id>.*. Readers take it for a barrier,
// and it needs no right that a barrier does not.
const haltPrefix = barrierPrefix + "halt."

// liftedNote stands for an empty note, since every message of the stream is JSON.
const liftedNote = `{"lifted":true}`

func (l *log) HaltNote(ctx context.Context, voucherID string) ([]byte, error) {
	record, err := l.last(ctx, haltPrefix+voucherID+".*", l.info)
	if err != nil || string(record.Data) == liftedNote {
		return nil, err
	}
	return record.Data, nil
}

func (l *log) SetHaltNote(ctx context.Context, voucherID string, note []byte) error {
	data := slices.Clone(note) // The sending may outlast the call.
	if len(note) == 0 {
		data = []byte(liftedNote)
	}
	_, err := l.publish(ctx, &nats.Msg{Subject: haltPrefix + voucherID + ".note", Data: data})
	if errors.Is(err, errSubjectFull) {
		_, err = l.publish(ctx, &nats.Msg{Subject: haltPrefix + voucherID + "." + rand.Text(), Data: data})
	}
	return err
}

func (l *log) HaltNoteIDs(ctx context.Context) ([]string, error) {
	return l.listIDs(ctx, haltPrefix)
}
