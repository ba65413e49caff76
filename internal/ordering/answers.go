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

// answers are the requests that a queue's worker has concluded and not yet woken.
//
// Goroutines have no priorities. A worker that wakes hundreds of handlers gets its turn after all
// of them, and then they wait while it talks to the gate and the log: the two never overlap. So in
// a rush the answers are held until the next append is on its way.
type answers struct {
	concluded []*request
	held      func()
}

func (a *answers) add(r *request, committed int64) {
	r.conclude(committed)
	a.concluded = append(a.concluded, r)
}

func (a *answers) release() {
	wake(a.concluded)
	a.concluded = nil
}

func (a *answers) hold() {
	requests := a.concluded
	once := sync.OnceFunc(func() { wake(requests) })
	timer := time.AfterFunc(holdAtMost, once)
	a.concluded, a.held = nil, func() {
		timer.Stop()
		once()
	}
}

func (a *answers) releaseHeld() {
	if a.held != nil {
		a.held()
		a.held = nil
	}
}

func (a *answers) releaseAll() {
	a.releaseHeld()
	a.release()
}

func wake(requests []*request) {
	for _, r := range requests {
		close(r.done)
	}
}

// handOver ends a call's answering.
func (q *queue) handOver() {
	q.answers.releaseHeld()
	if q.appended && len(q.answers.concluded) >= holdFrom && (len(q.waiting) > 0 || q.inboxLength() >= holdFrom) {
		q.Metrics.HeldAnswers.Add(float64(len(q.answers.concluded)))
		q.answers.hold()
	}
	q.answers.release()
}
