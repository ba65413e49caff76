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
	// rebuiltLately is how long after its rebuilding a database is taken to have forgotten the endpoints that it meets.
	rebuiltLately = 24 * time.Hour
	// ClockMargin is how far the gate's clock, which stamps the events, can be from an instance's.
	ClockMargin = time.Minute
)

var errLost = errors.New("Postgres does not know how far this endpoint has come, so nothing is sent to it: " + //nolint:staticcheck // Postgres is a name.
	"run `voucherd webhooks resend --since TIME --webhook-url URL`, with a time up to which it surely has every event")

// findPlace is called when the log does not hold an endpoint's checkpoint.
func (w *worker) findPlace(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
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
		place, err = w.followMarks(ctx, search)
	}
	if err != nil {
		return search.From, err
	}
	return place, noteInPostgres(ctx, w.Log, w.Name)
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
	progress, err := survey(ctx, search, func(position eventstore.Position, _ *domain.Event) bool { return !first.Start.Before(position) })
	if err == nil {
		progress.OwedFrom = first.At.Add(-ClockMargin)
		err = w.Store.Begin(ctx, w.Endpoint, search.From, progress)
	}
	if err == nil {
		w.logger.Info().Stringer("after_position", first.Start).Msg("a new endpoint gets the events from when it was first configured; `voucherd webhooks resend --since` sends earlier ones")
	}
	return progress.Checkpoint, err
}

// declareLost always returns an error.
func (w *worker) declareLost(ctx context.Context, from subscription.Checkpoint) error {
	return cmp.Or(w.Store.DeclareLost(ctx, w.Endpoint, from), errLost)
}

// mayBeForgotten also knows the loss of the log and Postgres together, which takes the note with it. It
// leaves a new database beside older events.
func (w *worker) mayBeForgotten(ctx context.Context, first note, logIdentity string) (bool, error) {
	if first.InPostgres || first.Log != logIdentity {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	begun, err := w.Store.BegunEmptyAt(ctx)
	if err != nil || time.Since(begun.UTC()) > rebuiltLately {
		return false, err
	}
	for oldest, err := range history.Events(ctx, w.Log) {
		return err == nil && !first.Start.Before(oldest.Position) && oldest.Event.At < begun, err
	}
	return false, nil
}

// followMarks places an endpoint before the first event that its marks do not cover.
func (w *worker) followMarks(ctx context.Context, search subscription.Search) (subscription.Checkpoint, error) {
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

// survey reads the whole log, and returns the progress of an endpoint that has had just the events
// which isPast names. Of each voucher it leaves out no event behind the first that is due.
func survey(ctx context.Context, search subscription.Search, isPast func(eventstore.Position, *domain.Event) bool) (Progress, error) {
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
