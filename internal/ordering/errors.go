package ordering

import (
	"errors"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

var (
	errShuttingDown    = domain.Errorf(domain.ErrUnavailable, "this instance is shutting down")
	errOverloaded      = domain.Errorf(domain.ErrUnavailable, "too many commands are queued on this instance")
	errBuyerOverloaded = domain.Errorf(domain.ErrUnavailable, "too many commands of this buyer are queued on this instance")
	errTimedOut        = domain.Errorf(domain.ErrUnavailable, "the command was not completed within %s", answerWithin)
	errReloading       = domain.Errorf(domain.ErrUnavailable, "the voucher's gate is being reloaded from the log")
	errInDoubt         = domain.Errorf(domain.ErrUnavailable, "the gate (Redis) failed during the command, which may still take effect")
)

// publicError turns what holds up a worker into an error that a client may see.
func publicError(err error) error {
	switch {
	case errors.Is(err, eventstore.ErrNewerFormat):
		return domain.Errorf(domain.ErrUnavailable, "%s", eventstore.ErrNewerFormat)
	case clockErrorIn(err) != nil:
		return domain.Errorf(domain.ErrUnavailable, "%s", clockErrorIn(err))
	case isFromGate(err):
		return domain.Errorf(domain.ErrUnavailable, "the gate (Redis) is not available")
	case errors.As(err, new(*outage.Error)):
		return domain.Errorf(domain.ErrUnavailable, "the log is not available")
	default:
		return errReloading
	}
}

func isFromGate(err error) bool {
	failure, ok := errors.AsType[*outage.Error](err)
	return ok && failure.Store == outage.Gate
}

// clockErrorIn returns the ClockError inside an error, or nil.
func clockErrorIn(err error) error {
	if clocks, ok := errors.AsType[*redisscripts.ClockError](err); ok {
		return clocks
	}
	return nil
}

func haltedError(voucherID, reason string) error {
	return domain.Errorf(domain.ErrHalted, "voucher %s is halted until an operator has run `voucherd reconcile`: %s", voucherID, reason)
}
