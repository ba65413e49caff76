package ordering

import "time"

const alarmSlack = 20 * time.Millisecond

// alarm lets the requests of one moment share a timer.
type alarm struct {
	ringsAt time.Time
	bell    chan struct{}
}

// at returns a channel that is closed within alarmSlack after the deadline.
func (a *alarm) at(deadline time.Time) <-chan struct{} {
	if delay := a.ringsAt.Sub(deadline); delay < 0 || delay > alarmSlack {
		bell := make(chan struct{})
		a.ringsAt, a.bell = deadline.Add(alarmSlack*9/10), bell
		time.AfterFunc(time.Until(a.ringsAt), func() { close(bell) })
	}
	return a.bell
}
