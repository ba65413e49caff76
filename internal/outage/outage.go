// Package outage says which store an error came from. Clients are told the store and not the
// cause, which may hold addresses.
package outage

import (
	"errors"

	"voucherd/domain"
)

// The two stores without which nothing can be sold.
const (
	Gate = "gate"
	Log  = "log"
)

// Error is a failure of a store, and a [domain.ErrUnavailable].
type Error struct {
	Store string
	Cause error
}

func (e *Error) Error() string   { return "the " + e.Store + ": " + e.Cause.Error() }
func (e *Error) Unwrap() []error { return []error{domain.ErrUnavailable, e.Cause} }

// In marks an error as that of a store. It passes on nil, and an error that is marked already.
func In(store string, err error) error {
	if err == nil || errors.Is(err, domain.ErrUnavailable) {
		return err
	}
	return &Error{Store: store, Cause: err}
}

// InGate is In for the gate.
func InGate(err error) error { return In(Gate, err) }

// InLog is In for the log.
func InLog(err error) error { return In(Log, err) }
