package lock

import "time"

// Releases is the channel on which releases are announced.
const Releases = releaseChannel

// NeverRecheck leaves a waiter only two reasons to look again: a message and the end of the lease.
func (l *Locker) NeverRecheck() *Locker {
	l.recheck = 24 * time.Hour
	return l
}

// Waiting counts the calls of Acquire that were refused and have not returned.
func (l *Locker) Waiting() int {
	l.waiters.mu.Lock()
	defer l.waiters.mu.Unlock()
	return l.waiters.listeners
}
