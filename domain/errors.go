package domain

import (
	"errors"
	"fmt"
)

// The kinds of failure that callers tell apart with errors.Is. A refusal, such as "sold out", is
// no failure but an [Answer].
var (
	// ErrInvalid marks input that breaks a rule. The message names the field.
	ErrInvalid = errors.New("invalid request")
	// ErrUnavailable means that a store did not answer. A command may still take effect.
	ErrUnavailable = errors.New("unavailable")
	// ErrHalted means that a voucher's log cannot be trusted until an operator has looked at it.
	ErrHalted = errors.New("halted")
	// ErrBroken marks an event that does not follow from the events before it.
	ErrBroken = errors.New("broken history")
)

// Errorf returns an error of the given kind whose message is the formatted text alone, so that it
// can be shown to a client as it is.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, text: fmt.Sprintf(format, args...)}
}

type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }
