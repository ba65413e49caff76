package ordering

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSharedAlarmsRingNeitherEarlyNorLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared alarms
		timers, start := map[<-chan struct{}]bool{}, time.Now()
		for _, milliseconds := range []int{4000, 4001, 4020, 4021, 100, 4022, 4010} {
			deadline := start.Add(time.Duration(milliseconds) * time.Millisecond)
			rung := shared.after(deadline)
			timers[rung] = true
			go func() {
				<-rung
				if late := time.Since(deadline); late < 0 || late > alarmSlack {
					t.Errorf("the alarm for %d ms rang %s after it", milliseconds, late)
				}
			}()
		}
		time.Sleep(time.Minute)
		if len(timers) != 5 {
			t.Errorf("%d timers, want 5: the first three deadlines share one", len(timers))
		}
	})
}

func TestWorkersThatHangHoldUpOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one := make(turns, 1)
		wantWait := func(when string, want time.Duration) (end func()) {
			synctest.Wait()
			started := time.Now()
			end = one.await()
			if waited := time.Since(started); waited != want {
				t.Errorf("%s: waited %s, want %s", when, waited, want)
			}
			return end
		}
		endHanging := wantWait("with a free turn", 0)
		end := wantWait("behind one that hangs", longestTurn)
		endHanging()
		if len(one) != 1 {
			t.Error("a worker whose time was up has ended another's turn")
		}
		end()
		wantWait("after a turn has ended", 0)
		for range 20 {
			go one.await()
		}
		wantWait("behind many that hang", longestWaitForTurn)()
		time.Sleep(time.Minute)
		if len(one) != 0 {
			t.Error("a turn is still taken")
		}
	})
}
