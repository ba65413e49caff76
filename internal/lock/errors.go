package lock

import (
	"context"
	"errors"
	"fmt"
)

var (
	// ErrHeld says that somebody else has the lock.
	ErrHeld = errors.New("somebody else holds the lock")
	// ErrLost says that the lock was taken away, or could not be renewed before its lease ended.
	ErrLost = errors.New("the lock was lost")
	// ErrUnreachable says that too few servers answer for a quorum. It wraps their errors.
	ErrUnreachable = errors.New("too few of the lock's servers answer")
	// ErrClosed says that the Locker was closed.
	ErrClosed = errors.New("the locker is closed")

	errLeaseEnded     = fmt.Errorf("%w: its lease ended before it could be renewed", ErrLost)
	errLostToClose    = fmt.Errorf("%w: %w", ErrLost, ErrClosed)
	errNoAnswer       = fmt.Errorf("no answer within %s", answerWithin)
	errGrantedTooLate = fmt.Errorf("%w: they took longer than the lease", ErrUnreachable)
)

// contextError is ctx.Err together with its cause, which is ErrLost under a lock that was lost.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
