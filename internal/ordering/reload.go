package ordering

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

const (
	// witnessTimeout is how long a reload waits for Postgres before it goes on without.
	witnessTimeout = time.Second
	// reloadTurns bounds memory: a reload holds all of a voucher's orders.
	reloadTurns = 4
)

// Loader rebuilds gates from the log, and halts the vouchers whose log cannot be trusted.
type Loader struct {
	config Config
	turns  chan struct{}
	// witnessFailedAt spares look-ups of unknown ids from each waiting for a Postgres that is down.
	witnessFailedAt atomic.Int64
}

// NewLoader is for commands that maintain gates and do not sell.
func NewLoader(config Config) *Loader {
	return &Loader{config: config, turns: make(chan struct{}, reloadTurns)}
}

// Reload replaces a gate that is missing or stale, or halts the voucher. It leaves alone a gate
// that is live or halted.
func (l *Loader) Reload(ctx context.Context, voucherID string) error {
	return l.reloadAlone(ctx, voucherID, keepHalt)
}

// Rebuild is Reload for a gate in any state. It ends a halt whose cause has gone.
func (l *Loader) Rebuild(ctx context.Context, voucherID string) error {
	if err := l.config.Gate.Invalidate(ctx, voucherID); err != nil {
		return inGate(err)
	}
	return l.reloadAlone(ctx, voucherID, retryHalt)
}

// AcceptLog is Rebuild that takes the log as it is, and so forgets the orders that the log lacks.
func (l *Loader) AcceptLog(ctx context.Context, voucherID string) error {
	return l.reloadAlone(ctx, voucherID, acceptLoss)
}

type haltPolicy int

const (
	keepHalt haltPolicy = iota
	retryHalt
	acceptLoss
)

