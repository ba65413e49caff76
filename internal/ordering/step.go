package ordering

import (
	"context"
	"errors"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

const (
	// appendLease is how long a dead appender holds up a voucher.
	appendLease = time.Second
	// watchFor is how long the reconciler looks after a voucher that has been written to.
	watchFor = 10 * time.Minute
	// watchAgainAfter is short, because Redis may forget the watch list.
	watchAgainAfter = 5 * time.Second
)

// step makes one call to the gate and acts on it. It reports whether anything has moved, or else
// the worker is waiting for another instance. After an error all requests are still in the queue.
func (q *queue) step(ctx context.Context) (moved bool, err error) {
	if len(q.ready)+len(q.waiting) == 0 {
		return true, nil
	}
	if err := q.health.log.problem(); err != nil {
		return false, err
	}
	batch, err := q.nextBatch(ctx)
	if err != nil {
		return false, inGate(err)
	}
	calledAt := time.Now()
	round, err := q.decide(ctx, batch, appendLease)
	switch {
	case errors.Is(err, redisscripts.ErrDamaged):
		q.Logger.Warn().Err(err).Str("voucher", q.voucherID).Msg("reloading the gate")
		return false, errors.Join(q.invalidate(ctx), inGate(err))
	case err != nil:
		return false, inGate(err)
	case round.State == redisscripts.Halted:
		q.warmUp()
		q.failAll(haltedError(q.voucherID, round.Reason))
		return true, nil
	case round.State != redisscripts.Live:
		return true, q.restore(ctx, round.State)
	case round.Version > 0:
		q.warmUp()
	}
	if round.Mark.Log != q.health.logIdentity() {
		return true, q.changeLog(ctx, round.Mark)
	}
	return q.settle(ctx, batch, round, calledAt)
}

// nextBatch returns the first ready requests, with ids. Before any of them can leave an event in
// the outbox, the voucher is on the watch list.
func (q *queue) nextBatch(ctx context.Context) ([]*request, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	batch := q.ready[:min(len(q.ready), eventstore.MaxBatch)]
	writes, creates := false, false
	for _, r := range batch {
		writes = writes || r.mayWrite()
		creates = creates || r.command.Action == domain.Create
	}
	if writes && !q.warm && !creates && q.watchedUntil.IsZero() {
		return nil, nil // Look first: a made-up id does not belong on the watch list.
	}
	if until := time.Now().Add(watchFor); writes && until.Sub(q.watchedUntil) > watchAgainAfter {
		if err := q.Gate.Watch(ctx, q.voucherID, until); err != nil {
			return nil, err
		}
		q.watchedUntil = until
	}
	return batch, q.ids.assign(ctx, batch)
}

func (q *queue) decide(ctx context.Context, batch []*request, lease time.Duration) (*redisscripts.Round, error) {
	call := redisscripts.Call{
		VoucherID: q.voucherID, Caller: q.name, Lease: lease, Rate: q.Rate,
		Commands: make([]redisscripts.Command, 0, len(batch)),
	}
	for _, r := range batch {
		call.WantTerms = call.WantTerms || r.isAboutVoucher()
		if r.command.Action != domain.View {
			call.Commands = append(call.Commands, redisscripts.Command{Command: &r.command, Again: r.charged})
		}
	}
	if len(call.Commands) > 0 {
		q.Metrics.BatchSize.Observe(float64(len(call.Commands)))
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	round, err := q.Gate.Decide(ctx, &call)
	if err != nil && !errors.Is(err, redisscripts.ErrDamaged) {
		for _, r := range batch {
			r.charged, r.unanswered = true, r.mayWrite()
		}
	}
	return round, err
}

// restore deals with a gate that is missing or stale.
func (q *queue) restore(ctx context.Context, state redisscripts.State) error {
	q.runAgain()
	q.watchedUntil = time.Time{}
	if state == redisscripts.Missing && !q.warm {
		if q.takeTurn(q.logTurns); allExpired(q.ready) {
			return nil
		}
		unknown, err := q.markUnknown(ctx, q.voucherID, q.health.logIdentity())
		if err != nil || unknown {
			if unknown {
				q.denyVoucher()
			}
			return err
		}
	}
	q.warmUp()
	reloading := errReloading
	q.trouble.Store(&reloading)
	return q.Reload(ctx, q.voucherID)
}

// denyVoucher answers all but a Create, after the log has been found to lack the voucher.
func (q *queue) denyVoucher() {
	var creates []*request
	for _, r := range q.ready {
		if r.command.Action == domain.Create {
			creates = append(creates, r)
		} else {
			r.answer = domain.Answer{Outcome: domain.VoucherNotFound}
			q.answers.add(r, 0)
		}
	}
	q.ready = creates
}

// changeLog deals with a mark from another log, as after an import: its positions mean nothing.
func (q *queue) changeLog(ctx context.Context, mark redisscripts.Mark) error {
	q.runAgain()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := q.health.readLogStatus(ctx); err != nil || mark.Log == q.health.logIdentity() {
		return inLog(err)
	}
	return q.flagStale(ctx, mark, "its mark is from another log")
}

func (q *queue) invalidate(ctx context.Context) error {
	q.runAgain()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return inGate(q.Gate.Invalidate(ctx, q.voucherID))
}

func (q *queue) flagStale(ctx context.Context, mark redisscripts.Mark, why string) error {
	flagged, err := q.Gate.FlagStale(ctx, q.voucherID, mark)
	if flagged && mark.Version > 0 {
		q.Logger.Warn().Str("voucher", q.voucherID).Int64("version", mark.Version).Msg("the gate is stale: " + why)
	}
	return inGate(err)
}
