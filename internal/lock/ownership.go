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
	// The holder gives up 1/driftParts of each lease early, because a server's clock may run fast.
	driftParts = 50
)

// ownership lasts from a won ballot until the last release or the loss. Entries are counted here and
// not in Redis, where a call that is sent twice would count twice.
type ownership struct {
	claim *claim
	ctx   context.Context
	end   context.CancelCauseFunc

	mu      sync.Mutex
	entries int
}

func (l *Locker) beginOwnership(c *claim, asked time.Time) *ownership {
	o := &ownership{claim: c, entries: 1}
	o.ctx, o.end = context.WithCancelCause(l.lifetime)
	l.spawn(func() { o.watch(asked) })
	return o
}

// leaseLeft counts from when the servers were asked: none of them can have begun earlier.
func (l *Locker) leaseLeft(asked time.Time) time.Duration {
	return l.lease - l.lease/driftParts - time.Since(asked)
}

// watch is the watchdog. Its timer ends the ownership on time even while a renewal hangs.
func (o *ownership) watch(asked time.Time) {
	l := o.claim.locker
	expiry := time.AfterFunc(l.leaseLeft(asked), func() { o.end(errLeaseEnded) })
	defer expiry.Stop()
	interval := l.lease / renewalsPerLease
	for wait := interval - time.Since(asked); pause.For(o.ctx, wait); {
		b := o.claim.renew()
		switch err := b.confirmOwned(o.ctx); {
		case err == nil:
			expiry.Reset(l.leaseLeft(b.askedAt))
			o.claim.extendToOtherServers()
			wait = interval - time.Since(b.askedAt)
		case errors.Is(err, ErrLost):
			o.end(ErrLost)
			return
		default:
			wait = l.lease / retriesPerLease
		}
	}
}

func (o *ownership) enter() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.entries == 0 || o.ctx.Err() != nil {
		return false
	}
	o.entries++
	return true
}

func (o *ownership) leave(ctx context.Context) error {
	o.mu.Lock()
	o.entries--
	last, lost := o.entries == 0, context.Cause(o.ctx)
	o.mu.Unlock()
	if !last {
		return lost
	}
	o.end(nil)
	// Even a lost lock may be left on some servers, in the way of the next holder.
	b := o.claim.withdraw(releaseChannel)
	if lost != nil {
		return lost
	}
	return b.confirmOwned(ctx)
}