func (l *Loader) reloadAlone(ctx context.Context, voucherID string, policy haltPolicy) error {
	select {
	case l.turns <- struct{}{}:
		defer func() { <-l.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return l.config.Locks.Do(ctx, "reload:"+voucherID, func(ctx context.Context) error { return l.reload(ctx, voucherID, policy) })
}

func (l *Loader) reload(ctx context.Context, voucherID string, policy haltPolicy) error {
	started := time.Now()
	// The witnesses are read before the log, so that whatever they have seen must be in it.
	gate, err := l.config.Gate.Inspect(ctx, voucherID)
	if err != nil || gate.State == redisscripts.Live || gate.State == redisscripts.Halted && policy == keepHalt {
		return inGate(err)
	}
	var witnessed []domain.Mark
	if policy != acceptLoss {
		witnessed = []domain.Mark{gate.Mark.Mark, l.witness(ctx, voucherID)}
	}
	fold, err := l.FoldSurely(ctx, voucherID, witnessed, nil)
	if err != nil {
		return err
	}
	if fault := fold.Fault(); fault != "" {
		return l.Halt(ctx, voucherID, fault)
	}
	installed, err := l.config.Gate.Install(ctx, voucherID, fold.Sale, fold.mark, gate)
	if installed && fold.Sale.Version > 0 {
		l.config.Metrics.Reloads.Inc()
		l.config.Logger.Info().Str("voucher", voucherID).Int64("version", fold.Sale.Version).
			Dur("took", time.Since(started)).Msg("reloaded the gate from the log")
	}
	return inGate(err)
}

// Halt stops a voucher until an operator decides.
func (l *Loader) Halt(ctx context.Context, voucherID, reason string) error {
	l.config.Metrics.Halts.Inc()
	l.config.Logger.Error().Str("voucher", voucherID).Msg("halting the voucher: " + reason + "; run `voucherd reconcile`")
	if err := l.config.Gate.Halt(ctx, voucherID, reason); err != nil {
		return inGate(err)
	}
	return inGate(l.config.Gate.Watch(ctx, voucherID, time.Now().Add(watchFor)))
}

// witness returns the read model's mark, or the zero Mark if Postgres does not answer.
func (l *Loader) witness(ctx context.Context, voucherID string) domain.Mark {
	bounded, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	mark, err := l.config.ReadModel.Mark(bounded, voucherID)
	if err != nil {
		l.witnessFailedAt.Store(time.Now().UnixNano())
		l.config.Logger.Debug().Err(err).Str("voucher", voucherID).Msg("going on without the mark in Postgres")
	}
	return mark
}

// markUnknown is the short way for an id that no store knows: it leaves a marker in the gate and
// reports true. Anything else needs a reload.
func (l *Loader) markUnknown(ctx context.Context, voucherID, logIdentity string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout+witnessTimeout)
	defer cancel()
	if head, err := l.config.Log.Head(ctx, voucherID); err != nil || !head.Position.IsZero() {
		return false, inLog(err)
	}
	witnessIsUp := time.Since(time.Unix(0, l.witnessFailedAt.Load())) > 2*witnessTimeout
	if witnessIsUp && l.witness(ctx, voucherID).Version > 0 {
		return false, nil
	}
	marked, err := l.config.Gate.Install(ctx, voucherID, &domain.Sale{}, redisscripts.Mark{Log: logIdentity},
		&redisscripts.Snapshot{State: redisscripts.Missing})
	return marked, inGate(err)
}

// Fold is one voucher's log, folded.
type Fold struct {
	Sale *domain.Sale
	// Lacks holds the witnessed marks that the log does not.
	Lacks []domain.Mark
	// Broken names the event at which the fold had to stop.
	Broken error
	// Gap is set if that event skips versions.
	Gap  *Gap
	mark redisscripts.Mark
}

// Gap is a run of versions that the log skips.
type Gap struct {
	// Witnessed says that the gate or Postgres has seen the first committed. Then the log has lost
	// it. Otherwise the event after the gap may as well be forged.
	Witnessed bool
}

// stopAt notes the record that does not follow, for the given reason.
func (f *Fold) stopAt(record *eventstore.Record, why error, witnessed []domain.Mark) {
	due := f.Sale.Version + 1
	if record.Event.Version <= due {
		f.Broken = fmt.Errorf("the event at log position %s must be removed: %w", record.Position, why)
		return
	}
	f.Gap = &Gap{Witnessed: slices.ContainsFunc(witnessed, func(mark domain.Mark) bool { return mark.Version >= due })}
	last := record.Event.Version - 1
	versions := fmt.Sprintf("versions %d to %d", due, last)
	if last == due {
		versions = fmt.Sprintf("version %d", due)
	}
	if f.Gap.Witnessed {
		f.Broken = fmt.Errorf("the log has lost %s and must be restored", versions)
	} else {
		f.Broken = fmt.Errorf("either the log has lost %s and must be restored, or the event at log position %s is forged and must be removed",
			versions, record.Position)
	}
}

// Fault says why the voucher must halt, or is empty.
func (f *Fold) Fault() string {
	switch {
	case f.Broken != nil:
		return f.Broken.Error()
	case len(f.Lacks) > 0:
		return fmt.Sprintf("the log has lost acknowledged events: it lacks version %d (command %s), and ends at version %d",
			f.Lacks[0].Version, f.Lacks[0].CommandID, f.Sale.Version)
	default:
		return ""
	}
}

// FoldSurely folds a voucher's log and looks for marks that were read earlier. It reports one as
// lacking only after a barrier and a second read, since a deposed leader can serve old reads.
//
// The optional visit is called after each event. A second read calls it from version 1 again.
func (l *Loader) FoldSurely(ctx context.Context, voucherID string, witnessed []domain.Mark, visit func(*domain.Sale)) (*Fold, error) {
	fold, err := l.fold(ctx, voucherID, witnessed, visit)
	if err != nil || fold.Broken != nil || len(fold.Lacks) == 0 {
		return fold, inLog(err)
	}
	if err := l.config.Log.Barrier(ctx); err != nil {
		return nil, inLog(err)
	}
	fold, err = l.fold(ctx, voucherID, witnessed, visit)
	return fold, inLog(err)
}

func (l *Loader) fold(ctx context.Context, voucherID string, witnessed []domain.Mark, visit func(*domain.Sale)) (*Fold, error) {
	status, err := l.config.Log.Status(ctx)
	if err = errors.Join(err, status.Usable()); err != nil {
		return nil, err
	}
	fold := &Fold{Sale: &domain.Sale{}, mark: redisscripts.Mark{Log: status.Identity}}
	found := make([]bool, len(witnessed))
	for record, err := range l.config.Log.Read(ctx, voucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		fold.mark.Tail = record.Position
		if !record.IsEvent() || fold.Sale.Holds(&record.Event) {
			reportForeign(&l.config.Logger, voucherID, &record)
			continue
		}
		if err := fold.Sale.Apply(&record.Event); err != nil {
			fold.stopAt(&record, err, witnessed)
			break
		}
		fold.mark.Position = record.Position
		for i, mark := range witnessed {
			found[i] = found[i] || mark == fold.Sale.Mark
		}
		if visit != nil {
			visit(fold.Sale)
		}
	}
	fold.mark.Tally = fold.Sale.Tally
	for i, mark := range witnessed {
		if mark.Version > 0 && !found[i] {
			fold.Lacks = append(fold.Lacks, mark)
		}
	}
	return fold, nil
}

func reportForeign(logger *zerolog.Logger, voucherID string, record *eventstore.Record) {
	why := record.Foreign
	if record.IsEvent() {
		why = fmt.Errorf("a copy of version %d", record.Event.Version)
	}
	logger.Warn().Err(why).Str("voucher", voucherID).Stringer("position", record.Position).Msg("skipped a foreign message in the log")
}
