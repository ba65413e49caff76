package webhooks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/subscription"
)

const (
	// For recentRebuild after a database was rebuilt, an endpoint that it lacks counts as lost and not as new.
	recentRebuild = 24 * time.Hour
	// ClockMargin is how far the gate's clock, which stamps the events, can be from an instance's.
	ClockMargin = time.Minute
)

var errLost = errors.New("Postgres does not know how far this endpoint has come, so nothing is sent to it: " + //nolint:staticcheck // Postgres is a name.
	"run `voucherd webhooks resend --since TIME --webhook-url URL`, with a time up to which it surely has every event")

// relocate finds a new checkpoint when the log does not hold the endpoint's own.
func (w *worker) relocate(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
	standing, err := w.Store.Standing(ctx, w.Name)
	if err != nil {
		return search.From, err
	}
	var place subscription.Checkpoint
	switch standing.State { //nolint:exhaustive // The default serves the others.
	case Lost:
		return search.From, errLost
	case "":
		place, err = w.begin(ctx, search)
	default:
		place, err = w.placeByMarks(ctx, search)
	}
	if err != nil {
		return search.From, err
	}
	return place, markKnownToPostgres(ctx, w.Log, w.Name)
}

// begin places an endpoint that Postgres does not know.
func (w *worker) begin(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
	first, err := announce(ctx, w.Log, w.Name)
	if err != nil {
		return search.From, err
	}
	isLost, err := w.mayBeForgotten(ctx, first, search.LogIdentity)
	if err != nil {
		return search.From, err
	}
	if isLost {
		return search.From, w.declareLost(ctx, search.From)
	}
	progress, err := surveyLog(ctx, search, func(position eventstore.Position, _ *domain.Event) bool { return !first.Start.Before(position) })
	if err == nil {
		progress.OwedFrom = first.At.Add(-ClockMargin)
		err = w.Store.Begin(ctx, w.Endpoint, search.From, progress)
	}
	if err == nil {
		w.logger.Info().Stringer("after_position", first.Start).Msg("a new endpoint gets the events from when it was first configured; `voucherd webhooks resend --since` sends earlier ones")
	}
	return progress.Checkpoint, err
}

// declareLost gives the endpoint the state Lost. It returns errLost, or the store's error.
func (w *worker) declareLost(ctx context.Context, from subscription.Checkpoint) error {
	return cmp.Or(w.Store.DeclareLost(ctx, w.Endpoint, from), errLost)
}

// mayBeForgotten says whether an endpoint that Postgres lacks may have had events before. Usually the
// note tells. If the log and Postgres were lost together, the note is gone too, and the sign is a new
// database beside events that are older than it.
func (w *worker) mayBeForgotten(ctx context.Context, first note, logIdentity string) (bool, error) {
	if first.InPostgres || first.Log != logIdentity {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	begun, err := w.Store.BegunEmptyAt(ctx)
	if err != nil || time.Since(begun.UTC()) > recentRebuild {
		return false, err
	}
	for oldest, err := range history.Events(ctx, w.Log) {
		return err == nil && !first.Start.Before(oldest.Position) && oldest.Event.At < begun, err
	}
	return false, nil
}

// placeByMarks places an endpoint before the first event that its marks do not cover.
func (w *worker) placeByMarks(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
	marks, err := w.Store.Marks(ctx, w.Name)
	if err != nil {
		return search.From, err
	}
	var last eventstore.Record
	for record, err := range search.Log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return search.From, err
		}
		if event, isEvent := history.Header(&record); isEvent && !marks.covers(&event) {
			break
		}
		last = record
	}
	place := subscription.CheckpointAt(search.LogIdentity, &last)
	return place, w.Store.MoveCheckpoint(ctx, w.Name, search.From, place)
}

// surveyLog reads the whole log, and returns the progress of an endpoint that has had the events for
// which isPast is true. Once one of a voucher's events is due, all its later ones are due too.
func surveyLog(ctx context.Context, search subscription.Search, isPast func(eventstore.Position, *domain.Event) bool) (Progress, error) {
	marks, hasDue := Marks{}, map[string]bool{}
	var last eventstore.Record
	for record, err := range search.Log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return Progress{}, err
		}
		switch event, isEvent := history.Header(&record); {
		case !isEvent, hasDue[event.VoucherID], marks.covers(&event):
		case isPast(record.Position, &event):
			marks.raise(&event)
		default:
			hasDue[event.VoucherID] = true
		}
		if len(hasDue) == 0 {
			last = record
		}
	}
	return Progress{Checkpoint: subscription.CheckpointAt(search.LogIdentity, &last), Marks: marks}, nil
}
