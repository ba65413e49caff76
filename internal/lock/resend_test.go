package lock_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// behindProxy has run acquire and release once, so that the next EVALSHA of either takes effect.
func behindProxy(t *testing.T, options lock.Options) (*lock.Locker, *testkit.Proxy, redis.UniversalClient) {
	t.Helper()
	server := testkit.Redis(t)
	proxy := testkit.NewProxy(t, server.Addr())
	locker, direct := newLocker(t, options, "redis://"+proxy.Addr()), connect(t, server.URL())
	rig.Check(t, locker.Do(t.Context(), name, succeed))
	rig.Check(t, direct.ConfigResetStat(t.Context()).Err())
	return locker, proxy, direct
}

func isScriptCall(request []byte) bool { return bytes.Contains(request, []byte("evalsha")) }

func TestAnAcquireWhoseReplyIsLostCountsOnce(t *testing.T) {
	locker, proxy, server := behindProxy(t, endless)
	proxy.LoseNextReply(isScriptCall)
	held, err := locker.TryAcquire(t.Context(), name)
	rig.Check(t, err)
	if got := calls(t, server, "evalsha"); got != 2 {
		t.Fatalf("the acquire was sent %d times, want 2", got)
	}
	rig.Check(t, held.Release(t.Context()))
	awaitKey(t, server, false)
}

func TestAReleaseSentAgainLeavesTheNextHolderAlone(t *testing.T) {
	locker, proxy, server := behindProxy(t, endless)
	held := acquire(t, locker)
	var sends atomic.Int32
	proxy.OnRequest(func(request []byte) {
		if isScriptCall(request) && sends.Add(1) == 2 {
			server.SetNX(t.Context(), key, "successor", time.Hour)
		}
	})
	proxy.LoseNextReply(isScriptCall)

	rig.Check(t, held.Release(t.Context()))

	if owner := server.Get(t.Context(), key).Val(); owner != "successor" {
		t.Fatalf("the lock belongs to %q", owner)
	}
}

func TestTheWatchdogOutlastsAFailedRenewal(t *testing.T) {
	t.Parallel()
	locker, proxy, server := behindProxy(t, lock.Options{Lease: 3 * time.Second})
	held := acquire(t, locker)
	const moreThanOneRenewalSends = 4
	var cuts atomic.Int32
	proxy.OnRequest(func(request []byte) {
		if isScriptCall(request) && cuts.Add(1) <= moreThanOneRenewalSends {
			proxy.Cut()
		}
	})
	testkit.Eventually(t, "three renewals", func() bool { return calls(t, server, "pexpire") >= 3 })
	rig.Check(t, held.Context().Err())
	rig.Check(t, held.Release(t.Context()))
}

func TestAnAbandonedAcquireIsUndone(t *testing.T) {
	locker, proxy, server := behindProxy(t, endless)
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	proxy.OnRequest(func([]byte) {
		cancel()
		<-returned
	})
	_, err := locker.Acquire(ctx, name)
	close(returned)
	wantError(t, err, context.Canceled)
	testkit.Eventually(t, "the late grant to be given back", func() bool { return calls(t, server, "del") == 1 })
}
