package ordering

import "time"

const (
	turnsAtOnce = 8
	// longestWaitForTurn keeps vouchers whose Redis node hangs from stopping the others.
	longestWaitForTurn = 250 * time.Millisecond
)

// turn lets only a few workers call the gate at once. The others would queue inside Redis, with a
// batch that can no longer grow. Waiting here, they make fewer and larger calls.
type turn struct {
	// taken is shared by all workers, and has an element for each that holds a turn.
	taken chan struct{}
	held  bool
}

// await goes on without a turn if none comes soon.
func (t *turn) await() {
	select {
	case t.taken <- struct{}{}:
		t.held = true
	case <-time.After(longestWaitForTurn):
	}
}

func (t *turn) release() {
	if t.held {
		<-t.taken
		t.held = false
	}
}
