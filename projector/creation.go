package projector

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/pause"
)

// A voucher's created_at is the time of its first event. Rows from before that column have 'epoch'.

func writeCreationTime(ctx context.Context, db sqlx.ExecerContext, schema, voucherID string, at domain.Time) error {
	_, err := db.ExecContext(ctx, "UPDATE "+schema+".vouchers SET created_at = $2 WHERE id = $1 AND created_at = 'epoch'", voucherID, timestamp(at))
	return err
}

// fillCreationTimes gives those rows their time. It tries until it has been through all of them,
// and reports no failure: the projector beside it meets the same ones.
func (s *Store) fillCreationTimes(ctx context.Context, log eventstore.Log) {
	for s.fillCreationTimesOnce(ctx, log) != nil {
		if !pause.For(ctx, time.Second) {
			return
		}
	}
}

func (s *Store) fillCreationTimesOnce(ctx context.Context, log eventstore.Log) error {
	var ids []string
	if err := s.db.SelectContext(ctx, &ids, `SELECT id FROM voucherd.vouchers WHERE created_at = 'epoch'`); err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.fillCreationTime(ctx, log, id); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) fillCreationTime(ctx context.Context, log eventstore.Log, voucherID string) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	first, err := history.Scanner{Log: log}.Event(ctx, voucherID, 1)
	if err != nil || !first.IsEvent() {
		return err
	}
	return writeCreationTime(ctx, s.db, liveSchema, voucherID, first.Event.At)
}
