package webhooks

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// Log is the log with what webhooks need of it.
type Log interface {
	eventstore.Log
	eventstore.Consumers

	// Note returns the last note that was set under a name, or none.
	Note(ctx context.Context, name string) ([]byte, error)
	SetNote(ctx context.Context, name string, note []byte) error
}

// note is what the log's server knows of an endpoint.
type note struct {
	// At is when the endpoint was first configured, and Log and Start are the log's identity and its end then.
	At    time.Time           `json:"at,omitzero"`
	Log   string              `json:"log,omitempty"`
	Start eventstore.Position `json:"start,omitzero"`
	// InPostgres says that Postgres has had the endpoint's progress.
	InPostgres bool `json:"in_postgres,omitempty"`
}

// announce returns an endpoint's note. If there is none, it writes one that begins at the log's end.
func announce(ctx context.Context, log Log, name string) (note, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	// Read the end before the note. If another instance writes a note meanwhile and this one overwrites
	// it, no event is skipped: that instance sells only after it has written its note.
	status, statusErr := history.Status(ctx, log)
	found, isThere, noteErr := readNote(ctx, log, name)
	if err := errors.Join(statusErr, noteErr); err != nil || isThere {
		return found, err
	}
	first := note{At: time.Now(), Log: status.Identity, Start: status.Last}
	return first, writeNote(ctx, log, name, first)
}

// markKnownToPostgres records in the log's server that Postgres has the endpoint's progress, so that a
// loss of it will be noticed.
func markKnownToPostgres(ctx context.Context, log Log, name string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	found, _, err := readNote(ctx, log, name)
	if err != nil || found.InPostgres {
		return err
	}
	return writeNote(ctx, log, name, note{InPostgres: true})
}

func readNote(ctx context.Context, log Log, name string) (found note, isThere bool, err error) {
	data, err := log.Note(ctx, name)
	if err != nil || len(data) == 0 {
		return note{}, false, err
	}
	if json.Unmarshal(data, &found) != nil {
		found = note{InPostgres: true} // A damaged note is read in the way that can never skip events silently.
	}
	return found, true, nil
}

func writeNote(ctx context.Context, log Log, name string, n note) error {
	data, _ := json.Marshal(n) // No field of a note can fail to encode.
	return log.SetNote(ctx, name, data)
}
