package projector

import (
	"context"

	"voucherd/domain"
	"voucherd/internal/webhooks"
)

func (w webhookTables) ReportFailures(ctx context.Context, name string, failures int, lastError string) (webhooks.Standing, error) {
	return getOrNone[webhooks.Standing](ctx, w.Store, `
		WITH reported AS (UPDATE voucherd.webhook_endpoints SET failures = $2, last_error = $3
			WHERE name = $1 AND (failures, last_error) <> ($2, $3))
		`+selectStanding, name, failures, lastError)
}

func (w webhookTables) Disable(ctx context.Context, name string) error {
	_, err := w.db.ExecContext(ctx, `UPDATE voucherd.webhook_endpoints SET state = 'disabled' WHERE name = $1 AND state = 'ok'`, name)
	return err
}

type statusRow struct {
	Name      string         `db:"name"`
	Label     string         `db:"label"`
	State     webhooks.State `db:"state"`
	Waiting   int64          `db:"waiting"`
	Oldest    timestamp      `db:"oldest"`
	Parked    int64          `db:"parked"`
	Failures  int64          `db:"failures"`
	LastError string         `db:"last_error"`
}

func (r *statusRow) status() webhooks.Status {
	return webhooks.Status{
		Name: r.Name, Label: r.Label, State: r.State, Lag: r.Waiting, OldestWaiting: domain.Time(r.Oldest),
		Parked: r.Parked, Failures: r.Failures, LastError: r.LastError,
	}
}

// Statuses gives a standby two seconds to take over before it calls an endpoint unattended.
func (w webhookTables) Statuses(ctx context.Context) ([]webhooks.Status, error) {
	statuses, err := selectAll(ctx, w.db, (*statusRow).status, `
		SELECT e.name, label, failures, last_error, waiting, oldest,
			(SELECT count(*) FROM voucherd.webhook_queue WHERE endpoint = e.name AND parked_at IS NOT NULL) AS parked,
			CASE WHEN state <> 'ok' THEN state
				WHEN NOT EXISTS (SELECT FROM voucherd.subscriptions WHERE name = e.name || $1 AND lease_until > now() - interval '2 s') THEN 'unattended'
				WHEN failures > 0 THEN 'failing' ELSE 'ok' END AS state
		FROM voucherd.webhook_endpoints AS e,
			LATERAL (SELECT count(*) AS waiting, min(at) AS oldest FROM voucherd.webhook_queue WHERE endpoint = e.name AND parked_at IS NULL) AS q
		ORDER BY label`, webhooks.SenderName(""))
	if isUnmigrated(err) {
		return nil, nil
	}
	return statuses, err
}

type parkedRow struct {
	ID    string    `db:"id"`
	Type  string    `db:"type"`
	At    timestamp `db:"at"`
	Error string    `db:"error"`
}

func (r *parkedRow) parked() webhooks.Parked {
	return webhooks.Parked{ID: r.ID, Type: r.Type, At: domain.Time(r.At), Error: r.Error}
}

func (w webhookTables) Parked(ctx context.Context, name string, limit int) ([]webhooks.Parked, error) {
	return selectAll(ctx, w.db, (*parkedRow).parked, `SELECT id, type, at, error FROM voucherd.webhook_queue
		WHERE endpoint = $1 AND parked_at IS NOT NULL ORDER BY place LIMIT $2`, name, limit)
}
