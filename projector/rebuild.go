package projector

import (
	"context"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/eventstore"
)

// RebuildVoucher replaces one voucher's rows from the log, in one transaction during which the
// projector waits. The caller has made sure that the log holds the voucher's mark, or may lack it.
func (s *Store) RebuildVoucher(ctx context.Context, log eventstore.Log, voucherID string) error {
	if err := s.Migrate(ctx); err != nil {
		return err
	}
	return s.transact(ctx, nil, func(tx *sqlx.Tx) error {
		if _, err := lockCheckpoint(ctx, tx); err != nil {
			return err
		}
		id := pq.QuoteLiteral(voucherID)
		err := execAll(ctx, tx, "DELETE FROM voucherd.orders WHERE voucher_id = "+id,
			"DELETE FROM voucherd.vouchers WHERE id = "+id, "DELETE FROM voucherd.stalled WHERE voucher_id = "+id)
		if err != nil {
			return err
		}
		return readBatches(ctx, log, voucherID, eventstore.Position{}, func(records []eventstore.Record) error {
			stalls, err := apply(ctx, tx, liveSchema, records)
			if len(stalls) > 0 {
				return stalls[0].Cause
			}
			return err
		})
	})
}
