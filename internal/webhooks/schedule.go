package webhooks

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	mostInFlight = 100
	// The delay after a failure doubles, from the first to the longest.
	firstDelay, longestDelay = 500 * time.Millisecond, time.Minute
	// downAfter is how many messages in a row must fail their first try for the endpoint to count as down.
	downAfter = 8
	// A message is parked at so many strikes. A refusal is three, and a failure that may be overload is one.
	parkAt, refusalStrikes = 15, 3
)

// delivery is a message with what has happened to it.
type delivery struct {
	Message
	failures int
	// strikes counts, by weight, the failures that this message has caused and no outage explains.
	strikes int
	// Tries are numbered over all messages, in the order in which they were begun.
	firstTry, previousTry, lastTry int64
	triedAt, retryAt               time.Time
	// isProbe says that the last try was made to see whether the endpoint is back.
	isProbe bool
}

// fate is what becomes of a message after a try.
type fate int

const (
	delivered fate = iota
	retried
	parked
	stillParked
)

// schedule decides which message goes when. It does no I/O, and has no clock.
//
// Only the first message of each lane is tried. While the endpoint is down, only one try is in flight.
type schedule struct {
	lanes map[string][]*delivery
	// ready may be tried now, and backingOff from their retryAt on.
	ready, backingOff []*delivery
	inFlight          int
	// failures counts the failed tries of the messages that wait.
	failures int

	// tries is the number of the last try, and lastSuccess the highest number of one that has succeeded.
	// succeededAt is the time of the latest success.
	tries, lastSuccess int64
	succeededAt        time.Time
	// failedInARow counts the messages that have failed their first try since succeededAt. mayRefuseAll says
	// that one of them was also sent after succeededAt, so the endpoint may be refusing everything by now.
	failedInARow int
	mayRefuseAll bool
	failedProbes int
	// While the endpoint is down, nothing is sent before probeAt. Nothing is ever sent before waitUntil,
	// which comes from Retry-After.
	probeAt, waitUntil time.Time
}

func newSchedule() *schedule { return &schedule{lanes: map[string][]*delivery{}} }

func (s *schedule) isEmpty() bool { return len(s.lanes) == 0 }
func (s *schedule) isDown() bool  { return s.failedInARow >= downAfter }

func (s *schedule) add(message Message) {
	d := &delivery{Message: message}
	if !d.IsParked {
		s.lanes[d.Lane] = append(s.lanes[d.Lane], d)
	}
	if d.IsParked || len(s.lanes[d.Lane]) == 1 {
		s.ready = append(s.ready, d)
	}
}

// wake makes ready the messages whose retryAt has come.
func (s *schedule) wake(now time.Time) {
	s.backingOff = slices.DeleteFunc(s.backingOff, func(d *delivery) bool {
		isDue := !d.retryAt.After(now)
		if isDue {
			s.ready = append(s.ready, d)
		}
		return isDue
	})
}

// take returns the message to try now, or nil.
func (s *schedule) take(now time.Time) *delivery {
	switch {
	case len(s.ready) == 0, s.inFlight >= mostInFlight, now.Before(s.waitUntil):
		return nil
	case s.isDown() && (s.inFlight > 0 || now.Before(s.probeAt)):
		return nil
	case s.isDown():
		best := s.bestProbe()
		s.ready[0], s.ready[best] = s.ready[best], s.ready[0]
	}
	d := s.ready[0]
	s.ready = s.ready[1:]
	s.inFlight++
	s.tries++
	if d.failures == 0 {
		d.firstTry = s.tries
	}
	d.previousTry, d.lastTry = d.lastTry, s.tries
	d.triedAt, d.isProbe = now, s.isDown()
	return d
}

// bestProbe is the newest of the messages that have failed least. It is the least like those that the
// endpoint has refused, so a run of bad messages is not mistaken for an outage.
func (s *schedule) bestProbe() (best int) {
	for i, d := range s.ready {
		if leader := s.ready[best]; d.failures < leader.failures || d.failures == leader.failures && d.Place > leader.Place {
			best = i
		}
	}
	return best
}

// finish takes the result of a try.
func (s *schedule) finish(d *delivery, r result, now time.Time) fate {
	s.inFlight--
	if r.err == nil {
		s.noteSuccess(d, now)
		s.remove(d)
		return delivered
	}
	if until := now.Add(r.retryAfter); until.After(s.waitUntil) {
		s.waitUntil = until
	}
	if d.IsParked { // It is expected to fail, and says nothing about the endpoint.
		return stillParked
	}
	s.noteFailure(d, now)
	d.strikes += s.strikesFor(d, r)
	if d.strikes >= parkAt {
		s.remove(d)
		return parked
	}
	delay := delayAfter(d.failures)
	d.retryAt = now.Add(delay - rand.N(delay/4)) // The jitter keeps messages that failed together from being retried together.
	s.backingOff = append(s.backingOff, d)
	return retried
}

func (s *schedule) noteSuccess(d *delivery, now time.Time) {
	if s.isDown() {
		s.wake(now.Add(longestDelay)) // The outage is over, so no message need wait any longer.
	}
	s.lastSuccess, s.succeededAt = max(s.lastSuccess, d.lastTry), now
	s.failedInARow, s.mayRefuseAll, s.failedProbes = 0, false, 0
}

func (s *schedule) noteFailure(d *delivery, now time.Time) {
	s.failures++
	d.failures++
	if d.failures == 1 {
		s.failedInARow++
		s.mayRefuseAll = s.mayRefuseAll || d.triedAt.After(s.succeededAt)
	}
	if d.isProbe {
		s.failedProbes++
	}
	s.probeAt = now.Add(delayAfter(s.failedProbes + 1))
}

// strikesFor is zero unless a retry has failed though the endpoint is known to work. For a refusal, the
// proof is the success of any message that was sent after this one's first try. Other failures look like
// an outage, so they need the success of one that was sent after this one's previous try.
func (s *schedule) strikesFor(d *delivery, r result) int {
	switch {
	case d.failures == 1, s.mayRefuseAll, s.isDown(), r.asksToSlowDown():
		return 0
	case r.isRefusal() && s.lastSuccess > d.firstTry:
		return refusalStrikes
	case s.lastSuccess > d.previousTry:
		return 1
	}
	return 0
}

// remove lets the next message of the lane go.
func (s *schedule) remove(d *delivery) {
	if d.IsParked {
		return
	}
	s.failures -= d.failures
	rest := s.lanes[d.Lane][1:]
	if len(rest) == 0 {
		delete(s.lanes, d.Lane)
		return
	}
	s.lanes[d.Lane] = rest
	s.ready = append(s.ready, rest[0])
}

func delayAfter(failures int) time.Duration {
	const doublingsPastLongest = 10
	return min(firstDelay<<min(failures-1, doublingsPastLongest), longestDelay)
}
