package lock_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestContendersExcludeEachOther(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) { wantExclusion(t, endless, url) })
}

func TestALapsedHolderCannotReleaseItsSuccessor(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		a := acquire(t, newLocker(t, endless, url))
		rig.Check(t, connect(t, url).PExpire(t.Context(), key, time.Millisecond).Err())
		b := acquire(t, newLocker(t, endless, url))

		wantError(t, a.Release(t.Context()), lock.ErrLost)

		wantHeld(t, newLocker(t, endless, url))
		rig.Check(t, b.Context().Err())
		rig.Check(t, b.Release(t.Context()))
	})
}

func TestReentryHoldsUntilTheLastRelease(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		locker := newLocker(t, endless, url)
		outer := acquire(t, locker)
		middle, err := locker.Acquire(outer.Context(), name)
		rig.Check(t, err)
		inner, err := locker.TryAcquire(middle.Context(), name)
		rig.Check(t, err)

		rig.Check(t, middle.Release(t.Context()))
		rig.Check(t, middle.Release(t.Context()))
		wantError(t, middle.Context().Err(), context.Canceled)
		rig.Check(t, outer.Release(t.Context()))
		rig.Check(t, inner.Context().Err())
		wantHeld(t, locker)

		rig.Check(t, inner.Release(t.Context()))
		awaitKey(t, connect(t, url), false)
	})
}

func TestReentryNeedsTheSameNameAndALockStillHeld(t *testing.T) {
	locker := newLocker(t, endless, testkit.Redis(t).URL())
	first := acquire(t, locker)
	other, err := locker.Acquire(t.Context(), "other")
	rig.Check(t, err)
	_, err = locker.TryAcquire(other.Context(), name)
	wantError(t, err, lock.ErrHeld)

	rig.Check(t, first.Release(t.Context()))
	acquire(t, locker)
	_, err = locker.TryAcquire(context.WithoutCancel(first.Context()), name)
	wantError(t, err, lock.ErrHeld)
}

func TestALockOutlivesTheContextThatWaitedForIt(t *testing.T) {
	url := testkit.Redis(t).URL()
	locker := newLocker(t, endless, url)
	ctx, cancel := context.WithCancel(t.Context())
	held, err := locker.Acquire(ctx, name)
	cancel()
	rig.Check(t, err)
	rig.Check(t, held.Context().Err())
	wantHeld(t, locker)

	_ = held.Release(ctx) // It need not wait for the answer, but must send.
	awaitKey(t, connect(t, url), false)
}

func TestAnUncontendedLockCostsTwoScriptCalls(t *testing.T) {
	url := testkit.Redis(t).URL()
	locker, server := newLocker(t, endless, url), connect(t, url)
	rig.Check(t, locker.Do(t.Context(), name, succeed))
	rig.Check(t, server.ConfigResetStat(t.Context()).Err())

	rig.Check(t, locker.Do(t.Context(), name, succeed))
	rig.Check(t, locker.Close())

	for command, want := range map[string]int{"evalsha": 2, "eval": 0, "subscribe": 0} {
		if got := calls(t, server, command); got != want {
			t.Errorf("%d calls of %s, want %d", got, command, want)
		}
	}
}

func TestCloseEndsHoldersWaitersAndGoroutines(t *testing.T) {
	url := testkit.Redis(t).URL()
	locker, server := newLocker(t, endless, url), connect(t, url)
	before := goroutinesSoFar()
	held := acquire(t, locker)
	waiter := startWaiter(t, locker)
	awaitSubscribers(t, server, 1)

	rig.Check(t, locker.Close())

	wantError(t, <-waiter, lock.ErrClosed)
	wantLost(t, held)
	wantError(t, locker.Do(t.Context(), "other", succeed), lock.ErrClosed)
	goleak.VerifyNone(t, before...)
}

func TestAnIdleLockerRunsNoGoroutine(t *testing.T) {
	locker := newLocker(t, endless, testkit.Redis(t).URL())
	before := goroutinesSoFar()
	held := acquire(t, locker)
	waiter := startWaiter(t, locker)
	rig.Check(t, held.Release(t.Context()))
	rig.Check(t, <-waiter)
	goleak.VerifyNone(t, before...)
}

func TestACluster(t *testing.T) {
	url := startCluster(t)
	wantExclusion(t, endless, url)

	// These keys lie on different masters, and the one subscription has to hear of them all.
	holder, waiting := newLocker(t, endless, url), newLocker(t, endless, url).NeverRecheck()
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "{odd}", "}{"} {
		held, err := holder.Acquire(t.Context(), name)
		rig.Check(t, err)
		ctx, result := patient(t), make(chan error, 1)
		go func() { result <- waiting.Do(ctx, name, succeed) }()
		testkit.Eventually(t, "the waiter to be refused", func() bool { return waiting.Waiting() == 1 })
		rig.Check(t, held.Release(t.Context()))
		rig.Check(t, <-result)
	}
}
