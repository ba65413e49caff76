// Package failures reports the failed passes of a background worker. Each one is counted, and logged
// as an error unless it only repeats the last line.
package failures

import (
	"time"

	"github.com/rs/zerolog"
)

// remindAfter is how long the same failure goes without another line.
const remindAfter = time.Minute

// Reporter belongs to one loop, and is not safe for concurrent use.
type Reporter struct {
	Logger zerolog.Logger
	// Message is the text of the error line.
	Message string
	// Count, if set, is called for each failure.
	Count func()

	logged   string
	loggedAt time.Time
}

// Report takes the result of a pass. After one that has worked, any failure is logged again.
func (r *Reporter) Report(err error) {
	if err == nil {
		r.logged = ""
		return
	}
	if r.Count != nil {
		r.Count()
	}
	if err.Error() == r.logged && time.Since(r.loggedAt) < remindAfter {
		return
	}
	r.logged, r.loggedAt = err.Error(), time.Now()
	r.Logger.Error().Err(err).Msg(r.Message)
}
