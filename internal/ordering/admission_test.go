package ordering_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
	"voucherd/redisscripts"
)

// stuckLog does not answer about made-up ids until it is released.
type stuckLog struct {
	eventstore.Log
	stuck   atomic.Int64
	release chan struct{}
}

func (l *stuckLog) Head(ctx context.Context, id string) (eventstore.Record, error) {
	if id != voucherID {
		l.stuck.Add(1)
		<-l.release
	}
	return l.Log.Head(ctx, id)
}

func TestVoucherInTheGateDoesNotWaitBehindMadeUpIDs(t *testing.T) {
	s := newStores(t, 1)
	log := &stuckLog{Log: s.log, release: make(chan struct{})}
	s.log = log
	i := s.start(redisscripts.Rate{})
	var flood sync.WaitGroup
	defer flood.Wait()
	defer close(log.release)
	for n := range 50 {
		flood.Go(func() { _, _ = i.Execute(fmt.Sprint("made-up-", n), domain.Command{Action: domain.View}) })
	}
	const slotsAtTheLog = 4
	testkit.Eventually(t, "every slot at the log to be taken", func() bool { return log.stuck.Load() >= slotsAtTheLog })

	i.want(place("alice"), domain.Done)
	if n := log.stuck.Load(); n != slotsAtTheLog {
		t.Errorf("%d look-ups reached the log at once, want %d", n, slotsAtTheLog)
	}
}
