package redisscripts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxSkew is MAX_SKEW in clock.lua.
const maxSkew = time.Minute

// ClockError says that the gate has done nothing, because its clock is a minute or more from the
// caller's. Either may be the wrong one.
type ClockError struct {
	Gate, Caller time.Time
}

func (e *ClockError) Error() string {
	return fmt.Sprintf("the gate's clock says %s and this instance's says %s; nothing is decided until they are less than a minute apart",
		e.Gate.UTC().Format(time.RFC3339), e.Caller.UTC().Format(time.RFC3339))
}

var errLate = errors.New("the call took a minute or more to reach the gate, which has refused it")

// clockCheck is the caller's side of clock.lua. Without a clock it checks nothing.
type clockCheck struct {
	clock  func() time.Time
	sentAt time.Time
}

func startClockCheck(clock func() time.Time) clockCheck {
	if clock == nil {
		return clockCheck{}
	}
	return clockCheck{clock: clock, sentAt: clock()}
}

func (c clockCheck) argument() string {
	if c.clock == nil {
		return ""
	}
	return decimal(c.sentAt.UnixMicro())
}

// explain turns the script's WRONGCLOCK into errLate or a ClockError, and returns any other error as it is. The
// script cannot tell a clock that is ahead from a call that arrived late, as after this process was frozen. The
// time of the reply shows which it was.
func (c clockCheck) explain(err error) error {
	_, text, refused := strings.Cut(err.Error(), "WRONGCLOCK ")
	microseconds, parseErr := strconv.ParseInt(text, 10, 64)
	if !refused || parseErr != nil {
		return err
	}
	gate, now := time.UnixMicro(microseconds), c.clock()
	if gate.After(c.sentAt) && gate.Sub(now) < maxSkew {
		return errLate
	}
	return &ClockError{Gate: gate, Caller: now}
}
