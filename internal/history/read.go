package history

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Status reads the log's status, and fails if the log must not be used.
func Status(ctx context.Context, log eventstore.Log) (eventstore.Status, error) {
	status, err := log.Status(ctx)
	return status, errors.Join(err, status.Usable())
}

// FoldVoucher folds one voucher's history into a state, and reads on past a break,
// since a repair may pass over it.
func FoldVoucher[S State](ctx context.Context, log eventstore.Log, voucherID string, state S, observer Observer) (*Fold[S], error) {
	fold := &Fold[S]{State: state, observer: &observer}
	for record, err := range log.Read(ctx, voucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		observer.count()
		if err := fold.add(&record); err != nil {
			return fold, err
		}
	}
	return fold, fold.finish()
}

// Orders gathers what the log has of each order of a voucher, on both sides of any break.
func Orders(ctx context.Context, log eventstore.Log, voucherID string) (map[domain.ID]*domain.Order, error) {
	orders := map[domain.ID]*domain.Order{}
	for record, err := range log.Read(ctx, voucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		event := &record.Event
		if from, to := event.Transition(); from == "" && to != "" && orders[event.OrderID] == nil {
			orders[event.OrderID] = &domain.Order{ID: event.OrderID, VoucherID: event.VoucherID, UserID: event.UserID}
		}
		if order := orders[event.OrderID]; order != nil && event.Version > order.Version {
			order.Apply(event)
		}
	}
	return orders, nil
}

// LogSkips returns an [Observer.OnSkip] that writes a warning.
func LogSkips(logger zerolog.Logger, voucherID string) func(eventstore.Position, error) {
	return func(position eventstore.Position, why error) {
		logger.Warn().Err(why).Str("voucher", voucherID).Stringer("position", position).Msg("skipped a foreign message in the log")
	}
}
