package pairing

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// roundTimeout leaves time to scan a gate that has no stamp.
	roundTimeout = 2 * time.Minute
	// runningPostgresTimeout is how long a running command waits for Postgres's stamp before it goes on without.
	runningPostgresTimeout = time.Second
	stampAgainAfter        = 10 * time.Second
)

// Guard pairs a command's stores, and pairs them again whenever one of them has changed. It is safe
// for concurrent use.
type Guard struct {
	config Config
	log    Log
	// verdict is the result of the last round that did not fail on a store's error.
	verdict atomic.Pointer[verdict]
	// changedAt is when the log was last seen to have changed. A verdict from before then is void.
	changedAt  atomic.Pointer[time.Time]
	hadRecords atomic.Bool
	// postgresSlot allows one check of Postgres at a time, so that the checks use one connection.
	postgresSlot chan struct{}

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// next is the round that callers are waiting for, and has not begun.
	next *round
	wake chan struct{}
	// warned is touched by one round at a time.
	warned bool
}

// verdict is the result of pairing the stores once.
type verdict struct {
	began, at time.Time
	// refusal keeps the command from the log, and postgresRefusal only from Postgres.
	refusal, postgresRefusal error
	// accepted describes the last stores that were not refused.
	accepted accepted
	// postgresErr says why Postgres was left out, if it did not answer.
	postgresErr error
}

// postgresProblem is nil if the round has found Postgres to be the right one.
func (v *verdict) postgresProblem() error { return cmp.Or(v.postgresErr, v.postgresRefusal, v.refusal) }

type accepted struct {
	logStamp logStamp
	// stamp is the one that the followers were given. gateBefore and postgresBefore are those that they had.
	stamp, gateBefore, postgresBefore stamp
	// stampAgainAt is set if a stamp could not be written, as by a user without the right.
	stampAgainAt time.Time
}

// round is one pairing, which any number of callers may wait for.
type round struct {
	done    chan struct{}
	verdict *verdict
	err     error
}

// Start pairs the stores and stamps them, or returns a *Refusal. The Guard runs until Close.
func Start(ctx context.Context, config Config, log Log) (*Guard, error) {
	g := &Guard{config: config, log: log, wake: make(chan struct{}, 1), postgresSlot: make(chan struct{}, 1)}
	g.changedAt.Store(&time.Time{})
	err := awaitIdle(ctx, func() error {
		v, err := g.pair(ctx)
		if err != nil {
			return err
		}
		return v.refusal
	})
	if err != nil {
		return nil, err
	}
	g.life, g.stop = context.WithCancel(context.WithoutCancel(ctx))
	g.running.Go(g.runRounds)
	return g, nil
}

// Close ends the Guard's work, and leaves the stores open.
func (g *Guard) Close() error {
	g.stop()
	g.running.Wait()
	return nil
}

// pairAgain waits for a round that begins after the call. The round runs in the Guard's goroutine, so it
// finishes even if all its callers time out.
func (g *Guard) pairAgain(ctx context.Context) (*verdict, error) {
	g.mu.Lock()
	if g.next == nil {
		g.next = &round{done: make(chan struct{})}
		g.wake <- struct{}{}
	}
	r := g.next
	g.mu.Unlock()
	select {
	case <-r.done:
		return r.verdict, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-g.life.Done():
		return nil, g.life.Err()
	}
}

func (g *Guard) runRounds() {
	for {
		select {
		case <-g.wake:
		case <-g.life.Done():
			return
		}
		g.mu.Lock()
		r := g.next
		g.next = nil
		g.mu.Unlock()
		r.verdict, r.err = g.pair(g.life)
		close(r.done)
	}
}

// pair judges the stores, stamps them if they pass, and keeps the verdict.
func (g *Guard) pair(ctx context.Context) (*verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	v := &verdict{began: time.Now()}
	if last := g.verdict.Load(); last != nil {
		v.accepted = last.accepted
	}
	j, err := g.surveyStores(ctx, v.accepted.stamp)
	if err != nil {
		return nil, err
	}
	v.postgresErr = j.postgresErr
	err = j.decide(ctx)
	if j.log.status.Identity == v.accepted.stamp.Log && j.blamesPostgresAlone(err) {
		v.postgresRefusal, j.postgres = err, nil
		err = j.decide(ctx)
	}
	switch {
	case IsRefusal(err):
		v.refusal = err
	case err != nil:
		return nil, err
	default:
		if v.accepted, err = g.accept(ctx, j); err != nil {
			return nil, err
		}
	}
	v.at = time.Now()
	g.verdict.Store(v)
	return v, nil
}

// surveyStores reads the stores for a judge. earlier is the stamp that the followers were last given, and
// is zero at the start.
func (g *Guard) surveyStores(ctx context.Context, earlier stamp) (*judge, error) {
	j, isRunning := g.config.newJudge(), earlier.Log != ""
	postgresTimeout := storeTimeout
	if isRunning {
		postgresTimeout = runningPostgresTimeout
	}
	if err := g.config.readFollowers(ctx, j.survey, postgresTimeout); err != nil {
		return nil, err
	}
	if j.gate.isBlank() { // A flush does not make the gate free for another log.
		j.gate.follows = earlier
	}
	if err := j.readLog(ctx, g.log); err != nil {
		return nil, err
	}
	if isRunning {
		j.continueFrom(earlier)
	}
	return j, nil
}

// continueFrom adjusts the judge to a command that is already running under the given stamp.
func (j *judge) continueFrom(earlier stamp) {
	j.purpose = Use
	j.runningOn = earlier.Log
	j.name = cmp.Or(j.name, earlier.Name)
	if j.log.status.Identity == earlier.Log { // A deployment can be given a name without a stop.
		j.name = cmp.Or(j.name, j.log.stamp.Name)
	}
}

// blamesPostgresAlone says that the error shows Postgres to be the wrong store, and not the log.
func (j *judge) blamesPostgresAlone(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused || refusal.store != thePostgres {
		return false
	}
	return refusal.cause == causeName || j.relationOf(j.postgres) == stranger
}

func (g *Guard) accept(ctx context.Context, j *judge) (accepted, error) {
	if j.log.status.Records > 0 {
		g.hadRecords.Store(true)
	}
	want, err := j.stampAll(ctx)
	result := accepted{logStamp: want, stamp: want.forFollowers(j.log.status.Identity), gateBefore: j.gate.stored}
	if j.postgres != nil {
		result.postgresBefore = j.postgres.stored
	}
	if !errors.Is(err, errUnstamped) {
		return result, err
	}
	if !g.warned {
		g.config.Logger.Warn().Msg(err.Error())
	}
	g.warned = true
	result.stampAgainAt = time.Now().Add(stampAgainAfter)
	return result, nil
}
