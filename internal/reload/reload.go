// Package reload rebuilds a voucher's gate from the log, and halts a voucher whose log cannot be
// trusted.
//
// The new gate is written under temporary names and switched to in one step, so a reload that dies
// leaves the old gate out of service and nothing else. The next request reloads again.
//
// Reading a voucher needs only a summary (summary.go). Reloads of different sizes do not wait for
// each other (lanes.go), a large one keeps its records in Redis as it goes (piecewise.go), and
// a full Redis gives up its idle vouchers (room.go).
package reload

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/lock"
	"voucherd/internal/metrics"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

// WatchFor is how long the reconciler looks after a voucher that has been written to or halted.
const WatchFor = 10 * time.Minute

// ClocksApart is the difference from which two clocks count as disagreeing. The gate's scripts refuse
// a caller from the same difference on.
const ClocksApart = time.Minute

// Config wires a Loader.
type Config struct {
	Gate *redisscripts.Gate
	Log  eventstore.Log
	// Halts keeps each halt in the log's server, where it outlives the gate.
	Halts HaltBook
	// ReadModel is a witness of what the log once held, as the gate is.
	ReadModel Witness
	Locks     Locker
	Logger    zerolog.Logger
	Metrics   *metrics.Set
}

// Locker lets only one process do a piece of work. That only saves effort: nothing is unsafe without it.
type Locker interface {
	// Do waits for the named lock and runs work, whose context ends if the lock is lost.
	Do(ctx context.Context, name string, work func(context.Context) error) error
	// Try is Do without the waiting. It reports whether work ran.
	Try(ctx context.Context, name string, work func(context.Context) error) (bool, error)
}

// Loader reloads and halts. It is safe for concurrent use.
type Loader struct {
	config Config
	// Summaries have lanes of their own, so that no crawler holds up the reload of a sale.
	reloads, summaries lanes
	witnessSlots       chan struct{}
	makingRoom         singleflight.Group
	// roomLogger is sampled, since a Redis that stays full is tried many times a second.
	roomLogger zerolog.Logger
	// witnessSilentAt is when Postgres last timed out, in Unix nanoseconds, or zero. Look-ups then skip it,
	// instead of each waiting for it in turn.
	witnessSilentAt atomic.Int64
}

