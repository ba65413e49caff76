package pairing

import (
	"context"
	"encoding/json"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Log is a log whose server also keeps a stamp and the notes of halts, apart from the events.
type Log interface {
	eventstore.Log
	eventstore.Consumers

	// Stamp returns the last stamp that was set, or none.
	Stamp(ctx context.Context) ([]byte, error)
	// SetStamp fails if the log no longer has the given identity.
	SetStamp(ctx context.Context, identity string, stamp []byte) error

	HaltNote(ctx context.Context, voucherID string) ([]byte, error)
	SetHaltNote(ctx context.Context, voucherID string, note []byte) error
	HaltNoteIDs(ctx context.Context) ([]string, error)

	// Note and SetNote keep a short JSON text under a name that follows the rules of a voucher's id.
	Note(ctx context.Context, name string) ([]byte, error)
	SetNote(ctx context.Context, name string, note []byte) error

	// PositionBefore returns a position up to which the broker stored every record before the given time.
	PositionBefore(ctx context.Context, moment time.Time) (eventstore.Position, error)
}

// Follower is a store that is filled from the log: the gate, or Postgres.
type Follower interface {
	// Stamp returns the last stamp that was set, or none.
	Stamp(ctx context.Context) ([]byte, error)
	// SetStamp reports false if the store has no place for a stamp yet.
	SetStamp(ctx context.Context, stamp []byte) (bool, error)

	// MarkInUse makes InUse true for the given span.
	MarkInUse(ctx context.Context, span time.Duration) error
	InUse(ctx context.Context) (bool, error)

	// Traces lists the vouchers that the store has seen events of. It may read the whole store.
	Traces(ctx context.Context) ([]Trace, error)
	// Recall says whether the store has seen this exact event. It is asked only about a voucher and a
	// version that it has reached.
	Recall(ctx context.Context, event *domain.Event) (Recollection, error)
}

// Trace is what a follower remembers of one voucher.
type Trace struct {
	VoucherID string
	// Mark names the last event that it has seen, and At is that event's time.
	Mark domain.Mark
	At   domain.Time
	// Log is the identity of the log that it was read from, or empty if that is not known.
	Log string
}

// Recollection is a follower's answer about an event.
type Recollection int

// The answers of [Follower.Recall].
const (
	CannotTell Recollection = iota
	Seen
	NotSeen
)

// stamp is what a follower carries. The zero value stands for none.
type stamp struct {
	// Deployment is the identity of the deployment's first log.
	Deployment string `json:"deployment,omitempty"`
	Name       string `json:"name,omitempty"`
	// Generation is 1 for that first log, and rises with each move to another.
	Generation int64 `json:"generation,omitempty"`
	// Log is the identity of the log that the store follows.
	Log string `json:"log,omitempty"`
	// Address is where that log was when it was paired.
	Address string `json:"address,omitempty"`
}

// logStamp is what the log carries. Deployment is empty until it has been paired with a gate.
type logStamp struct {
	Deployment string `json:"deployment,omitempty"`
	Name       string `json:"name,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	Address    string `json:"address,omitempty"`
	// An import or a recovery offers the log to one gate and one Postgres, which take it up one by one.
	OfferedToGate     bool `json:"offered_to_gate,omitempty"`
	OfferedToPostgres bool `json:"offered_to_postgres,omitempty"`
	// MayBeEmpty says that it was offered without events, so that their absence is no mistake.
	MayBeEmpty bool `json:"may_be_empty,omitempty"`
}

func (s logStamp) forFollowers(identity string) stamp {
	return stamp{Deployment: s.Deployment, Name: s.Name, Generation: s.Generation, Log: identity, Address: s.Address}
}

func encode[S stamp | logStamp](s S) []byte {
	text, _ := json.Marshal(s) // No field can fail to encode.
	return text
}

// readStamp treats a malformed stamp as none. The store is then judged by its content.
func readStamp[S stamp | logStamp](ctx context.Context, read func(context.Context) ([]byte, error)) (S, error) {
	var found, none S
	text, err := read(ctx)
	if err != nil {
		return none, err
	}
	if json.Unmarshal(text, &found) == nil {
		return found, nil
	}
	return none, nil
}
