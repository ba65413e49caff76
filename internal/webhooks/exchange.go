package webhooks

import (
	"context"
	"time"
)

// exchange is all that a sender does with Postgres while it sends.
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

// checkIn takes or renews the lease, and fails unless the endpoint is to get anything.
func (s *sender) checkIn(ctx context.Context) error {
	askedAt := time.Now()
	held, err := s.Store.HoldLease(ctx, SenderName(s.Name), s.holder, lease)
	if err != nil {
		return err
	}
	// After a pause, another instance may have sent what this one still has in memory.
	if hasRunOut := !s.leasedAt.IsZero() && time.Since(s.leasedAt) >= lease; !held || hasRunOut {
		return errStandby
	}
	isFirst := s.leasedAt.IsZero()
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
	case !isFirst && standing.Rewinds != s.rewinds: // The queue is no longer the one in memory.
		return errStandby
	}
	s.rewinds = standing.Rewinds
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
	// A rewind ends this turn, which would cut off and repeat the requests for what was queued after it.
	standing, err := s.Store.Standing(ctx, s.Name)
	if err != nil {
		return err
	}
	if standing.Rewinds != s.rewinds {
		return errStandby
	}
	for _, message := range messages {
		s.loaded = message.Place
		s.offer(message)
	}
	return nil
}

func (s *sender) loadRetries(ctx context.Context) error {
	if s.schedule.isDown() || len(s.schedule.ready) > 2*fullAt {
		return nil
	}
	messages, err := s.Store.TakeRetries(ctx, s.Name, retriesAtOnce, retryParkedEvery, retryParkedFor)
	for _, message := range messages {
		s.offer(message)
	}
	return err
}

// offer drops a type that is no longer wanted, so that an operator can free a queue which is full of it.
func (s *sender) offer(message Message) {
	if s.Types.includes(message.Type) {
		s.schedule.add(message)
	} else {
		s.outcomes.Done = append(s.outcomes.Done, message)
	}
}