// New returns a Loader, which needs no closing.
func New(config Config) *Loader {
	return &Loader{
		config: config, reloads: newLanes(), summaries: newLanes(), witnessSlots: make(chan struct{}, witnessSlots),
		roomLogger: config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
}

type haltPolicy int

const (
	keepHalt haltPolicy = iota
	retryHalt
	acceptLoss
)

// job is one reload.
type job struct {
	voucherID string
	policy    haltPolicy
	// summaryOnly leaves the records out of the gate.
	summaryOnly bool
}

// Reload replaces a gate that is missing, stale or a summary, or halts the voucher. It leaves alone
// a gate that is live or halted.
func (l *Loader) Reload(ctx context.Context, voucherID string) error {
	return l.run(ctx, job{voucherID: voucherID, policy: keepHalt})
}

// Rebuild is Reload for a gate in any state. It ends a halt whose cause has gone.
func (l *Loader) Rebuild(ctx context.Context, voucherID string) error {
	if err := l.config.Gate.Invalidate(ctx, voucherID); err != nil {
		return outage.InGate(err)
	}
	return l.run(ctx, job{voucherID: voucherID, policy: retryHalt})
}

// AcceptLog is Rebuild that takes the log as it is, and so forgets the orders that the log lacks.
func (l *Loader) AcceptLog(ctx context.Context, voucherID string) error {
	return l.run(ctx, job{voucherID: voucherID, policy: acceptLoss})
}

// RecheckLog folds a voucher's log again after the projector has stalled on it. If the log is at
// fault and not only the rows, the voucher halts. Should this fail, the reconciler sees the stall.
func (l *Loader) RecheckLog(ctx context.Context, voucherID string, cause error) {
	if !errors.Is(cause, domain.ErrBroken) {
		return
	}
	err := l.config.Gate.Invalidate(ctx, voucherID)
	if err == nil {
		err = l.Reload(ctx, voucherID)
	}
	if err != nil {
		l.config.Logger.Warn().Err(err).Str("voucher", voucherID).Msg("could not check the log of a stalled voucher")
	}
}

func (l *Loader) run(ctx context.Context, j job) error {
	all := l.reloads
	if j.summaryOnly {
		all = l.summaries
	}
	return l.inLane(ctx, all, j.voucherID, func(limit int64) error {
		return l.underLock(ctx, "reload:"+j.voucherID, func(ctx context.Context) error { return l.reload(ctx, j, limit) })
	})
}

// underLock runs work under the lock, or without it if the lock's server is down or full. On a cluster, the
// voucher's own server may still be well.
func (l *Loader) underLock(ctx context.Context, name string, work func(context.Context) error) error {
	err := l.config.Locks.Do(ctx, name, work)
	if errors.Is(err, lock.ErrUnreachable) {
		return work(ctx)
	}
	return err
}

func (l *Loader) reload(ctx context.Context, j job, eventLimit int64) error {
	started := time.Now()
	// The witnesses are read before the log, so that whatever they have seen must be in it.
	gate, err := l.config.Gate.Inspect(ctx, j.voucherID)
	if err != nil || gate.State == redisscripts.Live || j.summaryOnly && gate.State == redisscripts.Summary {
		return outage.InGate(err)
	}
	noted, readModel, err := l.askWitnesses(ctx, j.voucherID)
	if err != nil {
		return err
	}
	if j.policy == keepHalt && (gate.State == redisscripts.Halted || noted.Reason != "") {
		return l.keepHalted(ctx, j.voucherID, gate, noted)
	}
	var witnessed []domain.Mark
	if j.policy != acceptLoss {
		witnessed = append([]domain.Mark{gate.Mark.Mark, gate.EarlierMark, readModel}, noted.Marks...)
	}
	if eventLimit == anyNumber && !j.summaryOnly && noted.Reason == "" {
		if err := l.reloadPiecewise(ctx, j.voucherID, witnessed, gate); !errors.Is(err, errNeedsFullFold) {
			return err
		}
	}
	fold, err := l.foldSale(ctx, j.voucherID, witnessed, eventLimit)
	if err != nil {
		return err
	}
	if fault := fold.Fault(); fault != "" {
		return l.Halt(ctx, j.voucherID, Halt{Reason: fault, Marks: fold.Lacks, Terms: gate.Terms})
	}
	if err := l.liftNote(ctx, j.voucherID, noted); err != nil {
		return err
	}
	if j.summaryOnly {
		return l.installSummary(ctx, j.voucherID, &fold.State.Voucher, markOf(fold), gate)
	}
	return l.install(ctx, j.voucherID, fold, started, func(mark redisscripts.Mark) (bool, error) {
		return l.config.Gate.InstallBriefly(ctx, j.voucherID, fold.State, mark, gate)
	})
}

func markOf(fold *history.Verified) redisscripts.Mark {
	return redisscripts.Mark{Log: fold.Log, Position: fold.Position, Tail: fold.Tail, Tally: fold.State.Tally}
}

// install ends a reload: it calls write to replace the gate, and then counts and logs that.
func (l *Loader) install(ctx context.Context, voucherID string, fold *history.Verified, started time.Time, write func(redisscripts.Mark) (bool, error)) error {
	var installed bool
	err := l.withRoom(ctx, voucherID, func() (err error) {
		installed, err = write(markOf(fold))
		return err
	})
	if installed && fold.State.Version > 0 {
		l.config.Metrics.Reloads.Inc()
		l.config.Logger.Info().Str("voucher", voucherID).Int64("version", fold.State.Version).
			Dur("took", time.Since(started)).Msg("reloaded the gate from the log")
	}
	return outage.InGate(err)
}

func (l *Loader) foldSale(ctx context.Context, voucherID string, witnessed []domain.Mark, eventLimit int64) (*history.Verified, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var events int64
	fold, err := history.FoldVerified(ctx, l.config.Log, voucherID, history.Verification{
		Witnessed: witnessed, OnSkip: history.LogSkips(l.config.Logger, voucherID),
		OnApplied: func(*domain.Sale, *domain.Event) {
			events++
			if events > eventLimit {
				stop()
			}
		},
	})
	if err != nil && events > eventLimit {
		return nil, errOutgrown
	}
	return fold, outage.InLog(err)
}

// withRoom writes again after it has made room in a full Redis, which spares a reload another fold.
func (l *Loader) withRoom(ctx context.Context, voucherID string, write func() error) error {
	const maxTries = 10
	for try := 1; ; try++ {
		err := write()
		if !redisscripts.IsFull(err) || try == maxTries || !l.MakeRoom(ctx, voucherID) {
			return err
		}
	}
}
