package reload

import (
	"context"
	"errors"
	"math"
	"time"

	"voucherd/internal/outage"
	"voucherd/internal/recovery"
)

const headTimeout = 2 * time.Second

// lane runs a limited number of folds at a time, each of up to eventLimit events. A small fold mostly waits for
// the stores, and a large one takes CPU and memory.
type lane struct {
	eventLimit int64
	slots      chan struct{}
}

// anyNumber is the limit of the last lane.
const anyNumber = math.MaxInt64

// lanes are in the order of their limits.
type lanes []lane

func newLanes() lanes {
	return lanes{
		{eventLimit: 2000, slots: make(chan struct{}, 128)},
		{eventLimit: 50_000, slots: make(chan struct{}, 4)},
		{eventLimit: anyNumber, slots: make(chan struct{}, 4)},
	}
}

// errOutgrown ends a fold that has more events than its lane is for.
var errOutgrown = errors.New("the voucher has too many events for its lane")

// inLane runs work in the first lane that fits the voucher, judging by its last version. After a repair or a
// foreign message that can be too low. Work then fails with errOutgrown, and runs again in the next lane.
func (l *Loader) inLane(ctx context.Context, all lanes, voucherID string, work func(eventLimit int64) error) error {
	bounded, cancel := context.WithTimeout(ctx, headTimeout)
	head, err := l.config.Log.Head(bounded, voucherID)
	cancel()
	if err != nil {
		return outage.InLog(err)
	}
	leastEvents := head.Event.Version % recovery.VersionStep
	for _, lane := range all {
		if leastEvents > lane.eventLimit {
			continue
		}
		if err = lane.run(ctx, work); !errors.Is(err, errOutgrown) {
			break
		}
	}
	return err
}

func (l lane) run(ctx context.Context, work func(eventLimit int64) error) error {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
		return work(l.eventLimit)
	case <-ctx.Done():
		return ctx.Err()
	}
}
