// Package subscription lets any reader follow the log under a name.
//
// Each name has a checkpoint and a lease. The checkpoint, not the broker, says where to go on, and
// a reader moves it only from where it was, so two instances never both commit one batch. The lease
// only saves work: it makes one instance the active one, and the others standbys. It is renewed on
// progress alone, so an instance that is dead, stuck or failing loses it.
package subscription

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/failures"
	"voucherd/internal/pause"
)

const (
	// batchEvery trades a little lag for fewer, larger batches while a sale is running.
	batchEvery = 50 * time.Millisecond
	// roomEvery is how often a reader without room asks again.
	roomEvery = 200 * time.Millisecond
	// standbyEvery is how often a standby asks for the lease.
	standbyEvery = 250 * time.Millisecond
	// retryAfter is longer, so that a standby gets the lease before the instance that failed.
	retryAfter = 2 * standbyEvery
)

// Store keeps each name's checkpoint and lease, for all instances.
type Store interface {
	// Migrate makes the store ready. It is called before each attempt to get the lease.
	Migrate(ctx context.Context) error

	// Checkpoint returns the stored checkpoint, or [NoCheckpoint].
	Checkpoint(ctx context.Context, name string) (Checkpoint, error)

	// HoldLease takes or renews the lease, to end after the given span; zero gives it up. It
	// reports false, without waiting, while another has the lease or has locked the checkpoint.
	HoldLease(ctx context.Context, name, holder string, span time.Duration) (held bool, err error)
}

// Subscription is one named reader of the log. All its fields but OnFailure and HasRoom are required.
type Subscription struct {
	// Name names the checkpoint, the lease and the broker's consumer. Any but
	// [eventstore.DefaultConsumer] needs a Log that is an [eventstore.Consumers].
	Name   string
	Log    eventstore.Log
	Store  Store
	Logger zerolog.Logger
	// OnFailure is called each time that the reader fails and has to try again.
	OnFailure func()

	// Lease is how long an instance stays the active one without progress. It must be well above
	// the second that a quiet poll takes. If Apply works outside a transaction that locks the
	// checkpoint, make it longer than BatchTimeout, or a standby may repeat a slow batch.
	Lease time.Duration
	// BatchSize is the most records in a batch, and BatchTimeout the deadline for applying it.
	BatchSize    int
	BatchTimeout time.Duration

	// HasRoom is asked before each batch. While it says no, the reader keeps its lease and reads nothing.
	HasRoom func(ctx context.Context) (bool, error)

	// Apply handles a batch and stores its checkpoint To, on condition that From is still stored.
	// If it cannot, it returns ErrCheckpointMoved or ErrCheckpointLocked.
	Apply func(ctx context.Context, batch Batch) error

	// Relocate finds the reader's place when the log does not hold the stored checkpoint: at the
	// first start, and after an import or a restore. It stores the place on Apply's condition, and
	// returns it. It has no deadline, and reading from search.Log counts as progress.
	Relocate func(ctx context.Context, search Search) (Checkpoint, error)
}

// Batch is the records after the checkpoint From, up to and including To. It is never empty.
type Batch struct {
	Records  []eventstore.Record
	From, To Checkpoint
}

// Run follows the log, or stands by, until the context ends. It reports any failure, and waits it out.
func (s *Subscription) Run(ctx context.Context) {
	holder := rand.Text()
	failed := &failures.Reporter{Logger: s.Logger, Count: s.OnFailure, Message: "the " + s.Name + " has stopped and keeps trying; selling goes on"}
	for {
		f := &follower{Subscription: s, lease: &lease{store: s.Store, name: s.Name, holder: holder}}
		err := f.run(ctx)
		if f.progressed {
			failed.Report(nil)
		}
		delay := retryAfter
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errNoLease):
			delay = standbyEvery
			if f.progressed {
				s.Logger.Info().Msgf("the %s stands by: another instance, a replay or a repair has taken over", s.Name)
			}
		case lostItsPlace(err):
			s.Logger.Info().Err(err).Msgf("the %s goes on from its checkpoint", s.Name)
			if f.progressed {
				delay = batchEvery
			}
		default:
			failed.Report(err)
		}
		if !pause.For(ctx, delay) {
			return
		}
	}
}

// lostItsPlace says that the error is no real failure: resuming from the stored checkpoint mends it.
func lostItsPlace(err error) bool {
	return errors.Is(err, eventstore.ErrGap) || errors.Is(err, ErrCheckpointMoved) || errors.Is(err, ErrCheckpointLocked)
}
