package projector

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/internal/webhooks"
)

const messageSelectList = `id, place, type, at, lane, event, parked_at IS NOT NULL AS is_parked`

type messageRow struct {
	ID       string           `db:"id"`
	Place    int64            `db:"place"`
	Type     domain.EventType `db:"type"`
	At       timestamp        `db:"at"`
	Lane     string           `db:"lane"`
	Event    []byte           `db:"event"`
	IsParked bool             `db:"is_parked"`
}

func (r *messageRow) message() webhooks.Message {
	return webhooks.Message{ID: r.ID, Place: r.Place, Type: r.Type, At: domain.Time(r.At), Lane: r.Lane, Event: r.Event, IsParked: r.IsParked}
}

// insertMessages runs under the lock of the endpoint's checkpoint, so places become visible in their order.
func insertMessages(ctx context.Context, tx *sqlx.Tx, name string, messages []webhooks.Message) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO voucherd.webhook_queue (endpoint, id, type, at, lane, event)
		SELECT $1, id, type, at, lane, event
		FROM unnest($2::text[], $3::text[], $4::timestamptz[], $5::text[], $6::text[]) WITH ORDINALITY AS m(id, type, at, lane, event, n)
		ORDER BY n ON CONFLICT DO NOTHING`, name,
		arrayOf(messages, func(m webhooks.Message) string { return m.ID }),
		arrayOf(messages, func(m webhooks.Message) string { return string(m.Type) }),
		arrayOf(messages, func(m webhooks.Message) timestamp { return timestamp(m.At) }),
		arrayOf(messages, func(m webhooks.Message) string { return m.Lane }),
		arrayOf(messages, func(m webhooks.Message) string { return string(m.Event) }))
	return err
}

func (w webhookTables) QueueLength(ctx context.Context, name string) (length int, err error) {
	err = w.db.GetContext(ctx, &length, `SELECT count(*) FROM voucherd.webhook_queue WHERE endpoint = $1 AND parked_at IS NULL`, name)
	return length, err
}

func (w webhookTables) Queued(ctx context.Context, name string, after int64) ([]webhooks.Message, error) {
	return selectAll(ctx, w.db, (*messageRow).message, `SELECT `+messageSelectList+` FROM voucherd.webhook_queue
		WHERE endpoint = $1 AND parked_at IS NULL AND place > $2 ORDER BY place`, name, after)
}

func (w webhookTables) Settle(ctx context.Context, name string, outcomes webhooks.Outcomes, retryAfter time.Duration) error {
	_, err := w.db.ExecContext(ctx, `DELETE FROM voucherd.webhook_queue WHERE endpoint = $1 AND id = ANY($2) AND place = ANY($3)`, name,
		arrayOf(outcomes.Done, func(m webhooks.Message) string { return m.ID }),
		arrayOf(outcomes.Done, func(m webhooks.Message) int64 { return m.Place }))
	if err != nil || len(outcomes.Parked) == 0 {
		return err
	}
	_, err = w.db.ExecContext(ctx, `UPDATE voucherd.webhook_queue AS q SET parked_at = now(), retry_at = now() + make_interval(secs => $4), error = p.error
		FROM unnest($2::text[], $3::text[]) AS p(id, error) WHERE q.endpoint = $1 AND q.id = p.id`, name,
		arrayOf(outcomes.Parked, func(p webhooks.Parked) string { return p.ID }),
		arrayOf(outcomes.Parked, func(p webhooks.Parked) string { return p.Error }), retryAfter.Seconds())
	return err
}

func (w webhookTables) TakeRetries(ctx context.Context, name string, limit int, retryAfter, giveUpAfter time.Duration) ([]webhooks.Message, error) {
	return selectAll(ctx, w.db, (*messageRow).message, `UPDATE voucherd.webhook_queue
		SET retry_at = CASE WHEN parked_at > now() - make_interval(secs => $4) THEN now() + make_interval(secs => $3) END
		WHERE endpoint = $1 AND id = ANY(ARRAY(SELECT id FROM voucherd.webhook_queue
			WHERE endpoint = $1 AND parked_at IS NOT NULL AND retry_at <= now() ORDER BY retry_at LIMIT $2))
		RETURNING `+messageSelectList, name, limit, retryAfter.Seconds(), giveUpAfter.Seconds())
}

func (w webhookTables) RetryParked(ctx context.Context, name string, since domain.Time) (count int64, err error) {
	err = w.db.GetContext(ctx, &count, `
		WITH enabled AS (UPDATE voucherd.webhook_endpoints SET state = 'ok' WHERE name = $1 AND state = 'disabled'),
		due AS (UPDATE voucherd.webhook_queue SET retry_at = now()
			WHERE endpoint = $1 AND parked_at IS NOT NULL AND (at IS NULL OR at >= $2) RETURNING 1)
		SELECT count(*) FROM due`, name, since.UTC())
	return count, err
}
