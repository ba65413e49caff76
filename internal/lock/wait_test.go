package lock_test

import (
	"context"
	"testing"
	"time"

	"voucherd/internal/lock"
	"voucherd/internal/testkit"
)

func TestAMessageWakesAWaiter(t *testing.T) {
	url := testkit.Redis(t).URL()
	server := connect(t, url)
	held := acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url).NeverRecheck())
	testkit.Eventually(t, "the look that follows subscribing", func() bool { return calls(t, server, "pttl") == 3 })

	must(t, held.Release(t.Context()))
	must(t, <-waiter)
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

		must(t, held.Release(t.Context()))
		for _, waiter := range waiters {
			must(t, <-waiter)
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

	must(t, server.ClientKillByFilter(t.Context(), "TYPE", "pubsub").Err())
	must(t, held.Release(t.Context()))
	must(t, <-waiter)
}

func TestAWaiterWakesWhenADeadHoldersLeaseEnds(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		dying := newLocker(t, usual, url)
		acquire(t, dying)
		waiter := startWaiter(t, newLocker(t, endless, url).NeverRecheck())
		must(t, dying.Close())
		must(t, <-waiter)
	})
}

func TestAWaiterNoticesAFlush(t *testing.T) {
	url := testkit.Redis(t).URL()
	server := connect(t, url)
	acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url))
	testkit.Eventually(t, "the look that follows subscribing", func() bool { return calls(t, server, "pttl") >= 3 })

	must(t, server.FlushAll(t.Context()).Err())
	must(t, <-waiter)
}

func TestAUserWithoutChannelsStillLocks(t *testing.T) {
	url := testkit.Redis(t, "user default on nopass ~* resetchannels +@all").URL()
	held := acquire(t, newLocker(t, endless, url))
	waiter := startWaiter(t, newLocker(t, endless, url))
	must(t, held.Release(t.Context()))
	must(t, <-waiter)
}

func TestWaitingEndsAtTheDeadline(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		held := acquire(t, newLocker(t, endless, url))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := newLocker(t, endless, url).Acquire(ctx, name)
		wantError(t, err, context.DeadlineExceeded)
		must(t, held.Release(t.Context()))
	})
}

func TestWaitingEndsWhenTheServerDies(t *testing.T) {
	server := testkit.Redis(t)
	acquire(t, newLocker(t, endless, server.URL()))
	waiter := startWaiter(t, newLocker(t, endless, server.URL()))
	must(t, server.Kill())
	wantError(t, <-waiter, lock.ErrUnreachable)
}
