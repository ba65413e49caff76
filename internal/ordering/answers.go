package ordering

import (
	"sync"
	"time"
)

const (
	// holdFrom is the least number of answers, and of commands behind them, for which holding pays.
	holdFrom = 64
	// holdAtMost bounds the holding, should the next call to the gate hang.
	holdAtMost = 30 * time.Millisecond
)

// answers are the requests that have their final answer and whose callers have not been woken.
//
// Goroutines have no priorities. A worker that wakes hundreds of handlers runs again only after all
// of them, and then they wait while it talks to the gate and the log: the two never overlap. So in
// a rush the answers are held until the next append is on its way.
//
// Measured: 6 to 16% more orders a second when two instances sell one voucher (docs/performance.md).
type answers struct {
	final []*request
	// wakeHeld is nil unless answers are being held.
	wakeHeld func()
}

// add makes the request's answer final, given a version that the log is known to have.
func (a *answers) add(r *request, committed int64) {
	if refusalIsInDoubt(r, committed) {
		r.err = errInDoubt
	}
	a.final = append(a.final, r)
}

// hold wakes those that were held, and holds the newer ones in their place.
func (a *answers) hold() {
	a.releaseHeld()
	requests := a.final
	wakeOnce := sync.OnceFunc(func() { wake(requests) })
	timer := time.AfterFunc(holdAtMost, wakeOnce)
	a.final = nil
	a.wakeHeld = func() {
		timer.Stop()
		wakeOnce()
	}
}

func (a *answers) release() {
	a.releaseHeld()
	wake(a.final)
	a.final = nil
}

func (a *answers) releaseHeld() {
	if a.wakeHeld != nil {
		a.wakeHeld()
		a.wakeHeld = nil
	}
}

func wake(requests []*request) {
	for _, r := range requests {
		close(r.done)
	}
}
