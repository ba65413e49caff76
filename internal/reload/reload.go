// Package reload rebuilds a voucher's gate from the log, and halts a voucher whose log cannot be
// trusted.
//
// The new gate is written under temporary names and switched to in one step, so a reload that dies
// leaves the old gate out of service and nothing else. The next request reloads again.
package reload

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/metrics"
	"voucherd/internal/outage"
	"voucherd/redisscripts"
)

// reloadSlots bounds memory: a reload holds all of a voucher's orders.
const reloadSlots = 4

// WatchFor is how long the reconciler looks after a voucher that has been written to or halted.
const WatchFor = 10 * time.Minute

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

// Locker keeps work to one process. It only saves work: nothing is unsafe without it.
type Locker interface {
	// Do waits for the named lock and runs work, whose context ends if the lock is lost.
	Do(ctx context.Context, name string, work func(context.Context) error) error
	// Try is Do without the waiting. It reports whether work ran.
	Try(ctx context.Context, name string, work func(context.Context) error) (bool, error)
}

// Loader reloads and halts. It is safe for concurrent use.
type Loader struct {
	config Config
	slots  chan struct{}
	// witnessFailedAt spares look-ups of unknown ids from each waiting for a Postgres that is down.
	witnessFailedAt atomic.Int64
}

// New returns a Loader, which needs no closing.
func New(config Config) *Loader {
	return &Loader{config: config, slots: make(chan struct{}, reloadSlots)}
}

type haltPolicy int

const (
	keepHalt haltPolicy = iota
	retryHalt
	acceptLoss
)

// Reload replaces a gate that is missing or stale, or halts the voucher. It leaves alone a gate
// that is live or halted.
func (l *Loader) Reload(ctx context.Context, voucherID string) error {
	return l.reloadUnderLock(ctx, voucherID, keepHalt)
}

// Rebuild is Reload for a gate in any state. It ends a halt whose cause has gone.
func (l *Loader) Rebuild(ctx context.Context, voucherID string) error {
	if err := l.config.Gate.Invalidate(ctx, voucherID); err != nil {
		return outage.InGate(err)
	}
	return l.reloadUnderLock(ctx, voucherID, retryHalt)
}

// AcceptLog is Rebuild that takes the log as it is, and so forgets the orders that the log lacks.
func (l *Loader) AcceptLog(ctx context.Context, voucherID string) error {
	return l.reloadUnderLock(ctx, voucherID, acceptLoss)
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

func (l *Loader) reloadUnderLock(ctx context.Context, voucherID string, policy haltPolicy) error {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return l.config.Locks.Do(ctx, "reload:"+voucherID, func(ctx context.Context) error { return l.reload(ctx, voucherID, policy) })
}

func (l *Loader) reload(ctx context.Context, voucherID string, policy haltPolicy) error {
	started := time.Now()
	// The witnesses are read before the log, so that whatever they have seen must be in it.
	gate, err := l.config.Gate.Inspect(ctx, voucherID)
	if err != nil {
		return outage.InGate(err)
	}
	if gate.State == redisscripts.Live {
		return nil
	}
	noted, err := l.NotedHalt(ctx, voucherID)
	if err != nil {
		return err
	}
	if policy == keepHalt && (gate.State == redisscripts.Halted || noted.Reason != "") {
		return l.keepHalted(ctx, voucherID, gate, noted)
	}
	check := history.Verification{OnSkip: history.LogSkips(l.config.Logger, voucherID)}
	if policy != acceptLoss {
		check.Witnessed = append([]domain.Mark{gate.Mark.Mark, gate.EarlierMark, l.readModelMark(ctx, voucherID)}, noted.Marks...)
	}
	fold, err := history.FoldVerified(ctx, l.config.Log, voucherID, check)
	if err != nil {
		return outage.InLog(err)
	}
	if fault := fold.Fault(); fault != "" {
		return l.Halt(ctx, voucherID, Halt{Reason: fault, Marks: fold.Lacks, Terms: gate.Terms})
	}
	if err := l.liftNote(ctx, voucherID, noted); err != nil {
		return err
	}
	sale := fold.State
	mark := redisscripts.Mark{Log: fold.Log, Position: fold.Position, Tail: fold.Tail, Tally: sale.Tally}
	installed, err := l.config.Gate.Install(ctx, voucherID, sale, mark, gate)
	if installed && sale.Version > 0 {
		l.config.Metrics.Reloads.Inc()
		l.config.Logger.Info().Str("voucher", voucherID).Int64("version", sale.Version).
			Dur("took", time.Since(started)).Msg("reloaded the gate from the log")
	}
	return outage.InGate(err)
}
