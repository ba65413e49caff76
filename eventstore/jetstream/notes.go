package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
)

// A note is the last message on <prefix><name>.*. Its subject begins like a barrier's, so readers skip
// it and the NATS user needs no further permission.
const (
	haltPrefix = barrierPrefix + "halt."
	notePrefix = barrierPrefix + "note."
)

// liftedNote stands for an empty note, since every message of the stream is JSON.
const liftedNote = `{"lifted":true}`

func (l *log) HaltNote(ctx context.Context, voucherID string) ([]byte, error) {
	return l.noteUnder(ctx, haltPrefix+voucherID)
}

func (l *log) SetHaltNote(ctx context.Context, voucherID string, note []byte) error {
	return l.setNoteUnder(ctx, haltPrefix+voucherID, note)
}

func (l *log) HaltNoteIDs(ctx context.Context) ([]string, error) {
	return l.listIDs(ctx, haltPrefix)
}

func (l *log) Note(ctx context.Context, name string) ([]byte, error) {
	return l.noteUnder(ctx, notePrefix+name)
}

func (l *log) SetNote(ctx context.Context, name string, note []byte) error {
	return l.setNoteUnder(ctx, notePrefix+name, note)
}

func (l *log) noteUnder(ctx context.Context, subject string) ([]byte, error) {
	record, err := l.last(ctx, subject+".*", l.info)
	if err != nil || string(record.Data) == liftedNote {
		return nil, err
	}
	return record.Data, nil
}

func (l *log) setNoteUnder(ctx context.Context, subject string, note []byte) error {
	data := slices.Clone(note) // The sending may outlast the call.
	if len(note) == 0 {
		data = []byte(liftedNote)
	}
	_, err := l.publish(ctx, &nats.Msg{Subject: subject + ".note", Data: data})
	if errors.Is(err, errSubjectFull) {
		_, err = l.publish(ctx, &nats.Msg{Subject: subject + "." + rand.Text(), Data: data})
	}
	return err
}
