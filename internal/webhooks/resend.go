package webhooks

import (
	"context"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/subscription"
)

// Resend makes every event from a time on due for an endpoint. Earlier events that are known to be due
// stay due. It works whether or not an instance is running.
func Resend(ctx context.Context, store Store, log Log, endpoint Endpoint, since domain.Time) error {
	standing, err := store.Standing(ctx, endpoint.Name)
	if err != nil {
		return err
	}
	marks, err := store.Marks(ctx, endpoint.Name)
	if err != nil {
		return err
	}
	status, err := history.Status(ctx, log)
	if err != nil {
		return err
	}
	progress, err := surveyLog(ctx, subscription.Search{Log: log, LogIdentity: status.Identity}, func(_ eventstore.Position, event *domain.Event) bool {
		return event.At < since && (standing.State == Lost || marks.covers(event))
	})
	if err != nil {
		return err
	}
	progress.OwedFrom = since.UTC().Add(-ClockMargin)
	if standing.State != Lost && standing.OwedFrom.Before(progress.OwedFrom) {
		progress.OwedFrom = standing.OwedFrom
	}
	if err := store.Rewind(ctx, endpoint, progress, since); err != nil {
		return err
	}
	if _, err := store.RetryParked(ctx, endpoint.Name, since); err != nil {
		return err
	}
	return markKnownToPostgres(ctx, log, endpoint.Name)
}
