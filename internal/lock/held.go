package lock

import (
	"context"
	"sync"
)

// Held is one entry into a lock.
type Held struct {
	ownership *ownership
	ctx       context.Context
	end       func()

	release  sync.Once
	released error
}

// ownershipKey finds, in a context, the ownership that it may re-enter.
type ownershipKey struct {
	locker *Locker
	key    string
}

// reenter returns neither a Held nor an error when the servers have to be asked.
func (l *Locker) reenter(ctx context.Context, key string) (*Held, error) {
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	if o, ok := ctx.Value(ownershipKey{l, key}).(*ownership); ok && o.enter() {
		return o.newHeld(ctx), nil
	}
	return nil, nil
}

func (o *ownership) newHeld(parent context.Context) *Held {
	ctx, end := o.deriveContext(context.WithoutCancel(parent))
	return &Held{ownership: o, ctx: ctx, end: end}
}

// Context ends at Release, and with the cause ErrLost when the lock is lost. It has the values of
// the context that acquired the lock, but not its deadline.
func (h *Held) Context() context.Context { return h.ctx }

// Release gives up this entry, and the lock with the last one. It returns ErrLost if the lock was
// no longer ours, and ErrUnreachable if too few servers answer to tell; the lease then frees it.
// The release is sent even if ctx has ended. A second call repeats the first one's result.
func (h *Held) Release(ctx context.Context) error {
	h.release.Do(func() {
		h.end()
		h.released = h.ownership.leave(ctx)
	})
	return h.released
}

// deriveContext returns a context that can re-enter the lock. It ends with the ownership, for the
// same cause.
func (o *ownership) deriveContext(parent context.Context) (ctx context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(context.WithValue(parent, ownershipKey{o.claim.locker, o.claim.key}, o))
	follow := func() { cancel(context.Cause(o.ctx)) }
	stop := context.AfterFunc(o.ctx, follow)
	return ctx, func() {
		stop()
		follow()
	}
}
