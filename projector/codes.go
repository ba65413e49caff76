package projector

import (
	"context"
	"errors"
	"time"

	"github.com/lib/pq"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/pause"
)

const catchUpPoll = 10 * time.Millisecond

var (
	errBehind  = errors.New("the projector is behind the log")
	errStopped = errors.New("a voucher with codes is halted, or its read model has stalled")
)

// haltBook is the reading half of reload.HaltBook. Importing that would tie this package to the gate.
type haltBook interface {
	HaltNoteIDs(ctx context.Context) ([]string, error)
	HaltNote(ctx context.Context, voucherID string) ([]byte, error)
}

// CodeIndex finds the order that has a code, whatever its voucher.
type CodeIndex struct {
	Store *Store
	Log   eventstore.Log
	Halts haltBook
}

// FindCode returns an order with only its ID and VoucherID set. It returns nil only if no payment that
// was acknowledged before the call has the code, so it may have to wait for the projector.
// shopID, unless empty, leaves out the other shops.
func (x CodeIndex) FindCode(ctx context.Context, code domain.Code, shopID string) (*domain.Order, error) {
	if order, err := x.lookUp(ctx, code, shopID); order != nil || err != nil {
		return order, err
	}
	// This is checked before the wait as well as after it. A repair may end a halt meanwhile, and the
	// wait does not cover the events that it has appended.
	stoppedBefore := x.checkNothingStopped(ctx, shopID)
	order, err := x.lookUpOnceProjected(ctx, code, shopID)
	if order != nil || err != nil {
		return order, err
	}
	if stoppedBefore != nil {
		return nil, stoppedBefore
	}
	return nil, x.checkNothingStopped(ctx, shopID)
}

func (x CodeIndex) lookUpOnceProjected(ctx context.Context, code domain.Code, shopID string) (*domain.Order, error) {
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
		// An empty log beside a checkpoint has been lost, and the projector is yet to see that.
		isUnused := status.Records == 0 && at.LogPosition() == eventstore.Position{}
		if isUnused || at.Log == status.Identity && !at.LogPosition().Before(status.Last) {
			return nil, nil
		}
		if !pause.For(ctx, catchUpPoll) {
			return nil, errBehind
		}
	}
}

func (x CodeIndex) lookUp(ctx context.Context, code domain.Code, shopID string) (*domain.Order, error) {
	orders, err := selectAll(ctx, x.Store.reads, (*orderKey).order,
		`SELECT voucher_id, id FROM voucherd.orders WHERE code = $1 AND $2 IN ('', shop_id)`, string(code), shopID)
	if len(orders) == 0 {
		return nil, err
	}
	return &orders[0], nil
}

// checkNothingStopped fails if a voucher that may have codes is stalled or halted, since a miss then
// proves nothing: the checkpoint moves past a stalled voucher's events, and the log may lack a halted one's.
func (x CodeIndex) checkNothingStopped(ctx context.Context, shopID string) error {
	halted, err := x.haltedIDs(ctx)
	if err != nil {
		return err
	}
	var mayHideCode bool
	err = x.Store.reads.GetContext(ctx, &mayHideCode, `SELECT EXISTS (
		SELECT FROM (SELECT voucher_id FROM voucherd.stalled UNION ALL SELECT unnest($2::text[])) s
		LEFT JOIN voucherd.vouchers v ON v.id = s.voucher_id
		WHERE v.id IS NULL OR v.codes <> '' AND $1 IN ('', v.shop_id))`, shopID, pq.StringArray(halted))
	if mayHideCode {
		return errStopped
	}
	return err
}

func (x CodeIndex) haltedIDs(ctx context.Context) (halted []string, err error) {
	everNoted, err := x.Halts.HaltNoteIDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range everNoted {
		note, err := x.Halts.HaltNote(ctx, id)
		if err != nil {
			return nil, err
		}
		if len(note) > 0 {
			halted = append(halted, id)
		}
	}
	return halted, nil
}
