package webhooks

import (
	"context"
	"errors"
	"testing"
)

// rewoundQueue has one message, which was queued after a rewind.
type rewoundQueue struct{ Store }

func (rewoundQueue) Queued(context.Context, string, int64) ([]Message, error) {
	return []Message{{ID: "first", Place: 7, Type: "OrderPaid"}}, nil
}

func (rewoundQueue) Standing(context.Context, string) (Standing, error) {
	return Standing{State: OK, Rewinds: 1}, nil
}

func TestOnlyATurnThatBeganAfterARewindSendsItsMessages(t *testing.T) {
	for rewindsSeen, want := range []error{errStandby, nil} {
		s := &sender{worker: &worker{Service: &Service{Store: rewoundQueue{}}}, schedule: newSchedule(), rewinds: int64(rewindsSeen)}
		err := s.load(t.Context())
		if hasLoaded := !s.schedule.isEmpty(); !errors.Is(err, want) || hasLoaded != (want == nil) {
			t.Errorf("having seen %d rewinds: got %v, want %v; loaded: %t", rewindsSeen, err, want, hasLoaded)
		}
	}
}
