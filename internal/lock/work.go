package lock

import (
	"context"
	"errors"
)

// Do waits for the lock and runs work, whose context ends with ctx or when the lock is lost.
// It is for work that the lock only deduplicates: once work has run, its error is the only one.
func (l *Locker) Do(ctx context.Context, name string, work func(context.Context) error) error {
	held, err := l.Acquire(ctx, name)
	if err != nil {
		return err
	}
	return held.run(ctx, work)
}

// Try is Do without the waiting. A lock that somebody else holds is no error.
func (l *Locker) Try(ctx context.Context, name string, work func(context.Context) error) (ran bool, err error) {
	held, err := l.TryAcquire(ctx, name)
	if errors.Is(err, ErrHeld) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, held.run(ctx, work)
}

func (h *Held) run(ctx context.Context, work func(context.Context) error) error {
	// A failed release takes nothing from the work, and the lease frees the lock.
	defer func() { _ = h.Release(context.WithoutCancel(ctx)) }()
	working, end := h.ownership.deriveContext(ctx)
	defer end()
	return work(working)
}
