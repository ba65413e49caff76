package ordering

import (
	"sync/atomic"
	"time"
)

// alarmSlack is how late an alarm may ring.
const alarmSlack = 20 * time.Millisecond

// alarms lets callers whose deadlines are close together share one timer.
type alarms struct {
	latest atomic.Pointer[alarm]
}

type alarm struct {
	at   time.Time
	rung chan struct{}
}

// after returns a channel that is closed at the deadline, or up to alarmSlack later.
func (a *alarms) after(deadline time.Time) <-chan struct{} {
	if shared := a.latest.Load(); shared != nil && shared.serves(deadline) {
		return shared.rung
	}
	own := &alarm{at: deadline.Add(alarmSlack), rung: make(chan struct{})}
	time.AfterFunc(time.Until(own.at), func() { close(own.rung) })
	a.latest.Store(own)
	return own.rung
}

func (a *alarm) serves(deadline time.Time) bool {
	late := a.at.Sub(deadline)
	return late >= 0 && late <= alarmSlack
}
