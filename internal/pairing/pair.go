package pairing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"voucherd/internal/pause"
)

const (
	// An instance marks its followers as in use every watchEvery, for inUseFor.
	watchEvery, inUseFor = time.Second, 3 * time.Second
	// idleTimeout outlasts the in-use mark of an instance that has just stopped, or has just lost its log.
	// The second kind goes on marking Postgres until its next check of the log has timed out.
	idleTimeout = watchEvery + storeTimeout + inUseFor + time.Second
)

// Config is what a command has been given besides the log.
type Config struct {
	// Name is the deployment's, or empty. Stores that have FormerName, if it is set, get Name instead.
	Name, FormerName string
	// Address says where the log is, without credentials.
	Address string
	Purpose Purpose
	// Gate and Postgres may be nil, except for a Guard. A Postgres that does not answer is left out.
	Gate, Postgres Follower
	Logger         zerolog.Logger
}

// Report describes stores that may be used together.
type Report struct {
	// Name is the one that the log has now.
	Name string
	// Unpaired names the stores that the next command will stamp or stamp anew.
	Unpaired []string
	// WithPostgres is false if Postgres has not answered.
	WithPostgres bool
}

// Check returns a *Refusal if a command must not use these stores. It writes nothing. A nil log is
// one that does not exist yet.
func Check(ctx context.Context, config Config, log Log) (report Report, err error) {
	err = awaitIdle(ctx, func() error {
		j := config.newJudge()
		if err := config.readFollowers(ctx, j.survey, storeTimeout); err != nil {
			return err
		}
		if err := j.readLog(ctx, log); err != nil {
			return err
		}
		report = j.report()
		return j.decide(ctx)
	})
	return report, err
}

// CheckNames is Check for a command that only reads the log: it compares nothing but names.
func CheckNames(ctx context.Context, config Config, log Log) error {
	j := config.newJudge()
	if err := config.readFollowers(ctx, j.survey, storeTimeout); err != nil {
		return err
	}
	var err error
	if j.log.stamp, err = readStamp[logStamp](ctx, log.Stamp); err != nil {
		return fmt.Errorf("read the log's stamp: %w", err)
	}
	return j.checkNames()
}

func (c *Config) newJudge() *judge {
	return &judge{survey: &survey{}, name: c.Name, formerName: c.FormerName, address: c.Address, purpose: c.Purpose}
}

func (c *Config) readFollowers(ctx context.Context, s *survey, postgresTimeout time.Duration) (err error) {
	if c.Gate != nil {
		if s.gate, err = viewFollower(ctx, theGate, c.Gate, storeTimeout); err != nil {
			return err
		}
	}
	if c.Postgres != nil {
		s.postgres, s.postgresErr = viewFollower(ctx, thePostgres, c.Postgres, postgresTimeout)
	}
	return nil
}

// awaitIdle repeats try while it is refused for a store in use, since the instance may have stopped already.
func awaitIdle(ctx context.Context, try func() error) error {
	for giveUp := time.Now().Add(idleTimeout); ; {
		isLast := time.Now().After(giveUp)
		err := try()
		if isLast || !hasCause(err, causeInUse) {
			return err
		}
		if !pause.For(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (j *judge) report() Report {
	report := Report{Name: j.log.stamp.Name, WithPostgres: j.postgres != nil}
	if j.log.stamp.Deployment == "" {
		report.Unpaired = append(report.Unpaired, theLog)
	}
	for _, f := range j.followers() {
		if f.stored.Log == "" || j.relationOf(f) != paired {
			report.Unpaired = append(report.Unpaired, f.name)
		}
	}
	return report
}

// errUnstamped marks a failure to write a stamp on which no decision rests. The stores can be used.
var errUnstamped = errors.New("a stamp could not be written, so a later mix-up of the stores may go unnoticed")

// stampAll writes the stamps of stores that the judge has passed. It returns the log's.
func (j *judge) stampAll(ctx context.Context) (logStamp, error) {
	want := j.wantedLogStamp()
	logErr := j.stampLog(ctx, want)
	if logErr != nil && len(j.moving()) > 0 {
		return want, logErr
	}
	_, gateErr := j.gate.setStamp(ctx, want.forFollowers(j.log.status.Identity))
	postgresHasIt, postgresErr := j.postgres.setStamp(ctx, want.forFollowers(j.log.status.Identity))
	if postgresHasIt && logErr == nil {
		want.OfferedToPostgres = false
		logErr = j.stampLog(ctx, want)
	}
	if err := errors.Join(logErr, gateErr, postgresErr); err != nil {
		return want, fmt.Errorf("%w: %w", errUnstamped, err)
	}
	return want, nil
}

func (j *judge) stampLog(ctx context.Context, want logStamp) error {
	if want == j.log.stamp {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := j.log.store.SetStamp(ctx, j.log.status.Identity, encode(want)); err != nil {
		return fmt.Errorf("stamp the log: %w", err)
	}
	j.log.stamp = want
	return nil
}

func (f *followerView) setStamp(ctx context.Context, want stamp) (hasIt bool, err error) {
	if f == nil || f.stored == want {
		return f != nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if hasIt, err = f.store.SetStamp(ctx, encode(want)); err != nil {
		return false, fmt.Errorf("stamp %s: %w", f.name, err)
	}
	return hasIt, nil
}
