package lock_test

import (
	"testing"
	"time"

	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestTheWatchdogKeepsALockPastItsLease(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		t.Parallel()
		server := connect(t, url)
		held := acquire(t, newLocker(t, usual, url))
		lease := server.PTTL(t.Context(), key).Val()
		rig.Check(t, server.Set(t.Context(), "unrenewed", "", lease+lease/2).Err())
		testkit.Eventually(t, "a lease and a half to pass", func() bool {
			return server.Exists(t.Context(), "unrenewed").Val() == 0
		})

		rig.Check(t, held.Context().Err())
		wantHeld(t, newLocker(t, usual, url))
		rig.Check(t, held.Release(t.Context()))
	})
}

func TestAFlushLosesTheLockForEveryEntry(t *testing.T) {
	onEveryKindOfServer(t, func(t *testing.T, url string) {
		t.Parallel()
		locker := newLocker(t, usual, url)
		outer := acquire(t, locker)
		inner, err := locker.Acquire(outer.Context(), name)
		rig.Check(t, err)

		rig.Check(t, connect(t, url).FlushAll(t.Context()).Err())

		wantLost(t, inner)
		testkit.Eventually(t, "the outer context to end", func() bool { return outer.Context().Err() != nil })
		_, err = locker.Acquire(outer.Context(), name)
		wantError(t, err, lock.ErrLost)
		wantLost(t, outer)
	})
}

func TestTheWatchdogLeavesASuccessorsLeaseAlone(t *testing.T) {
	t.Parallel()
	url := testkit.Redis(t).URL()
	server := connect(t, url)
	held := acquire(t, newLocker(t, usual, url))
	rig.Check(t, server.Set(t.Context(), key, "successor", time.Hour).Err())
	wantLost(t, held)
	if left := server.PTTL(t.Context(), key).Val(); left < time.Minute {
		t.Fatalf("the successor's hour was cut to %s", left)
	}
}

func TestAFrozenServerLosesTheLock(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	locker := newLocker(t, usual, server.URL())
	held := acquire(t, locker)

	rig.Check(t, server.Freeze())
	wantLost(t, held)
	wantError(t, locker.Do(patient(t), name, succeed), lock.ErrUnreachable)

	rig.Check(t, server.Thaw())
	rig.Check(t, locker.Do(patient(t), name, succeed))
}
