package lock_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/devstack"
	"voucherd/internal/lock"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

var endlessOnAll = lock.Options{Lease: time.Hour, All: true}

func TestContendersOnThreeServersExcludeEachOther(t *testing.T) {
	t.Run("majority", func(t *testing.T) {
		_, urls := threeServers(t)
		wantExclusion(t, endless, urls...)
	})
	t.Run("all", func(t *testing.T) {
		_, urls := threeServers(t)
		wantExclusion(t, endlessOnAll, urls...)
	})
	for fault, disturb := range map[string]func(*devstack.Server) error{
		"killed": (*devstack.Server).Kill,
		"frozen": (*devstack.Server).Freeze,
	} {
		t.Run("majority with one "+fault, func(t *testing.T) {
			servers, urls := threeServers(t)
			rig.Check(t, disturb(servers[0]))
			wantExclusion(t, endless, urls...)
		})
	}
}

func TestAMajoritySurvivesOneDeathAndAllDoesNot(t *testing.T) {
	t.Parallel()
	servers, urls := threeServers(t)
	majority, all := newLocker(t, usual, urls...), newLocker(t, lock.Options{All: true}, urls...)
	byMajority := acquire(t, majority)
	byAll, err := all.Acquire(t.Context(), "other")
	rig.Check(t, err)

	rig.Check(t, servers[0].Kill())
	wantLost(t, byAll)
	wantError(t, all.Do(patient(t), "third", succeed), lock.ErrUnreachable)
	survivor := connect(t, urls[1])
	renewals := calls(t, survivor, "pexpire")
	testkit.Eventually(t, "more renewals", func() bool { return calls(t, survivor, "pexpire") >= renewals+2 })
	rig.Check(t, byMajority.Context().Err())
	wantHeld(t, majority)

	rig.Check(t, servers[1].Kill())
	wantLost(t, byMajority)
	_, err = majority.Try(patient(t), name, succeed)
	wantError(t, err, lock.ErrUnreachable)
}

func TestAFailedAttemptGivesBackItsMinority(t *testing.T) {
	_, urls := threeServers(t)
	rig.Check(t, connect(t, urls[0]).Set(t.Context(), key, "rival", time.Hour).Err())
	locker := newLocker(t, endlessOnAll, urls...)
	wantHeld(t, locker)
	awaitKey(t, connect(t, urls[1]), false)
	awaitKey(t, connect(t, urls[2]), false)
}

func TestALockSpreadsToAServerThatForgotIt(t *testing.T) {
	t.Parallel()
	_, urls := threeServers(t)
	held := acquire(t, newLocker(t, usual, urls...))
	for _, url := range urls {
		awaitKey(t, connect(t, url), true)
	}
	for _, url := range urls {
		server := connect(t, url)
		rig.Check(t, server.FlushAll(t.Context()).Err())
		awaitKey(t, server, true)
	}
	rig.Check(t, held.Release(t.Context()))
}

func TestALockThatAMajorityForgotIsLost(t *testing.T) {
	t.Parallel()
	_, urls := threeServers(t)
	held := acquire(t, newLocker(t, usual, urls...))
	for _, url := range urls[:2] {
		rig.Check(t, connect(t, url).Set(t.Context(), key, "successor", time.Hour).Err())
	}
	wantLost(t, held)
}

func TestAReleaseDoesNotOvertakeASlowAcquire(t *testing.T) {
	servers, urls := threeServers(t)
	proxy := testkit.NewProxy(t, servers[0].Addr())
	released := make(chan struct{})
	var holding atomic.Bool
	proxy.OnRequest(func(request []byte) {
		if isScriptCall(request) && holding.CompareAndSwap(false, true) {
			<-released
		}
	})
	err := newLocker(t, endless, "redis://"+proxy.Addr(), urls[1], urls[2]).Do(t.Context(), name, succeed)
	close(released)
	rig.Check(t, err)
	slow := connect(t, urls[0])
	testkit.Eventually(t, "the late grant to be given back", func() bool { return calls(t, slow, "del") == 1 })
}

func TestOneOfThoseWhoTryAtOnceWins(t *testing.T) {
	_, urls := threeServers(t)
	var lockers []*lock.Locker
	for range 3 {
		lockers = append(lockers, newLocker(t, endless, urls...))
	}
	for round := range 20 {
		var winners atomic.Int32
		var contenders sync.WaitGroup
		for _, locker := range lockers {
			contenders.Go(func() {
				if _, err := locker.TryAcquire(t.Context(), string(rune('a'+round))); err == nil {
					winners.Add(1)
				}
			})
		}
		contenders.Wait()
		if winners.Load() != 1 {
			t.Fatalf("%d winners in round %d", winners.Load(), round)
		}
	}
}

func TestNoServersAreUnreachable(t *testing.T) {
	for _, options := range []lock.Options{endless, endlessOnAll} {
		wantError(t, newLocker(t, options).Do(t.Context(), name, succeed), lock.ErrUnreachable)
	}
}
