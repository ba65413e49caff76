package projector

import (
	"context"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/projector/internal/pgconn"
)

// RebuildVoucher replaces one voucher's rows from the log, in one transaction during which the
// projector waits. If the log lacks the last event of the rows, it changes nothing.
func (s *Store) RebuildVoucher(ctx context.Context, log eventstore.Log, voucherID string) error {
	return s.rebuild(ctx, log, voucherID, false)
}

// AcceptLog is RebuildVoucher that also replaces rows which are ahead of the log. Their last events are lost.
func (s *Store) AcceptLog(ctx context.Context, log eventstore.Log, voucherID string) error {
	return s.rebuild(ctx, log, voucherID, true)
}

func (s *Store) rebuild(ctx context.Context, log eventstore.Log, voucherID string, acceptLoss bool) error {
	if err := s.Migrate(ctx); err != nil {
		return err
	}
	ctx = pgconn.LongWork(ctx)
	return s.transact(ctx, nil, func(tx *sqlx.Tx) error {
		if _, err := lockCheckpoint(ctx, tx, projectorName, waitIfLocked); err != nil {
			return err
		}
		id := pq.QuoteLiteral(voucherID)
		marks, err := readMarks(ctx, tx, liveSchema, "id = "+id)
		if err != nil {
			return err
		}
		missing := history.Marks{}
		missing.Add(marks)
		err = execAll(ctx, tx, "DELETE FROM voucherd.orders WHERE voucher_id = "+id, "DELETE FROM voucherd.sales WHERE voucher_id = "+id,
			"DELETE FROM voucherd.entries WHERE voucher_id = "+id, "DELETE FROM voucherd.vouchers WHERE id = "+id, "DELETE FROM voucherd.stalled WHERE voucher_id = "+id)
		if err != nil {
			return err
		}
		var stalls []Stall
		err = history.ReadBatches(ctx, log, voucherID, eventstore.Position{}, func(records []eventstore.Record) error {
			for i := range records {
				missing.Strike(&records[i])
			}
			added, err := apply(ctx, tx, liveSchema, records)
			stalls = append(stalls, added...)
			return err
		})
		if err == nil {
			stalls, err = lastingStalls(ctx, tx, liveSchema, stalls)
		}
		if len(stalls) > 0 {
			return stalls[0].Cause
		}
		if err == nil && len(missing) > 0 && !acceptLoss {
			return &LostError{VoucherIDs: []string{voucherID}}
		}
		return err
	})
}
