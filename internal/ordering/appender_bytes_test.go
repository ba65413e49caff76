package ordering

import (
	"testing"

	"voucherd/eventstore"
)

func TestAGroupCommitEndsAtAMegabyte(t *testing.T) {
	a := newAppender(Config{}, nil)
	for range 30 {
		a.pending <- &appendRequest{entries: []eventstore.Entry{{Data: make([]byte, 60_000)}}}
	}
	if group, next := a.gather(<-a.pending); len(group) != 17 || next == nil {
		t.Errorf("the group has %d events of 60 KB", len(group))
	}
}
