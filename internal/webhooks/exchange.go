package webhooks

import (
	"context"
	"time"
)

// exchange writes the outcomes to Postgres, renews the lease when that is due, and reads new messages.
func (s *sender) exchange(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := s.settle(ctx); err != nil {
		return err
	}
	if time.Since(s.leasedAt) >= lease/3 {
		if err := s.checkIn(ctx); err != nil {
			return err
		}
		if err := s.loadRetries(ctx); err != nil {
			return err
		}
	}
	s.schedule.wake(time.Now())
	return s.load(ctx)
}

func (s *sender) settle(ctx context.Context) error {
	if len(s.outcomes.Done)+len(s.outcomes.Parked) == 0 {
		return nil
	}
	err := s.Store.Settle(ctx, s.Name, s.outcomes, retryParkedEvery)
	if err == nil {
		s.outcomes = Outcomes{}
	}
	return err
}

// checkIn takes or renews the lease, and stores the sender's health. It fails if this sender must stop:
// it has lost the lease, or the endpoint is disabled, lost or rewound.
func (s *sender) checkIn(ctx context.Context) error {
	askedAt := time.Now()
	held, err := s.Store.HoldLease(ctx, SenderName(s.Name), s.holder, lease)
	if err != nil {
		return err
	}
	// After a pause, another instance may have sent what this one still has in memory.
	isFirst := s.leasedAt.IsZero()
	hasRunOut := !isFirst && time.Since(s.leasedAt) >= lease
	if !held || hasRunOut {
		return errStandby
	}
	s.leasedAt = askedAt
	if s.schedule.failures == 0 {
		s.lastError = ""
	}
	standing, err := s.Store.ReportFailures(ctx, s.Name, s.schedule.failures, s.lastError)
	switch {
	case err != nil:
		return err
	case standing.State == Disabled:
		return errGone
	case standing.State != OK: // The intake reports one that is lost.
		return errStandby
	}
	if isFirst {
		s.rewinds = standing.Rewinds
	}
	return s.stopIfRewound(standing)
}

// stopIfRewound ends the turn after a resend, since the queue is then no longer the one in memory.
func (s *sender) stopIfRewound(standing Standing) error {
	if standing.Rewinds != s.rewinds {
		return errStandby
	}
	return nil
}

func (s *sender) load(ctx context.Context) error {
	if s.schedule.isEmpty() { // Places may have gone back, if Postgres has been restored.
		s.loaded = 0
	}
	messages, err := s.Store.Queued(ctx, s.Name, s.loaded)
	if err != nil || len(messages) == 0 {
		return err
	}
	// These messages may have been queued by a resend that checkIn has not seen yet. If this turn sent
	// them, the next checkIn would cut their requests off, and they would be sent twice.
	standing, err := s.Store.Standing(ctx, s.Name)
	if err != nil {
		return err
	}
	if err := s.stopIfRewound(standing); err != nil {
		return err
	}
	for _, message := range messages {
		s.loaded = message.Place
		s.scheduleIfWanted(message)
	}
	return nil
}

func (s *sender) loadRetries(ctx context.Context) error {
	if s.schedule.isDown() || len(s.schedule.ready) > 2*fullQueue {
		return nil
	}
	messages, err := s.Store.TakeRetries(ctx, s.Name, retriesAtOnce, retryParkedEvery, retryParkedFor)
	for _, message := range messages {
		s.scheduleIfWanted(message)
	}
	return err
}

// scheduleIfWanted drops a message whose type is no longer in --webhook-types. So an operator can free a
// queue that is full of one type.
func (s *sender) scheduleIfWanted(message Message) {
	if s.Types.includes(message.Type) {
		s.schedule.add(message)
	} else {
		s.outcomes.Done = append(s.outcomes.Done, message)
	}
}
