package ordering

import (
	"sync"
	"time"
)

const (
	turnsAtOnce = 8
	// These keep vouchers whose Redis node hangs from holding up the others.
	longestTurn, longestWaitForTurn = 50 * time.Millisecond, 250 * time.Millisecond
)

// turns lets only a few workers call the gate at once. Without it, the others' calls would queue inside Redis,
// where their batches cannot grow. While they wait here, they gather fewer and larger batches.
type turns chan struct{}

// await returns the function that ends the turn, which may be called twice. If no turn comes soon,
// the worker goes on without.
func (t turns) await() (end func()) {
	if !t.take() {
		return func() {}
	}
	release := sync.OnceFunc(func() { <-t })
	overdue := time.AfterFunc(longestTurn, release)
	return func() {
		overdue.Stop()
		release()
	}
}

func (t turns) take() bool {
	select {
	case t <- struct{}{}:
		return true
	default: // A free turn needs no timer.
	}
	select {
	case t <- struct{}{}:
		return true
	case <-time.After(longestWaitForTurn):
		return false
	}
}
