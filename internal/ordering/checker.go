package ordering

import (
	"context"
	"slices"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/outage"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

// levelFor is how long a comparison of gate and log serves the answers that tolerate age.
const levelFor = time.Second

// checker knows whether one voucher's gate is level with the log.
type checker struct {
	voucherID string
	log       eventstore.Log
	loader    *reload.Loader

	// The gate's mark had reached the log's end, levelTail, at levelAt.
	levelAt   time.Time
	levelTail eventstore.Position
	// foundNoHalt says that the log's server had no note of a halt when it was asked, and that the gate has not
	// been seen halted since.
	foundNoHalt bool
}

func (c *checker) noteLevel(at time.Time, tail eventstore.Position) {
	if at.After(c.levelAt) {
		c.levelAt, c.levelTail = at, tail
	}
}

func (c *checker) forget() { c.levelAt = time.Time{} }

// wasLevelLately says that the gate was level with the log within levelFor, and has not gone back in time since.
func (c *checker) wasLevelLately(mark *redisscripts.Mark) bool {
	return time.Since(c.levelAt) < levelFor && !mark.Tail.Before(c.levelTail)
}

// compare reports whether the log ends at the mark. Under load it seldom does. So if the log has more, each
// request records the log's end, and may be answered once the gate's mark has reached that position.
func (c *checker) compare(ctx context.Context, requests []*request, mark redisscripts.Mark) (level bool, err error) {
	checkedAt := time.Now()
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	head, err := c.log.Head(bounded, c.voucherID)
	if err != nil {
		return false, outage.InLog(err)
	}
	if reload.PlaceOf(&mark).EndsAt(&head) {
		c.noteLevel(checkedAt, head.Position)
		return true, nil
	}
	if !mark.Tail.Before(head.Position) {
		return false, c.align(ctx, mark)
	}
	// A request that was checked before has waited a whole call for the gate to catch up, and the outbox is empty.
	// So the gate is really behind.
	fellShort := slices.ContainsFunc(requests, (*request).wasChecked)
	for _, r := range requests {
		r.minLogPosition, r.checkedAt = head.Position, checkedAt
	}
	if fellShort {
		return false, c.align(ctx, mark)
	}
	return false, nil
}

// findForgottenHalt must be called before an append. A gate that has gone back to before its halt may be level
// with a log that has lost events, and would sell their units again. Such a gate is flagged stale.
func (c *checker) findForgottenHalt(ctx context.Context, mark redisscripts.Mark) (found bool, err error) {
	if c.foundNoHalt || mark.Version == 0 { // A marker is at most seconds old, and the note was read before it was written.
		c.foundNoHalt = true
		return false, nil
	}
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	noted, err := c.loader.NotedHalt(bounded, c.voucherID)
	if err != nil {
		return false, err
	}
	if noted.Reason != "" {
		return true, c.flagStale(ctx, mark, "it has forgotten its halt")
	}
	c.foundNoHalt = true
	return false, nil
}

// align deals with a log that does not end at the mark.
func (c *checker) align(ctx context.Context, mark redisscripts.Mark) error {
	c.forget()
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	return c.loader.Align(ctx, c.voucherID, mark)
}

func (c *checker) flagStale(ctx context.Context, mark redisscripts.Mark, why string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return c.loader.FlagStale(ctx, c.voucherID, mark, why)
}
