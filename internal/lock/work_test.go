package lock_test

import (
	"context"
	"errors"
	"testing"

	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestDoAndTryReturnWorksErrorAndRelease(t *testing.T) {
	locker := newLocker(t, endless, testkit.Redis(t).URL())
	failure := errors.New("work failed")
	fail := func(context.Context) error { return failure }
	for range 2 {
		wantError(t, locker.Do(patient(t), name, fail), failure)
		if ran, err := locker.Try(t.Context(), name, fail); !ran || !errors.Is(err, failure) {
			t.Fatalf("ran %t with %v", ran, err)
		}
	}
}

func TestTrySkipsAHeldLockUnlessItReenters(t *testing.T) {
	locker := newLocker(t, endless, testkit.Redis(t).URL())
	rig.Check(t, locker.Do(t.Context(), name, func(inside context.Context) error {
		if ran, err := locker.Try(t.Context(), name, succeed); ran || err != nil {
			t.Errorf("from outside: ran %t with %v", ran, err)
		}
		if ran, err := locker.Try(inside, name, succeed); !ran || err != nil {
			t.Errorf("from inside: ran %t with %v", ran, err)
		}
		return inside.Err()
	}))
}

func TestALossFoundAtReleaseDoesNotFailTheWork(t *testing.T) {
	url := testkit.Redis(t).URL()
	rig.Check(t, newLocker(t, endless, url).Do(t.Context(), name, func(ctx context.Context) error {
		return connect(t, url).FlushAll(ctx).Err()
	}))
}

func TestWorksContextEndsWithTheLock(t *testing.T) {
	t.Parallel()
	url := testkit.Redis(t).URL()
	err := newLocker(t, usual, url).Do(patient(t), name, func(ctx context.Context) error {
		rig.Check(t, connect(t, url).FlushAll(ctx).Err())
		<-ctx.Done()
		return context.Cause(ctx)
	})
	wantError(t, err, lock.ErrLost)
}

func TestWorksContextEndsWithTheCallersAndTheLockIsFreed(t *testing.T) {
	url := testkit.Redis(t).URL()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := newLocker(t, endless, url).Do(ctx, name, func(ctx context.Context) error {
		cancel()
		return ctx.Err()
	})
	wantError(t, err, context.Canceled)
	awaitKey(t, connect(t, url), false)
}

func TestAPanicInWorkFreesTheLock(t *testing.T) {
	url := testkit.Redis(t).URL()
	defer func() {
		if recover() == nil {
			t.Error("the panic was swallowed")
		}
		awaitKey(t, connect(t, url), false)
	}()
	rig.Check(t, newLocker(t, endless, url).Do(t.Context(), name, func(context.Context) error { panic("work") }))
}
