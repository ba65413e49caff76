package pairing

import (
	"context"
	"time"

	"voucherd/eventstore"
)

const (
	// gateTimeout is short, so that a gate that is down does not make the check of the log time out.
	gateTimeout = 500 * time.Millisecond
	// refusalLasts is how long a refusal is reused. An instance asks ten times a second.
	refusalLasts = 500 * time.Millisecond
)

// checkLog returns the log's status, and an error unless it is the right log now.
func (g *Guard) checkLog(ctx context.Context) (eventstore.Status, error) {
	status, err := g.log.Status(ctx)
	if err != nil {
		return status, err
	}
	v := g.verdict.Load()
	emptied := g.hadRecords.Swap(status.Records > 0) && status.Records == 0
	if emptied || status.Importing || status.Identity != v.accepted.stamp.Log {
		g.changedAt.Store(new(time.Now()))
	}
	switch {
	case status.Importing:
		return status, status.Usable()
	case v.refusal != nil && time.Since(v.at) < refusalLasts:
		return status, v.refusal
	case v.refusal == nil && v.began.After(*g.changedAt.Load()) && g.gateStillFollows(ctx, v.accepted):
		return status, nil
	}
	if v, err = g.pairAgain(ctx); err != nil {
		return status, err
	}
	if v.refusal == nil && v.accepted.stamp.Log != status.Identity {
		return g.checkLog(ctx) // It has been replaced once more.
	}
	return status, v.refusal
}

// gateStillFollows is false if the gate has a stamp that calls for a new round. It restores a stamp that
// the gate has lost. A gate that does not answer passes, since that says nothing about the log.
func (g *Guard) gateStillFollows(ctx context.Context, last accepted) bool {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	found, err := readStamp[stamp](ctx, g.config.Gate.Stamp)
	switch {
	case err != nil, found == last.stamp:
		return true
	case found == stamp{}, found == last.gateBefore:
		_, _ = g.config.Gate.SetStamp(ctx, encode(last.stamp)) // The next check tries again.
		return true
	}
	return false
}

// Log returns the log behind the Guard. If it is the wrong log, its Status fails, which stops selling,
// reloading and comparing. The calls that could do harm before the next Status make the same check.
func (g *Guard) Log() Log { return guardedLog{Log: g.log, guard: g} }

type guardedLog struct {
	Log
	guard *Guard
}

func (l guardedLog) Status(ctx context.Context) (eventstore.Status, error) {
	status, err := l.guard.checkLog(ctx)
	if status.Importing { // The status says so itself.
		return status, nil
	}
	return status, err
}

func (l guardedLog) check(ctx context.Context) error {
	_, err := l.guard.checkLog(ctx)
	return err
}

// Append checks the stores only after a refusal, or for a voucher's first events. Later events are safe
// without: their condition on the last position fails on another log.
func (l guardedLog) Append(ctx context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	if l.guard.verdict.Load().refusal != nil || opensAHistory(batch) {
		if err := l.check(ctx); err != nil {
			return nil, err
		}
	}
	return l.Log.Append(ctx, batch)
}

func opensAHistory(batch eventstore.Batch) bool {
	for _, after := range batch.After {
		if after.IsZero() {
			return true
		}
	}
	return false
}

// Barrier is checked because one precedes every halt for lost events. The wrong log must not cause a halt.
func (l guardedLog) Barrier(ctx context.Context) error {
	if err := l.check(ctx); err != nil {
		return err
	}
	return l.Log.Barrier(ctx)
}

func (l guardedLog) HaltNote(ctx context.Context, voucherID string) ([]byte, error) {
	note, err := l.Log.HaltNote(ctx, voucherID)
	if err != nil || len(note) == 0 {
		return nil, err
	}
	return note, l.check(ctx)
}

func (l guardedLog) SetHaltNote(ctx context.Context, voucherID string, note []byte) error {
	if err := l.check(ctx); err != nil {
		return err
	}
	return l.Log.SetHaltNote(ctx, voucherID, note)
}

func (l guardedLog) SetNote(ctx context.Context, name string, note []byte) error {
	if err := l.check(ctx); err != nil {
		return err
	}
	return l.Log.SetNote(ctx, name, note)
}

func (l guardedLog) Follow(ctx context.Context, after eventstore.Position) (eventstore.Feed, error) {
	return l.FollowAs(ctx, eventstore.DefaultConsumer, after)
}

func (l guardedLog) FollowAs(ctx context.Context, name string, after eventstore.Position) (eventstore.Feed, error) {
	status, err := l.guard.checkLog(ctx)
	if err != nil {
		return nil, err
	}
	feed, err := l.Log.FollowAs(ctx, name, after)
	if err != nil {
		return nil, err
	}
	return guardedFeed{Feed: feed, guard: l.guard, identity: status.Identity}, nil
}

// guardedFeed hands records over only if they are from the right log, and on their way to the right Postgres.
type guardedFeed struct {
	eventstore.Feed
	guard    *Guard
	identity string
}

func (f guardedFeed) Next(ctx context.Context, limit int) ([]eventstore.Record, error) {
	records, err := f.Feed.Next(ctx, limit)
	switch {
	case err != nil:
		return records, err
	case len(records) == 0: // A reader of an abandoned log must give up its lease.
		return nil, f.guard.verdict.Load().refusal
	}
	switch status, err := f.guard.checkLog(ctx); {
	case err != nil:
		return nil, err
	case status.Identity != f.identity:
		return nil, eventstore.ErrGap
	}
	if err := f.guard.CheckPostgres(ctx); err != nil {
		return nil, err
	}
	return records, nil
}
