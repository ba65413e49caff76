package webhooks

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// bench runs a schedule on a clock of its own. Every try takes one step of it.
type bench struct {
	*schedule
	now               time.Time
	added             int64
	delivered, parked []string
	triedAt           []time.Time
}

const step = 10 * time.Millisecond

func newBench() *bench { return &bench{schedule: newSchedule(), now: time.Unix(1e9, 0)} }

// queue takes ids such as "a/2", whose lane is "a".
func (b *bench) queue(ids ...string) {
	for _, id := range ids {
		b.added++
		lane, _, _ := strings.Cut(id, "/")
		b.add(Message{ID: id, Lane: lane, Place: b.added})
	}
}

func (b *bench) queueMany(prefix string, count int) {
	for i := range count {
		b.queue(fmt.Sprint(prefix, i))
	}
}

func (b *bench) run(span time.Duration, answer func(id string) result) {
	for end := b.now.Add(span); b.now.Before(end); {
		b.wake(b.now)
		var flying []*delivery
		for d := b.take(b.now); d != nil; d = b.take(b.now) {
			flying, b.triedAt = append(flying, d), append(b.triedAt, b.now)
		}
		b.now = b.now.Add(step / 2)
		for _, d := range flying {
			switch b.finish(d, answer(d.ID), b.now) {
			case delivered:
				b.delivered = append(b.delivered, d.ID)
			case parked:
				b.parked = append(b.parked, d.ID)
			case retried, stillParked:
			}
		}
		b.now = b.now.Add(step / 2)
	}
}

func failure(status int) result { return result{err: errors.New("failed"), status: status} }

func always(r result) func(string) result { return func(string) result { return r } }

func refusing(prefix string, status int) func(string) result {
	return func(id string) result {
		if strings.HasPrefix(id, prefix) {
			return failure(status)
		}
		return result{}
	}
}

func want(t *testing.T, what string, got []string, wanted ...string) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

func TestARefusedMessageHoldsUpItsLaneAloneUntilItIsParked(t *testing.T) {
	for _, ids := range [][]string{{"a/1", "a/2", "b/1", "b/2"}, {"b/1", "b/2", "a/1", "a/2"}} {
		b := newBench()
		b.queue(ids...)
		b.run(10*time.Second, refusing("a/1", http.StatusInternalServerError))
		want(t, "delivered while it is retried", b.delivered, "b/1", "b/2")
		b.run(10*time.Second, refusing("a/1", http.StatusInternalServerError))
		want(t, "parked", b.parked, "a/1")
		want(t, "delivered", b.delivered, "b/1", "b/2", "a/2")
		if !b.isEmpty() || b.failures != 0 {
			t.Fatalf("%d lanes and %d failures are left", len(b.lanes), b.failures)
		}
	}
}

func TestAnOutageParksNothingAndIsProbedWithGrowingDelays(t *testing.T) {
	for _, status := range []int{0, http.StatusNotFound, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		for _, waiting := range []int{1, 3, 500} {
			b := newBench()
			b.queue("before")
			b.run(time.Second, always(result{}))
			b.queueMany("m", waiting)
			b.run(time.Hour, always(failure(status)))
			want(t, "parked", b.parked)
			if most := mostInFlight + 90*min(waiting, 3); len(b.triedAt) > most || len(b.triedAt) < 60 {
				t.Fatalf("%d tries in an hour, for %d messages that got %d", len(b.triedAt), waiting, status)
			}
			b.run(longestDelay+time.Second, always(result{}))
			if len(b.delivered) != 1+waiting {
				t.Fatalf("%d of %d are delivered after the outage", len(b.delivered)-1, waiting)
			}
		}
	}
}

func TestAnOutageThatBeginsBesideASuccessParksNothing(t *testing.T) {
	b := newBench()
	b.queue("unlucky", "lucky")
	b.run(step, refusing("unlucky", http.StatusInternalServerError))
	b.queue("next")
	b.run(time.Hour, always(failure(http.StatusInternalServerError)))
	want(t, "parked", b.parked)
}

func TestAMessageWithoutAnAnswerIsParkedOnlyWhileOthersKeepPassing(t *testing.T) {
	b := newBench()
	b.queue("bad", "good")
	b.run(time.Hour, refusing("bad", 0))
	want(t, "parked in silence", b.parked)
	for i := range 20 {
		b.queue(fmt.Sprint("good", i))
		b.run(longestDelay, refusing("bad", 0))
	}
	want(t, "parked", b.parked, "bad")
}

func TestARunOfRefusedMessagesDoesNotPassForAnOutage(t *testing.T) {
	b := newBench()
	b.queueMany("bad", 300)
	b.queue("good")
	b.run(5*time.Second, refusing("bad", http.StatusBadRequest))
	want(t, "delivered", b.delivered, "good")
}

func TestRetryAfterHoldsEveryMessage(t *testing.T) {
	b := newBench()
	b.queue("first")
	b.run(step, always(result{err: errors.New("busy"), status: http.StatusTooManyRequests, retryAfter: 5 * time.Minute}))
	b.queue("second")
	b.run(5*time.Minute-time.Second, always(result{}))
	want(t, "delivered too early", b.delivered)
	b.run(2*time.Second, always(result{}))
	want(t, "delivered", b.delivered, "second", "first")
}

func TestAParkedMessageGetsOneTry(t *testing.T) {
	b := newBench()
	b.add(Message{ID: "parked", Lane: "a", IsParked: true})
	b.queue("a/2")
	b.run(time.Hour, refusing("parked", http.StatusBadRequest))
	want(t, "delivered", b.delivered, "a/2")
	if len(b.triedAt) != 2 {
		t.Fatalf("%d tries", len(b.triedAt))
	}
}

func TestASlowSuccessFromBeforeAnOutageParksNothing(t *testing.T) {
	b := newBench()
	b.queue("slow", "a", "b")
	slow := b.take(b.now)
	b.run(step, always(failure(http.StatusInternalServerError)))
	b.finish(slow, result{}, b.now)
	b.run(time.Hour, always(failure(http.StatusInternalServerError)))
	want(t, "parked", b.parked)
}

func TestARateLimitParksNothing(t *testing.T) {
	b := newBench()
	b.queueMany("m", 3000)
	taken := map[int64]int{}
	b.run(time.Hour, func(string) result {
		if taken[b.now.Unix()]++; taken[b.now.Unix()] > 20 {
			return failure(http.StatusTooManyRequests)
		}
		return result{}
	})
	want(t, "parked", b.parked)
	if len(b.delivered) != 3000 {
		t.Fatalf("%d are delivered", len(b.delivered))
	}
}
