package subscription

import (
	"context"
	"errors"
	"time"
)

// storeTimeout bounds a call for the lease or the checkpoint, neither of which waits for a lock.
const storeTimeout = 5 * time.Second

var errNoLease = errors.New("another instance has the lease")

// lease is one instance's claim to be the active one.
type lease struct {
	store        Store
	name, holder string
	renewAt      time.Time
}

// hold takes or renews the lease, or returns errNoLease.
func (l *lease) hold(ctx context.Context, span time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	l.renewAt = time.Now().Add(span / 3)
	held, err := l.store.HoldLease(ctx, l.name, l.holder, span)
	if err == nil && !held {
		return errNoLease
	}
	return err
}

// renewIfDue calls hold once a third of the lease has passed.
func (l *lease) renewIfDue(ctx context.Context, span time.Duration) error {
	if time.Now().Before(l.renewAt) {
		return nil
	}
	return l.hold(ctx, span)
}

// release lets a standby take over at once.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.hold(ctx, 0) // If this fails, the lease runs out by itself.
}
