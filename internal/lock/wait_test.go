package lock_test

import (
	"context"
	"testing"
	"time"

	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestAMessageWakesAWaiter(t *testing.T) {
	url := testkit.Redis(t).URL()
	server := connect(t, url)
	held := acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url).NeverRecheck())
	testkit.Eventually(t, "the look that follows subscribing", func() bool { return calls(t, server, "pttl") == 3 })

	rig.Check(t, held.Release(t.Context()))
	rig.Check(t, <-waiter)
}

func TestWaitersShareOneSubscriptionAndAllGetTheirTurn(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		server, locker := connect(t, url), newLocker(t, endless, url).NeverRecheck()
		held := acquire(t, newLocker(t, endless, url))
		var waiters []<-chan error
		for range 50 {
			waiters = append(waiters, startWaiter(t, locker))
		}
		awaitSubscribers(t, server, 1)

		rig.Check(t, held.Release(t.Context()))
		for _, waiter := range waiters {
			rig.Check(t, <-waiter)
		}
		awaitSubscribers(t, server, 0)
	})
}

func TestAReleaseIsNotMissedWhileTheSubscriptionIsDown(t *testing.T) {
	url := testkit.Redis(t).URL()
	server := connect(t, url)
	held := acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url).NeverRecheck())
	awaitSubscribers(t, server, 1)

	rig.Check(t, server.ClientKillByFilter(t.Context(), "TYPE", "pubsub").Err())
	rig.Check(t, held.Release(t.Context()))
	rig.Check(t, <-waiter)
}

func TestAWaiterWakesWhenADeadHoldersLeaseEnds(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		dying := newLocker(t, usual, url)
		acquire(t, dying)
		waiter := startWaiter(t, newLocker(t, endless, url).NeverRecheck())
		rig.Check(t, dying.Close())
		rig.Check(t, <-waiter)
	})
}

func TestAWaiterNoticesAFlush(t *testing.T) {
	url := testkit.Redis(t).URL()
	server := connect(t, url)
	acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url))
	testkit.Eventually(t, "the look that follows subscribing", func() bool { return calls(t, server, "pttl") >= 3 })

	rig.Check(t, server.FlushAll(t.Context()).Err())
	rig.Check(t, <-waiter)
}

func TestAUserWithoutChannelsStillLocks(t *testing.T) {
	url := testkit.Redis(t, "user default on nopass ~* resetchannels +@all").URL()
	held := acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url))
	rig.Check(t, held.Release(t.Context()))
	rig.Check(t, <-waiter)
}

func TestWaitingEndsAtTheDeadline(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		held := acquire(t, newLocker(t, endless, url))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := newLocker(t, endless, url).Acquire(ctx, name)
		wantError(t, err, context.DeadlineExceeded)
		rig.Check(t, held.Release(t.Context()))
	})
}

func TestWaitingEndsWhenTheServerDies(t *testing.T) {
	server := testkit.Redis(t)
	acquire(t, newLocker(t, endless, server.URL()))
	waiter := startWaiter(t, newLocker(t, endless, server.URL()))
	rig.Check(t, server.Kill())
	wantError(t, <-waiter, lock.ErrUnreachable)
}
