package projector

import (
	"context"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/subscription"
	"voucherd/internal/webhooks"
	"voucherd/projector/internal/pgconn"
)

// Webhooks returns the tables of the endpoints, for voucherd's own commands.
func (s *Store) Webhooks() webhooks.Store { return webhookTables{subscriptions{s}} }

type webhookTables struct{ subscriptions }

// The columns have the names of the fields, in lower case.
const selectStanding = `SELECT state, owed_from AS owedfrom, rewinds FROM voucherd.webhook_endpoints WHERE name = $1`

func (w webhookTables) Standing(ctx context.Context, name string) (webhooks.Standing, error) {
	return getOrNone[webhooks.Standing](ctx, w.Store, selectStanding, name)
}

func (w webhookTables) BegunEmptyAt(ctx context.Context) (domain.Time, error) {
	begun, err := getOrNone[timestamp](ctx, w.Store, `SELECT begun_at FROM voucherd.webhook_origin`)
	return domain.Time(begun), err
}

func (w webhookTables) DeclareLost(ctx context.Context, endpoint webhooks.Endpoint, from subscription.Checkpoint) error {
	return w.advance(ctx, endpoint.Name, failIfLocked, from, subscription.NoCheckpoint, func(tx *sqlx.Tx) error {
		return replaceProgress(ctx, tx, endpoint, webhooks.Lost, webhooks.Progress{})
	})
}

func (w webhookTables) Begin(ctx context.Context, endpoint webhooks.Endpoint, from subscription.Checkpoint, progress webhooks.Progress) error {
	return w.advance(ctx, endpoint.Name, failIfLocked, from, progress.Checkpoint, func(tx *sqlx.Tx) error {
		return replaceProgress(pgconn.LongWork(ctx), tx, endpoint, webhooks.OK, progress)
	})
}

func (w webhookTables) Rewind(ctx context.Context, endpoint webhooks.Endpoint, progress webhooks.Progress, since domain.Time) error {
	ctx = pgconn.LongWork(ctx)
	return w.transact(ctx, nil, func(tx *sqlx.Tx) error {
		if _, err := lockCheckpoint(ctx, tx, endpoint.Name, waitIfLocked); err != nil {
			return err
		}
		if err := replaceProgress(ctx, tx, endpoint, webhooks.OK, progress); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM voucherd.webhook_queue WHERE endpoint = $1 AND parked_at IS NULL AND at >= $2`, endpoint.Name, since.UTC())
		if err != nil {
			return err
		}
		return storeCheckpoint(ctx, tx, endpoint.Name, progress.Checkpoint)
	})
}

// replaceProgress adds the endpoint if it is not known. It leaves the checkpoint to its caller.
func replaceProgress(ctx context.Context, tx *sqlx.Tx, endpoint webhooks.Endpoint, state webhooks.State, progress webhooks.Progress) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO voucherd.webhook_endpoints AS e (name, label, state, owed_from) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET state = excluded.state, owed_from = excluded.owed_from, rewinds = e.rewinds + 1`,
		endpoint.Name, endpoint.Label, state, progress.OwedFrom.UTC())
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM voucherd.webhook_marks WHERE endpoint = $1`, endpoint.Name); err != nil {
		return err
	}
	return writeWebhookMarks(ctx, tx, endpoint.Name, progress.Marks)
}

func writeWebhookMarks(ctx context.Context, tx *sqlx.Tx, name string, marks webhooks.Marks) error {
	ids := slices.Collect(maps.Keys(marks))
	_, err := tx.ExecContext(ctx, `INSERT INTO voucherd.webhook_marks (endpoint, voucher_id, version, at)
		SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::timestamptz[])
		ON CONFLICT (endpoint, voucher_id) DO UPDATE SET version = excluded.version, at = excluded.at`,
		name, pq.StringArray(ids),
		arrayOf(ids, func(id string) int64 { return marks[id].Version }),
		arrayOf(ids, func(id string) timestamp { return timestamp(marks[id].At) }))
	return err
}

func readWebhookMarks(ctx context.Context, db sqlx.QueryerContext, condition string, args ...any) (webhooks.Marks, error) {
	var rows []struct {
		VoucherID string    `db:"voucher_id"`
		Version   int64     `db:"version"`
		At        timestamp `db:"at"`
	}
	err := sqlx.SelectContext(ctx, db, &rows, `SELECT voucher_id, version, at FROM voucherd.webhook_marks WHERE `+condition, args...)
	marks := make(webhooks.Marks, len(rows))
	for _, row := range rows {
		marks[row.VoucherID] = webhooks.Mark{Version: row.Version, At: domain.Time(row.At)}
	}
	return marks, err
}

func (w webhookTables) Marks(ctx context.Context, name string) (webhooks.Marks, error) {
	return readWebhookMarks(ctx, w.db, "endpoint = $1", name)
}

func (w webhookTables) MoveCheckpoint(ctx context.Context, name string, from, to subscription.Checkpoint) error {
	return w.advance(ctx, name, failIfLocked, from, to, func(*sqlx.Tx) error { return nil })
}

func (w webhookTables) Enqueue(ctx context.Context, name string, batch subscription.Batch, pick func(webhooks.Marks) ([]webhooks.Message, error)) error {
	voucherIDs := arrayOf(batch.Records, func(record eventstore.Record) string { return record.VoucherID() })
	return w.advance(ctx, name, failIfLocked, batch.From, batch.To, func(tx *sqlx.Tx) error {
		marks, err := readWebhookMarks(ctx, tx, "endpoint = $1 AND voucher_id = ANY($2)", name, voucherIDs)
		if err != nil {
			return err
		}
		messages, err := pick(marks)
		if err != nil {
			return err
		}
		if err := insertMessages(ctx, tx, name, messages); err != nil {
			return err
		}
		return writeWebhookMarks(ctx, tx, name, marks)
	})
}
