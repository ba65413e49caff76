package projector

import (
	"context"
	"errors"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/pause"
)

const catchUpPoll = 10 * time.Millisecond

var (
	errBehind  = errors.New("the projector is behind the log")
	errStalled = errors.New("the read model of a voucher with codes has stalled")
)

// CodeIndex finds the order that has a code, whatever its voucher.
type CodeIndex struct {
	Store *Store
	Log   eventstore.Log
}

// FindCode returns the order with its own and its voucher's id. It returns nil only if no payment
// that was acknowledged before the call has the code, and so waits for the projector to come that far.
// shopID, unless empty, leaves out the other shops.
func (x CodeIndex) FindCode(ctx context.Context, code domain.Code, shopID string) (*domain.Order, error) {
	if order, err := x.lookUp(ctx, code, shopID); order != nil || err != nil {
		return order, err
	}
	status, err := history.Status(ctx, x.Log)
	if err != nil {
		return nil, err
	}
	for {
		// The checkpoint is read first, so that the look-up sees all that lies before it.
		at, err := getCheckpoint(ctx, x.Store.reads, selectCheckpoint, projectorName)
		if err != nil {
			return nil, err
		}
		if order, err := x.lookUp(ctx, code, shopID); order != nil || err != nil {
			return order, err
		}
		if status.Records == 0 || at.Log == status.Identity && !at.LogPosition().Before(status.Last) {
			return nil, x.checkNothingStalled(ctx, shopID)
		}
		if !pause.For(ctx, catchUpPoll) {
			return nil, errBehind
		}
	}
}

func (x CodeIndex) lookUp(ctx context.Context, code domain.Code, shopID string) (*domain.Order, error) {
	orders, err := selectAll(ctx, x.Store.reads, (*orderName).order,
		`SELECT voucher_id, id FROM voucherd.orders WHERE code = $1 AND $2 IN ('', shop_id)`, string(code), shopID)
	if len(orders) == 0 {
		return nil, err
	}
	return &orders[0], nil
}

// checkNothingStalled is needed because the checkpoint moves past the events of a stalled voucher.
// One that has stalled before it got a row may have codes too.
func (x CodeIndex) checkNothingStalled(ctx context.Context, shopID string) error {
	var mayHideCode bool
	err := x.Store.reads.GetContext(ctx, &mayHideCode, `SELECT EXISTS (
		SELECT FROM voucherd.stalled s LEFT JOIN voucherd.vouchers v ON v.id = s.voucher_id
		WHERE v.id IS NULL OR v.codes <> '' AND $1 IN ('', v.shop_id))`, shopID)
	if mayHideCode {
		return errStalled
	}
	return err
}
