package reload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

const noteTimeout = 3 * time.Second

// HaltBook is the log's server, which keeps one note for each voucher apart from its events.
type HaltBook interface {
	// HaltNote returns the last note that was set, or none.
	HaltNote(ctx context.Context, voucherID string) ([]byte, error)
	// SetHaltNote returns once the note is on disk. An empty one lifts the halt.
	SetHaltNote(ctx context.Context, voucherID string, note []byte) error
	// HaltNoteIDs lists the vouchers that have a note, and perhaps some that had one.
	HaltNoteIDs(ctx context.Context) ([]string, error)
}

// Halt says why a voucher has stopped. It is a witness of the log in its own right, since the gate
// that has shown the loss may be flushed.
type Halt struct {
	// Reason is empty if there is no halt.
	Reason string `json:"halted"`
	// Marks are the events that the log was found to lack.
	Marks []domain.Mark `json:"lacks,omitempty"`
	// Terms are the last that the gate had. A recovery needs them if the whole voucher is lost.
	Terms *domain.Terms `json:"terms,omitempty"`
}

// ParseHalt reads a note of a [HaltBook]. An empty one gives the zero Halt. With an error, it returns
// the fields that it could read.
func ParseHalt(note []byte) (halt Halt, err error) {
	if len(note) > 0 {
		err = json.Unmarshal(note, &halt)
	}
	return halt, err
}

// Halt stops a voucher until an operator decides.
func (l *Loader) Halt(ctx context.Context, voucherID string, halt Halt) error {
	l.config.Metrics.Halts.Inc()
	l.config.Logger.Error().Str("voucher", voucherID).Msg("halting the voucher: " + halt.Reason + "; run `voucherd reconcile`")
	noteErr := l.writeNote(ctx, voucherID, halt)
	return errors.Join(noteErr, l.haltGate(ctx, voucherID, halt.Reason))
}

// NotedHalt returns the halt that the log's server has of a voucher, or the zero Halt.
func (l *Loader) NotedHalt(ctx context.Context, voucherID string) (Halt, error) {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	note, err := l.config.Halts.HaltNote(ctx, voucherID)
	if err != nil {
		return Halt{}, outage.InLog(err)
	}
	halt, err := ParseHalt(note)
	if err != nil {
		halt = Halt{Reason: "the note of its halt in the log's server cannot be read"}
	}
	return halt, nil
}

// NotedIDs lists the vouchers that the log's server may have a halt of.
func (l *Loader) NotedIDs(ctx context.Context) ([]string, error) {
	return l.config.Halts.HaltNoteIDs(ctx)
}

// keepHalted copies a halt to whichever of the gate and the log's server lacks it.
func (l *Loader) keepHalted(ctx context.Context, voucherID string, gate *redisscripts.Snapshot, noted Halt) error {
	switch {
	case gate.State != redisscripts.Halted:
		return l.haltGate(ctx, voucherID, noted.Reason)
	case noted.Reason == "":
		reason := cmp.Or(gate.Reason, "its gate is halted")
		return l.writeNote(ctx, voucherID, Halt{Reason: reason, Marks: []domain.Mark{gate.Mark.Mark, gate.EarlierMark}, Terms: gate.Terms})
	}
	return nil
}

func (l *Loader) haltGate(ctx context.Context, voucherID, reason string) error {
	if err := l.config.Gate.Halt(ctx, voucherID, reason); err != nil {
		return outage.InGate(err)
	}
	return outage.InGate(l.config.Gate.Watch(ctx, voucherID, time.Now().Add(WatchFor)))
}

// writeNote stores a halt, and keeps the marks of any earlier note.
func (l *Loader) writeNote(ctx context.Context, voucherID string, halt Halt) error {
	earlier, err := l.NotedHalt(ctx, voucherID)
	if err != nil {
		return err
	}
	marks := earlier.Marks
	for _, mark := range halt.Marks {
		if mark.Version > 0 && !slices.Contains(marks, mark) {
			marks = append(marks, mark)
		}
	}
	note, err := json.Marshal(Halt{Reason: halt.Reason, Marks: marks, Terms: cmp.Or(halt.Terms, earlier.Terms)})
	if err != nil {
		return err
	}
	return l.setNote(ctx, voucherID, note)
}

func (l *Loader) liftNote(ctx context.Context, voucherID string, noted Halt) error {
	if noted.Reason == "" {
		return nil
	}
	return l.setNote(ctx, voucherID, nil)
}

func (l *Loader) setNote(ctx context.Context, voucherID string, note []byte) error {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	return outage.InLog(l.config.Halts.SetHaltNote(ctx, voucherID, note))
}
