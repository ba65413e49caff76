package lock

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultLease = 2 * time.Second
	// defaultRecheck bounds a wait for a message that never comes, as after a flush.
	defaultRecheck = 500 * time.Millisecond
)

// Options must agree on All among the processes that share a lock.
type Options struct {
	// Lease is how long a lock outlives a holder that died. The default is two seconds.
	Lease time.Duration
	// All demands every server. Otherwise a majority is enough.
	All bool
}

// Locker hands out locks by name. It is safe for concurrent use.
type Locker struct {
	servers []redis.UniversalClient
	quorum  int
	lease   time.Duration
	recheck time.Duration
	waiters *waiters

	lifetime    context.Context // ends at Close
	endLifetime context.CancelCauseFunc
	closing     sync.RWMutex // keeps spawn from overtaking Close
	background  sync.WaitGroup
}

// New does not connect yet. The clients stay the caller's, to be closed after the Locker.
func New(servers []redis.UniversalClient, options Options) *Locker {
	l := &Locker{
		servers: slices.Clone(servers),
		quorum:  len(servers)/2 + 1,
		lease:   defaultLease,
		recheck: defaultRecheck,
	}
	if options.All {
		l.quorum = max(len(servers), 1)
	}
	if options.Lease > 0 {
		l.lease = max(options.Lease.Truncate(time.Millisecond), time.Millisecond)
	}
	l.lifetime, l.endLifetime = context.WithCancelCause(context.Background())
	l.waiters = newWaiters(l.listen)
	return l
}

// Close turns waiters away with ErrClosed, and waits for the calls that are under way. Holders are
// told ErrLost, and their keys are left to lapse, since their work may not have stopped yet.
func (l *Locker) Close() error {
	l.closing.Lock()
	l.endLifetime(errLostToClose)
	l.closing.Unlock()
	l.background.Wait()
	return nil
}

// spawn runs task in a goroutine that Close waits for, or reports false after Close.
func (l *Locker) spawn(task func()) bool {
	l.closing.RLock()
	defer l.closing.RUnlock()
	if l.lifetime.Err() != nil {
		return false
	}
	l.background.Go(task)
	return true
}
