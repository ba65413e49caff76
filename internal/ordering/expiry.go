package ordering

import (
	"context"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
)

const (
	expiryInterval = 400 * time.Millisecond
	// expiryBatch is a part of one call to the gate, so that buyers share every call.
	expiryBatch = 500
)

// OverdueSource finds the orders to expire. It may be behind: the gate has the last word.
type OverdueSource interface {
	// Overdue lists unpaid orders whose pay_by is not after now, by pay_by and id, from the one
	// past after on.
	Overdue(ctx context.Context, now domain.Time, after domain.Order, limit int) ([]domain.Order, error)
}

// RunExpiry expires overdue orders until the context ends. Instances take turns.
func (s *Service) RunExpiry(ctx context.Context, source OverdueSource) {
	// A pass that was long is followed by a long pause, in which the projector can catch up.
	for took := time.Duration(0); pause.For(ctx, max(expiryInterval, min(took, 5*time.Second))); {
		started := time.Now()
		if _, err := s.Locks.Try(ctx, "expiry", func(ctx context.Context) error { return s.expireOverdue(ctx, source) }); err != nil {
			s.Logger.Debug().Err(err).Msg("could not expire overdue orders")
			started = time.Now()
		}
		took = time.Since(started)
	}
}

// expireOverdue makes one pass over the orders that are overdue now.
func (s *Service) expireOverdue(ctx context.Context, source OverdueSource) error {
	now := domain.TimeOf(time.Now())
	troubled := map[string]bool{}
	for after := (domain.Order{}); ; {
		bounded, cancel := context.WithTimeout(ctx, answerWithin)
		orders, err := source.Overdue(bounded, now, after, expiryBatch)
		cancel()
		if err != nil {
			return err
		}
		s.expire(orders, troubled)
		if len(orders) < expiryBatch {
			return nil
		}
		after = orders[len(orders)-1]
	}
}

// expire leaves a voucher that fails to the next pass, so that it does not hold up the others.
func (s *Service) expire(orders []domain.Order, troubled map[string]bool) {
	type submitted struct {
		*request
		queue *queue
	}
	deadline := time.Now().Add(answerWithin)
	var all []submitted
	for i := range orders {
		if order := &orders[i]; !troubled[order.VoucherID] {
			r := newRequest(domain.Command{Action: domain.Expire, OrderID: order.ID}, deadline)
			if q, err := s.submit(order.VoucherID, r); err == nil {
				all = append(all, submitted{r, q})
			}
		}
	}
	for _, one := range all {
		if _, err := one.wait(one.queue); err != nil {
			troubled[one.queue.voucherID] = true
		}
	}
}
