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
		for _, milliseconds := range []time.Duration{4000, 4001, 4020, 4021, 100, 4022, 4010} {
			deadline := start.Add(milliseconds * time.Millisecond)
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

func TestWorkerGoesOnWithoutATurnThatDoesNotCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		taken := make(chan struct{}, 1)
		hanging, other := turn{taken: taken}, turn{taken: taken}
		waitOf := func(waiter *turn) time.Duration {
			started := time.Now()
			waiter.await()
			return time.Since(started)
		}
		hanging.await()
		if waited := waitOf(&other); waited != longestWaitForTurn {
			t.Errorf("beside a worker that hangs, waited %s", waited)
		}
		other.release()
		if len(taken) != 1 {
			t.Error("a worker without a turn has released another's")
		}
		hanging.release()
		if waited := waitOf(&other); waited != 0 {
			t.Errorf("waited %s for a free turn", waited)
		}
	})
}
