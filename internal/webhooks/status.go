package webhooks

import (
	"context"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/pause"
)

const measureEvery = 2 * time.Second

// Status tells operators how an endpoint is doing. It holds for all instances.
type Status struct {
	Label string `json:"endpoint"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Lag counts the messages in the queue, and the records of the log that the intake has not read.
	Lag int64 `json:"lag"`
	// OldestWaiting is the time of the oldest event in the queue that is not parked.
	OldestWaiting domain.Time `json:"oldest_waiting"`
	Parked        int64       `json:"parked"`
	// Failures counts the failed tries of the events that wait.
	Failures  int64  `json:"failures"`
	LastError string `json:"last_error"`
}

// Statuses describes every endpoint that Postgres knows.
func Statuses(ctx context.Context, store Store, log eventstore.Consumers) ([]Status, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	statuses, err := store.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	for i := range statuses {
		unread, err := log.BacklogOf(ctx, statuses[i].Name)
		if err != nil {
			return nil, err
		}
		statuses[i].Lag += unread
	}
	return append([]Status{}, statuses...), nil
}

// measure keeps the gauges of this instance's endpoints current. A store that is down has an alert of its own.
func (s *Service) measure(ctx context.Context) {
	for pause.For(ctx, measureEvery) {
		statuses, _ := Statuses(ctx, s.Store, s.Log)
		for _, status := range statuses {
			if slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Name == status.Name }) {
				s.setGauges(status)
			}
		}
	}
}

func (s *Service) setGauges(status Status) {
	var waited, stopped float64
	if status.OldestWaiting != 0 {
		waited = time.Since(status.OldestWaiting.UTC()).Seconds()
	}
	if status.State == Disabled || status.State == Lost {
		stopped = 1
	}
	meters := s.Metrics.Webhook(status.Label)
	meters.Lag.Set(float64(status.Lag))
	meters.Waited.Set(waited)
	meters.Parked.Set(float64(status.Parked))
	meters.Stopped.Set(stopped)
}
