package jetstream

import (
	"context"

	"voucherd/eventstore"
)

// cursor is a reader's place in the stream, and checks that no record was skipped. That is needed because
// a replica whose files are damaged silently skips the messages that it has lost.
type cursor struct {
	log    *log
	filter string
	next   uint64
	// version is the voucher's highest version before next. It is valid only if knowsVersion.
	version      int64
	knowsVersion bool
}

func (l *log) newCursor(filter string, from uint64) *cursor {
	return &cursor{log: l, filter: filter, next: max(from, 1), knowsVersion: filter != everything && from <= 1}
}

func (c *cursor) advancePast(record *eventstore.Record) {
	c.next = record.Position.Major + 1
	if c.filter != everything && record.IsEvent() {
		c.version, c.knowsVersion = max(c.version, record.Event.Version), true
	}
}

// followsWithoutGap says that the record has the next sequence or the next version. Nothing can have been
// skipped then, so no replica needs to be asked.
func (c *cursor) followsWithoutGap(record *eventstore.Record) bool {
	if c.knowsVersion && record.Event.Version == c.version+1 {
		return true
	}
	return record.Position.Major == c.next
}

// isNext says whether a consumer, which may be on any replica, has delivered the record that is due.
func (c *cursor) isNext(ctx context.Context, record *eventstore.Record) (bool, error) {
	if record.Position.Major < c.next {
		return false, nil
	}
	if c.followsWithoutGap(record) {
		return true, nil
	}
	due, err := c.nextFromLeader(ctx)
	return due.Position == record.Position, err
}

// nextFromLeader returns the next record, or the zero Record at the end of the log.
func (c *cursor) nextFromLeader(ctx context.Context) (eventstore.Record, error) {
	record, err := c.log.first(ctx, c.filter, c.next)
	// With one replica, only the end of the whole log has anything to be checked against.
	if err == nil && record.Position.IsZero() && (c.log.isReplicated() || c.filter == everything) {
		record, err = c.recheckEnd(ctx)
	}
	if err != nil || record.Position.IsZero() || c.followsWithoutGap(&record) || !c.log.isReplicated() {
		return record, err
	}
	return record, c.confirmSkip(ctx, span{from: c.next, end: record.Position.Major}, c.mustHaveSkipped(&record))
}

// end returns the last sequence that there is to read. That of the whole log may have been deleted.
func (c *cursor) end(ctx context.Context) (uint64, error) {
	if c.filter != everything {
		last, err := c.log.last(ctx, c.filter, c.log.info)
		return last.Position.Major, err
	}
	info, err := c.log.info(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// recheckEnd is called when the leader has given no next record. It checks that the log really ends here,
// since a damaged leader gives the same answer.
func (c *cursor) recheckEnd(ctx context.Context) (eventstore.Record, error) {
	end, err := c.end(ctx)
	if err != nil || end < c.next {
		return eventstore.Record{}, err
	}
	record, err := c.log.first(ctx, c.filter, c.next) // It may have come just now.
	if err != nil || !record.Position.IsZero() {
		return record, err
	}
	rest := span{from: c.next, end: end + 1}
	if !c.log.isReplicated() {
		return record, c.log.checkDeleted(ctx, rest)
	}
	return record, c.confirmSkip(ctx, rest, true)
}

// mustHaveSkipped takes a record that fails followsWithoutGap, and says whether a message is surely missing
// before it. For one voucher, a gap in the sequences may only be the messages of others.
func (c *cursor) mustHaveSkipped(record *eventstore.Record) bool {
	return c.filter == everything || c.knowsVersion && record.Event.Version > c.version+1
}

// confirmSkip fails unless the followers confirm the leader's holes in a span. With somethingIsMissing,
// they must confirm the whole span: a message that the leader counts but cannot read is not among its holes.
func (c *cursor) confirmSkip(ctx context.Context, skipped span, somethingIsMissing bool) error {
	if c.log.absences.has(c.filter, skipped) {
		return nil
	}
	info, err := c.log.info(ctx)
	if err != nil {
		return err
	}
	holesWithin := skipped
	if c.filter == everything {
		holesWithin = spanFrom(c.next) // They cost less together than one by one.
	}
	if err := c.log.confirmHoles(ctx, info, holesWithin); err != nil || !somethingIsMissing {
		return err
	}
	return c.log.confirmAbsent(ctx, info, c.filter, []span{skipped})
}
