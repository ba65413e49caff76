package ordering

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/metrics"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

// committer takes one voucher's outbox to the log.
type committer struct {
	voucherID string
	gate      *redisscripts.Gate
	appender  *appender
	checker   *checker
	ahead     *aheadDecider
	metrics   *metrics.Set
	logger    *zerolog.Logger
}

// loggedVoucher is a voucher as the log is known to have it. Its terms are set only if the call asked for them.
type loggedVoucher struct {
	voucher domain.Voucher
	mark    redisscripts.Mark
}

func loggedAtMark(voucherID string, round *redisscripts.Round) *loggedVoucher {
	l := &loggedVoucher{voucher: domain.Voucher{ID: voucherID, Tally: round.Mark.Tally}, mark: round.Mark}
	if round.Terms != nil {
		l.voucher.Terms = *round.Terms
	}
	return l
}

// commit appends the call's outbox, and returns the voucher after it. It returns nil if the gate and
// the log disagreed. That has been dealt with, and the commands must run again.
func (c *committer) commit(ctx context.Context, call *callResult) (*loggedVoucher, error) {
	if halted, err := c.checker.findForgottenHalt(ctx, call.Mark); halted || err != nil {
		return nil, err
	}
	after := loggedAtMark(c.voucherID, call.Round)
	var entries []eventstore.Entry
	for _, chunk := range call.Outbox {
		for i := range chunk.Events {
			if err := after.voucher.Apply(&chunk.Events[i]); err != nil {
				return nil, c.checker.flagStale(ctx, call.Mark, err.Error())
			}
		}
		entries = append(entries, chunk.Entries...)
	}
	pending := c.appender.submit(ctx, c.voucherID, call.Mark.Tail, entries)
	last, err := c.ahead.await(ctx, pending)
	if errors.Is(err, eventstore.ErrConflict) {
		c.metrics.Conflicts.Inc()
		return nil, c.checker.align(ctx, call.Mark)
	}
	if err != nil {
		// The append may yet land. If it does, the next one meets a conflict and finds it.
		return nil, outage.InLog(err)
	}
	after.mark = redisscripts.Mark{Log: call.Mark.Log, Position: last, Tail: last, Tally: after.voucher.Tally}
	// Use the time of the call, since the reply may have been delayed.
	c.checker.noteLevel(call.calledAt, last)
	return after, nil
}

// confirm moves the gate's mark past the call's outbox. It may fail at no risk: the next append then
// meets a conflict, and aligning the gate confirms.
func (c *committer) confirm(ctx context.Context, call *callResult, to redisscripts.Mark) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if _, err := c.gate.Confirm(ctx, c.voucherID, call.Mark, to, call.Outbox); err != nil {
		c.logger.Debug().Err(err).Str("voucher", c.voucherID).Msg("could not confirm an append")
	}
}
