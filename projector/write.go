package projector

import (
	"context"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// write stores a batch's changes, in a number of statements that does not grow with its orders.
func write(ctx context.Context, tx *sqlx.Tx, schema string, changes []*voucherChange) error {
	var placed, moved, rewritten []*orderChange
	var counted []*domain.Voucher
	for _, change := range changes {
		placed = append(placed, change.placed...)
		for _, order := range change.moved {
			if order.isWhole {
				rewritten = append(rewritten, order)
			} else {
				moved = append(moved, order)
			}
		}
		if change.stallIsOver {
			if _, err := tx.ExecContext(ctx, "DELETE FROM "+schema+".stalled WHERE voucher_id = $1", change.voucher.ID); err != nil {
				return err
			}
		}
		if change.termsChanged {
			if err := writeTerms(ctx, tx, schema, change); err != nil {
				return err
			}
		} else if change.applied {
			counted = append(counted, &change.voucher)
		}
	}
	if err := writeTallies(ctx, tx, schema, counted); err != nil {
		return err
	}
	if err := deleteOrders(ctx, tx, schema, rewritten); err != nil {
		return err
	}
	if err := copyOrders(ctx, tx, schema, append(placed, rewritten...)); err != nil {
		return err
	}
	if err := moveOrders(ctx, tx, schema, moved); err != nil {
		return err
	}
	if err := writeEntries(ctx, tx, schema, changes); err != nil {
		return err
	}
	return writeSales(ctx, tx, schema, changes)
}

func writeTerms(ctx context.Context, tx *sqlx.Tx, schema string, change *voucherChange) error {
	if err := writeVoucher(ctx, tx, schema, &change.voucher); err != nil {
		return err
	}
	if change.createdAt != 0 {
		if err := writeCreationTime(ctx, tx, schema, change.voucher.ID, change.createdAt); err != nil {
			return err
		}
	}
	if !change.ordersRepriced {
		return nil
	}
	if err := repriceOrders(ctx, tx, schema, change.voucher.ID); err != nil {
		return err
	}
	return repriceSales(ctx, tx, schema, &change.voucher)
}
