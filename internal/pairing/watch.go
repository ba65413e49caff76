package pairing

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"voucherd/internal/pause"
)

// AdmitPostgres is CheckPostgres for a new connection. It reuses a fresh verdict, since a command opens
// several connections when it starts.
func (g *Guard) AdmitPostgres(ctx context.Context) error {
	if v := g.verdict.Load(); v.postgresProblem() == nil && time.Since(v.at) < watchEvery {
		return nil
	}
	return g.CheckPostgres(ctx)
}

// CheckPostgres returns an error unless Postgres may be used now. It stamps one that has no stamp.
func (g *Guard) CheckPostgres(ctx context.Context) error {
	if v := g.verdict.Load(); v.postgresRefusal != nil && time.Since(v.at) < 2*watchEvery {
		return v.postgresRefusal
	}
	found, err := g.readPostgresStamp(ctx)
	if err != nil {
		return err
	}
	if v := g.verdict.Load(); v.postgresRefusal == nil && v.coversPostgres(found) {
		return nil
	}
	v, err := g.pairAgain(ctx)
	if err != nil {
		return err
	}
	return v.postgresProblem()
}

// coversPostgres says that the verdict holds for a Postgres with this stamp.
func (v *verdict) coversPostgres(found stamp) bool {
	isUnstamped := v.postgresErr == nil && found == v.accepted.postgresBefore && time.Now().Before(v.accepted.stampAgainAt)
	return found == v.accepted.stamp || isUnstamped
}

func (g *Guard) readPostgresStamp(ctx context.Context) (stamp, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	select {
	case g.postgresSlot <- struct{}{}:
		defer func() { <-g.postgresSlot }()
	case <-ctx.Done():
		return stamp{}, errors.New("no answer from Postgres")
	}
	return readStamp[stamp](ctx, g.config.Postgres.Stamp)
}

// Watch is for a running instance. Until Close it checks the stores every second, and marks them as
// in use while they are right. It calls disconnect when Postgres turns out to be the wrong one.
func (g *Guard) Watch(disconnect func()) {
	var logIsRight atomic.Bool
	logRefusals := refusalLog{logger: g.config.Logger, effect: "the log is not used; commands get 503"}
	postgresRefusals := refusalLog{logger: g.config.Logger, effect: "Postgres is not used; lists answer 503"}
	watchLog := func(ctx context.Context) {
		err := g.checkLogAndStamp(ctx)
		logRefusals.note(err)
		logIsRight.Store(err == nil)
		if err == nil {
			_ = g.config.Gate.MarkInUse(ctx, inUseFor) // The instance reports a gate that is down.
		}
	}
	watchPostgres := func(ctx context.Context) {
		err := g.CheckPostgres(ctx)
		postgresRefusals.note(err)
		switch {
		case IsRefusal(err):
			disconnect()
		case err == nil && logIsRight.Load():
			_ = g.config.Postgres.MarkInUse(ctx, inUseFor) // A Postgres that takes no writes can still be read.
		}
	}
	g.runPass(watchLog)
	g.running.Go(func() {
		for pause.For(g.life, watchEvery) {
			g.runPass(watchLog)
		}
	})
	g.running.Go(func() {
		for running := true; running; running = pause.For(g.life, watchEvery) {
			g.runPass(watchPostgres)
		}
	})
}

// refusalLog logs each new refusal once. The instance logs only the first cause of an outage, which may be another.
type refusalLog struct {
	logger zerolog.Logger
	effect string
	last   string
}

func (r *refusalLog) note(err error) {
	switch {
	case err == nil:
		r.last = ""
	case IsRefusal(err) && err.Error() != r.last:
		r.last = err.Error()
		r.logger.Error().Err(err).Msg(r.effect)
	}
}

func (g *Guard) runPass(pass func(context.Context)) {
	ctx, cancel := context.WithTimeout(g.life, storeTimeout)
	defer cancel()
	pass(ctx)
}

// checkLogAndStamp also notices what only the log's stamp shows: a new name, an offer, or an older copy.
func (g *Guard) checkLogAndStamp(ctx context.Context) error {
	status, err := g.checkLog(ctx)
	if err != nil {
		return err
	}
	found, err := readStamp[logStamp](ctx, g.log.Stamp)
	hasFilled := found.MayBeEmpty && status.Records > 0
	last := g.verdict.Load().accepted
	if err != nil || found == last.logStamp && !hasFilled || time.Now().Before(last.stampAgainAt) {
		return err
	}
	v, err := g.pairAgain(ctx)
	if err != nil {
		return err
	}
	return v.refusal
}
