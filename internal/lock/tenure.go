package lock

import (
	"context"
	"errors"
	"sync"
	"time"

	"voucherd/internal/pause"
)

const (
	renewalsPerLease = 3
	// retriesPerLease spaces the renewals that follow a failed one.
	retriesPerLease = 20
	// driftParts is the part of a lease that the holder forgoes, as a server's clock may run fast.
	driftParts = 50
)

// tenure lasts from a won ballot until the last release or the loss. Entries are counted here and
// not in Redis, where a call that is sent twice would count twice.
type tenure struct {
	claim *claim
	ctx   context.Context
	end   context.CancelCauseFunc

	mu      sync.Mutex
	entries int
}

func (l *Locker) beginTenure(c *claim, asked time.Time) *tenure {
	t := &tenure{claim: c, entries: 1}
	t.ctx, t.end = context.WithCancelCause(l.open)
	l.spawn(func() { t.watch(asked) })
	return t
}

// leaseLeft counts from when the servers were asked: none of them can have begun earlier.
func (l *Locker) leaseLeft(asked time.Time) time.Duration {
	return l.lease - l.lease/driftParts - time.Since(asked)
}

// watch is the watchdog. Its timer ends the tenure on time even while a renewal hangs.
func (t *tenure) watch(asked time.Time) {
	l := t.claim.locker
	expiry := time.AfterFunc(l.leaseLeft(asked), func() { t.end(errLeaseEnded) })
	defer expiry.Stop()
	interval := l.lease / renewalsPerLease
	for wait := interval - time.Since(asked); pause.For(t.ctx, wait); {
		b := t.claim.renew()
		switch err := b.settle(t.ctx); {
		case err == nil:
			expiry.Reset(l.leaseLeft(b.opened))
			t.claim.spread()
			wait = interval - time.Since(b.opened)
		case errors.Is(err, ErrLost):
			t.end(ErrLost)
			return
		default:
			wait = l.lease / retriesPerLease
		}
	}
}

func (t *tenure) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == 0 || t.ctx.Err() != nil {
		return false
	}
	t.entries++
	return true
}

func (t *tenure) leave(ctx context.Context) error {
	t.mu.Lock()
	t.entries--
	last, lost := t.entries == 0, context.Cause(t.ctx)
	t.mu.Unlock()
	if !last {
		return lost
	}
	t.end(nil)
	// Even a lost lock may be left on some servers, in the way of the next holder.
	b := t.claim.withdraw(releases)
	if lost != nil {
		return lost
	}
	return b.settle(ctx)
}
