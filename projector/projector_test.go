package projector

import (
	"context"
	"iter"
	"slices"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/subscription"
	"voucherd/internal/testkit"
)

// plainLog has the methods of eventstore.Log and no others.
type plainLog struct{ eventstore.Log }

func TestTheProjectorNeedsNoMoreThanALog(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	log, store := newLog(t), newUnmigratedStore(t)
	appendEvents(t, log, records)
	runProjector(t, &Projector{Store: store, Log: plainLog{log}})
	awaitEvent(t, store, &records[399].Event)
}

func TestTheProjectorWaitsForALockedCheckpoint(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	log, store := newLog(t), newStore(t)
	var logged logLines
	runProjector(t, &Projector{Store: store, Log: log, Logger: zerolog.New(&logged)})
	appendEvents(t, log, records[:200])
	awaitEvent(t, store, &records[199].Event)
	before := allRows(t, store)

	rebuild := begin(t, store)
	_, err := lockCheckpoint(t.Context(), rebuild, projectorName, waitIfLocked)
	must(t, err)
	appendEvents(t, log, records[200:])
	testkit.Eventually(t, "the projector to meet the lock", func() bool {
		return logged.count("is locked")+logged.count("stands by") > 0
	})
	wantRows(t, "under the lock", allRows(t, store), before)
	must(t, rebuild.Commit())

	awaitEvent(t, store, &records[399].Event)
	if logged.count(`"level":"error"`) > 0 {
		t.Errorf("waiting is no failure, yet it logged\n%s", &logged)
	}
}

func TestTheProjectorFindsItsPlaceInAnotherLog(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	old, imported, store := newLog(t), newRedisLog(t), newStore(t)
	appendEvents(t, old, records[:200])
	stop := runProjector(t, &Projector{Store: store, Log: old})
	awaitEvent(t, store, &records[199].Event)
	stop()

	appendEvents(t, imported, records)
	var projected int
	stop = runProjector(t, &Projector{Store: store, Log: imported, OnBatch: func(records, _ int) { projected += records }})
	awaitEvent(t, store, &records[399].Event)
	testkit.Eventually(t, "the last batch to be acknowledged", func() bool {
		backlog, err := imported.Backlog(t.Context())
		return err == nil && backlog == 0
	})
	stop()
	if projected != 200 {
		t.Errorf("it went through %d records, and 200 were new", projected)
	}
	wantRowsOfAReplay(t, store, imported)
}

// interruptedLog calls beforeRead ahead of each read.
type interruptedLog struct {
	eventstore.Log
	beforeRead func()
}

func (l interruptedLog) Read(ctx context.Context, voucherID string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	l.beforeRead()
	return l.Log.Read(ctx, voucherID, from)
}

func TestAVoucherThatIsRepairedDuringTheSearchDoesNotStall(t *testing.T) {
	t.Parallel()
	records, _ := randomSales(t, 400)
	records = withoutList(records)
	restored, store := newLog(t), newStore(t)
	applyBatch(t, store, records)
	appendEvents(t, restored, records[:200])

	repair := sync.OnceFunc(func() { must(t, store.AcceptLog(t.Context(), restored, "a")) })
	search := subscription.Search{Log: interruptedLog{restored, repair}, LogIdentity: "restored", From: subscription.NoCheckpoint}
	_, stalls, err := store.relocate(t.Context(), search)
	must(t, err)
	stalled, err := store.StalledIDs(t.Context())
	must(t, err)
	slices.Sort(stalled)
	if !slices.Equal(stalled, []string{"b", "c"}) || len(stalls) != 2 {
		t.Errorf("stalled %v and reported %v; only b and c have rows that the log lacks", stalled, stalls)
	}
}
