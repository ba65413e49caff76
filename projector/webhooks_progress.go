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

func (w webhookTables) State(ctx context.Context, name string) (webhooks.State, error) {
	return getOrNone[webhooks.State](ctx, w.Store, `SELECT state FROM voucherd.webhook_endpoints WHERE name = $1`, name)
}

func (w webhookTables) BegunEmptyAt(ctx context.Context) (domain.Time, error) {
	begun, err := getOrNone[timestamp](ctx, w.Store, `SELECT begun_at FROM voucherd.webhook_origin`)
	return domain.Time(begun), err
}

const insertEndpoint = `INSERT INTO voucherd.webhook_endpoints (name, label, state) VALUES ($1, $2, $3) ON CONFLICT (name) `

func (w webhookTables) DeclareLost(ctx context.Context, endpoint webhooks.Endpoint) error {
	_, err := w.db.ExecContext(ctx, insertEndpoint+"DO NOTHING", endpoint.Name, endpoint.Label, webhooks.Lost)
	return err
}

func (w webhookTables) Begin(ctx context.Context, endpoint webhooks.Endpoint, from subscription.Checkpoint, progress webhooks.Progress) error {
	return w.advance(ctx, endpoint.Name, failIfLocked, from, progress.Checkpoint, func(tx *sqlx.Tx) error {
		return replaceMarks(pgconn.LongWork(ctx), tx, endpoint, progress.Marks)
	})
}

func (w webhookTables) Rewind(ctx context.Context, endpoint webhooks.Endpoint, progress webhooks.Progress) error {
	ctx = pgconn.LongWork(ctx)
	return w.transact(ctx, nil, func(tx *sqlx.Tx) error {
		if _, err := lockCheckpoint(ctx, tx, endpoint.Name, waitIfLocked); err != nil {
			return err
		}
		if err := replaceMarks(ctx, tx, endpoint, progress.Marks); err != nil {
			return err
		}
		return storeCheckpoint(ctx, tx, endpoint.Name, progress.Checkpoint)
	})
}

// replaceMarks also adds the endpoint, or enables it.
func replaceMarks(ctx context.Context, tx *sqlx.Tx, endpoint webhooks.Endpoint, marks webhooks.Marks) error {
	if _, err := tx.ExecContext(ctx, insertEndpoint+"DO UPDATE SET state = excluded.state", endpoint.Name, endpoint.Label, webhooks.OK); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM voucherd.webhook_marks WHERE endpoint = $1`, endpoint.Name); err != nil {
		return err
	}
	return writeWebhookMarks(ctx, tx, endpoint.Name, marks)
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

func (w webhookTables) Enqueue(ctx context.Context, name string, batch subscription.Batch, pick func(webhooks.Marks) []webhooks.Message) error {
	voucherIDs := arrayOf(batch.Records, func(record eventstore.Record) string { return record.VoucherID() })
	return w.advance(ctx, name, failIfLocked, batch.From, batch.To, func(tx *sqlx.Tx) error {
		marks, err := readWebhookMarks(ctx, tx, "endpoint = $1 AND voucher_id = ANY($2)", name, voucherIDs)
		if err != nil {
			return err
		}
		if err := insertMessages(ctx, tx, name, pick(marks)); err != nil {
			return err
		}
		return writeWebhookMarks(ctx, tx, name, marks)
	})
}
