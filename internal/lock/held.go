package lock

import (
	"context"
	"sync"
)

// Held is one entry into a lock.
type Held struct {
	tenure *tenure
	ctx    context.Context
	end    func()

	release  sync.Once
	released error
}

// tenureKey finds, in a context, the tenure that it may re-enter.
type tenureKey struct {
	locker *Locker
	key    string
}

// reenter returns neither a Held nor an error when the servers have to be asked.
func (l *Locker) reenter(ctx context.Context, key string) (*Held, error) {
	if ctx.Err() != nil {
		return nil, whyEnded(ctx)
	}
	if t, ok := ctx.Value(tenureKey{l, key}).(*tenure); ok && t.enter() {
		return t.newHeld(ctx), nil
	}
	return nil, nil
}

func (t *tenure) newHeld(parent context.Context) *Held {
	ctx, end := t.within(context.WithoutCancel(parent))
	return &Held{tenure: t, ctx: ctx, end: end}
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
		h.released = h.tenure.leave(ctx)
	})
	return h.released
}

// within derives a context that can re-enter the tenure, and that ends with it for the same cause.
func (t *tenure) within(parent context.Context) (ctx context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(context.WithValue(parent, tenureKey{t.claim.locker, t.claim.key}, t))
	follow := func() { cancel(context.Cause(t.ctx)) }
	stop := context.AfterFunc(t.ctx, follow)
	return ctx, func() {
		stop()
		follow()
	}
}
