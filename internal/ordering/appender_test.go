package ordering

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/metrics"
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

// instantLog takes every append at once.
type instantLog struct{ eventstore.Log }

func (instantLog) Append(_ context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	return make([]eventstore.Position, len(batch.Entries)), nil
}

func TestAppendsPauseOnlyForManyVouchersBehindAQueue(t *testing.T) {
	for _, c := range []struct {
		vouchers, queued int
		want             time.Duration
	}{
		{busyVouchers, busyQueue, busyAppendEvery},
		{busyVouchers - 1, busyQueue, 0},
		{busyVouchers, busyQueue - 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			config := Config{Log: instantLog{}, Metrics: metrics.New()}
			a := newAppender(config, newHealth(config, nil))
			submit := func(voucher int) *appendRequest {
				return a.submit(t.Context(), strconv.Itoa(voucher), eventstore.Position{}, make([]eventstore.Entry, 1))
			}
			var last *appendRequest
			for voucher := range c.vouchers {
				last = submit(voucher)
			}
			started := time.Now()
			go a.run(t.Context(), func() int { return c.queued })
			<-last.done
			<-submit(0).done
			if waited := time.Since(started); waited != c.want {
				t.Errorf("after %d vouchers with %d commands queued, the next append waited %s, want %s", c.vouchers, c.queued, waited, c.want)
			}
		})
	}
}
