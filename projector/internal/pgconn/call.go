package pgconn

import (
	"context"
	"time"
)

const (
	// CallTimeout bounds each statement, unless its context ends sooner or is one of LongWork.
	CallTimeout     = 8 * time.Second
	longCallTimeout = time.Hour
	// cancelGrace lets the driver cancel the statement first. Postgres would otherwise go on with it, since
	// it notices a closed socket only when it next uses it.
	cancelGrace = 250 * time.Millisecond
)

type longWorkKey struct{}

// LongWork gives each statement an hour. It is for those whose time grows with the data, and those
// that wait for such a one.
func LongWork(ctx context.Context) context.Context {
	return context.WithValue(ctx, longWorkKey{}, true)
}

// call is one exchange with the server, from the request to the last row.
type call struct {
	// ctx has the call's deadline.
	ctx          context.Context
	cancel       context.CancelFunc
	stopWatching func() bool
	// ended and watched are closed by end, and by the watcher if it has started.
	ended, watched chan struct{}
}

// startCall calls onSilence if the call outlasts its context by cancelGrace.
func startCall(ctx context.Context, onSilence func()) *call {
	timeout := CallTimeout
	if ctx.Value(longWorkKey{}) != nil {
		timeout = longCallTimeout
	}
	c := &call{ended: make(chan struct{}), watched: make(chan struct{})}
	c.ctx, c.cancel = context.WithTimeout(ctx, timeout)
	c.stopWatching = context.AfterFunc(c.ctx, func() {
		defer close(c.watched)
		select {
		case <-c.ended:
		case <-time.After(cancelGrace):
			onSilence()
		}
	})
	return c
}

// explain replaces the error of a call that has run out of time. The driver would report a bad connection,
// and database/sql would then send the statement again.
func (c *call) explain(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return noAnswer(c.ctx)
	}
	return err
}

// end must be called once. After it, onSilence is not called, so it cannot hit a later call.
func (c *call) end(err error) error {
	defer c.cancel()
	close(c.ended)
	if hasStarted := !c.stopWatching(); hasStarted {
		<-c.watched
	}
	return c.explain(err)
}
