package ordering

import (
	"errors"

	"voucherd/domain"
	"voucherd/eventstore"
)

// storeError names the store that failed. Clients are told the store and not the cause, which may
// hold addresses.
type storeError struct {
	store string
	cause error
}

const gateStore, logStore = "gate", "log"

func (e *storeError) Error() string   { return "the " + e.store + ": " + e.cause.Error() }
func (e *storeError) Unwrap() []error { return []error{domain.ErrUnavailable, e.cause} }

func inGate(err error) error { return inStore(gateStore, err) }
func inLog(err error) error  { return inStore(logStore, err) }

func inStore(store string, err error) error {
	if err == nil || errors.Is(err, domain.ErrUnavailable) {
		return err
	}
	return &storeError{store: store, cause: err}
}

var (
	errReloading = domain.Errorf(domain.ErrUnavailable, "the voucher's gate is being reloaded from the log")
	errInDoubt   = domain.Errorf(domain.ErrUnavailable, "the gate (Redis) failed during the command, which may still take effect")
)

func publicError(err error) error {
	failure, ok := errors.AsType[*storeError](err)
	switch {
	case errors.Is(err, eventstore.ErrNewerFormat):
		return domain.Errorf(domain.ErrUnavailable, "%s", eventstore.ErrNewerFormat)
	case ok && failure.store == gateStore:
		return domain.Errorf(domain.ErrUnavailable, "the gate (Redis) is not available")
	case ok:
		return domain.Errorf(domain.ErrUnavailable, "the log is not available")
	default:
		return errReloading
	}
}

func haltedError(voucherID, reason string) error {
	return domain.Errorf(domain.ErrHalted, "voucher %s is halted until an operator has run `voucherd reconcile`: %s", voucherID, reason)
}
