package ordering

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/metrics"
	"voucherd/internal/reload"
	"voucherd/redisscripts"
)

const (
	// appendLease is how long a dead appender holds up a voucher.
	appendLease = time.Second
	// watchAgainAfter is short, because Redis may forget the watch list.
	watchAgainAfter = 5 * time.Second
	// watchTimeout is what a batch waits for the watch list, which may be on a node that is down.
	watchTimeout = 250 * time.Millisecond
)

// caller sends one voucher's commands to the gate.
type caller struct {
	voucherID string
	gate      *redisscripts.Gate
	ids       *idSource
	name      string
	rate      redisscripts.Rate
	metrics   *metrics.Set
	logger    *zerolog.Logger

	// watchedUntil is how long the voucher was last asked to stay on the reconciler's watch list.
	watchedUntil time.Time
}

// callResult is the gate's reply to one call.
type callResult struct {
	*redisscripts.Round
	calledAt time.Time
	// decided are the requests that have their answer from this call. There are none if the gate is
	// not live or its outbox is full.
	decided []*request
}

// mustCheckVoucherExists says that the batch would put the voucher on the watch list before it is known to exist.
// Anybody could then fill the list with made-up ids.
func (c *caller) mustCheckVoucherExists(batch []*request, voucherExists bool) bool {
	creates := slices.ContainsFunc(batch, func(r *request) bool { return r.command.Action == domain.Create })
	return !voucherExists && !creates && c.watchedUntil.IsZero() && slices.ContainsFunc(batch, (*request).mayWrite)
}

// prepare gives ids to the commands, and has the voucher watched if they may write.
func (c *caller) prepare(ctx context.Context, batch []*request) error {
	until := time.Now().Add(reload.WatchFor)
	if until.Sub(c.watchedUntil) > watchAgainAfter && slices.ContainsFunc(batch, (*request).mayWrite) {
		c.watch(ctx, until)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return c.ids.assign(ctx, batch)
}

// watch puts the voucher on the watch list, so that the reconciler appends its outbox if this
// instance dies. The next command would do that too, so the sale goes on without the list.
func (c *caller) watch(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	if err := c.gate.Watch(ctx, c.voucherID, until); err != nil {
		c.logger.Debug().Err(err).Str("voucher", c.voucherID).Msg("going on without the watch list")
	}
	c.watchedUntil = until
}

// call sends a prepared batch, and stores each answer in its request.
func (c *caller) call(ctx context.Context, batch []*request, lease time.Duration) (*callResult, error) {
	call := redisscripts.Call{
		VoucherID: c.voucherID, Caller: c.name, Lease: lease, Rate: c.rate, Clock: time.Now,
		Commands: make([]redisscripts.Command, 0, len(batch)),
	}
	for _, r := range batch {
		call.WantTerms = call.WantTerms || r.answersWithVoucher()
		if r.command.Action != domain.View {
			call.Commands = append(call.Commands, r.forGate())
		}
	}
	if len(call.Commands) > 0 {
		c.metrics.BatchSize.Observe(float64(len(call.Commands)))
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	calledAt := time.Now()
	round, err := c.gate.Attempt(ctx, &call)
	if err != nil && !hadNoEffect(err) {
		for _, r := range batch {
			r.charged, r.unanswered = true, r.mayWrite()
		}
	}
	if err != nil {
		c.watchedUntil = time.Time{} // The same outage may have kept the voucher off the list.
		return nil, err
	}
	result := &callResult{Round: round, calledAt: calledAt}
	if round.State == redisscripts.Live && len(round.Answers) == len(call.Commands) {
		storeAnswers(batch, round)
		result.decided = batch
	}
	return result, nil
}

// hadNoEffect says that the error is the gate's own refusal of a call.
func hadNoEffect(err error) bool {
	return errors.Is(err, redisscripts.ErrDamaged) || redisscripts.IsFull(err) || clockErrorIn(err) != nil
}

func storeAnswers(batch []*request, round *redisscripts.Round) {
	answers := round.Answers
	for _, r := range batch {
		switch {
		case r.command.Action != domain.View:
			r.answer, answers = answers[0], answers[1:]
			r.charged = r.answer.Outcome != domain.RateLimited
			if r.answer.Outcome == redisscripts.Referred {
				r.refer()
			}
			if r.answer.Outcome == domain.Done {
				r.decidedVersion = max(r.decidedVersion, r.answer.DependsOn)
			}
		case r.flush:
			// Wait only for what the outbox held at the first call. In a busy sale it is never empty.
			version := min(cmp.Or(r.answer.DependsOn, round.Version), round.Version)
			r.answer = domain.Answer{Outcome: domain.Unchanged, DependsOn: version, Now: round.Now}
		default:
			r.answer = domain.Answer{Outcome: domain.Unchanged, Now: round.Now}
		}
	}
}
