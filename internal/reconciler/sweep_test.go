package reconciler

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
)

// unreadableLog fails every read of its events.
type unreadableLog struct{ eventstore.Log }

func (unreadableLog) Read(context.Context, string, eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		yield(eventstore.Record{}, errors.New("the disk is damaged"))
	}
}

func TestASweepSaysWhyItHasStopped(t *testing.T) {
	r := newReconciler(t, afterWork(func(string) {}))
	var logged strings.Builder
	r.Logger = zerolog.New(&logged)
	sweep := func() map[string]*Report {
		return r.Sweep(t.Context(), []string{"sale"}, func(string, int64, int64) {})
	}
	if agreeing := sweep(); agreeing["sale"] == nil || logged.Len() > 0 {
		t.Fatalf("with a sound log it cleared %v, and logged %q", agreeing, logged.String())
	}
	r.Log = unreadableLog{r.Log}
	if agreeing := sweep(); len(agreeing) > 0 || !strings.Contains(logged.String(), "the disk is damaged") {
		t.Fatalf("with an unreadable log it cleared %v, and logged %q", agreeing, logged.String())
	}
}
