package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// write stores a batch's changes, in a number of statements that does not grow with its orders.
func write(ctx context.Context, tx *sqlx.Tx, schema string, changes []*voucherChange) error {
	var placed, moved []*orderChange
	var counted []*domain.Voucher
	for _, change := range changes {
		placed = append(placed, change.placed...)
		moved = append(moved, change.moved...)
		if change.termsChanged {
			if err := writeVoucher(ctx, tx, schema, &change.voucher); err != nil {
				return err
			}
		} else if change.applied {
			counted = append(counted, &change.voucher)
		}
	}
	if err := writeTallies(ctx, tx, schema, counted); err != nil {
		return err
	}
	if err := copyOrders(ctx, tx, schema, placed); err != nil {
		return err
	}
	return moveOrders(ctx, tx, schema, moved)
}
