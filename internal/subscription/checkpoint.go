package subscription

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"voucherd/eventstore"
)

var (
	// ErrCheckpointMoved means that the stored checkpoint is no longer the one that the reader had.
	ErrCheckpointMoved = errors.New("the checkpoint has been moved by a replay or another instance")
	// ErrCheckpointLocked means that the reader has to wait until somebody else is done.
	ErrCheckpointLocked = errors.New("the checkpoint is locked by a replay, a repair or another instance")
)

// Checkpoint names the last record applied.
type Checkpoint struct {
	// Log is the log's identity.
	Log      string
	Position string
	// Digest shows whether the log still holds the same record at that position.
	Digest string
}

// NoCheckpoint is the checkpoint of a name that has never stored one.
var NoCheckpoint = Checkpoint{Position: "0"}

// CheckpointAt takes the zero Record for the start of the log.
func CheckpointAt(logIdentity string, record *eventstore.Record) Checkpoint {
	sum := sha256.Sum256(record.Data)
	return Checkpoint{Log: logIdentity, Position: record.Position.String(), Digest: hex.EncodeToString(sum[:16])}
}

// LogPosition parses the position. One that is malformed gives the start of the log, so that the
// reader looks for its place again.
func (c Checkpoint) LogPosition() eventstore.Position {
	position, _ := eventstore.ParsePosition(c.Position)
	return position
}
