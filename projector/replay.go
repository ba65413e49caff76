package projector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/projector/internal/pgconn"
)

var schemaName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)

// Replay describes a rebuild of the read model.
type Replay struct {
	Log    eventstore.Log
	Logger zerolog.Logger
	// Into names a schema to build beside the live one. Empty replaces the live tables.
	Into string
	// Until, unless zero, leaves out the events after it. It needs Into.
	Until domain.Time
	// GateMarks are the gate's marks, read before the call. The log must hold them.
	GateMarks map[string]domain.Mark
	// OnProgress, if set, is told how many records have been applied.
	OnProgress func(records int64)
}

// LostError is a refusal to overwrite what may be the last trace of acknowledged orders.
type LostError struct{ VoucherIDs []string }

func (e *LostError) Error() string {
	return "the log lacks events that the gate or Postgres has seen of " + strings.Join(e.VoucherIDs, ", ")
}

// Replay fills shadow tables from the log while the live ones serve, and switches in one
// transaction. Until then nothing that readers see has changed. It returns the vouchers that could
// not be followed to their end.
func (s *Store) Replay(ctx context.Context, replay Replay) ([]Stall, error) {
	// Postgres reads an unquoted name in lower case, and so will those who query the schema.
	replay.Into = strings.ToLower(replay.Into)
	switch {
	case replay.Into == "" && replay.Until != 0:
		return nil, errors.New("a replay up to a moment needs a schema of its own")
	case replay.Into != "" && !schemaName.MatchString(replay.Into):
		return nil, fmt.Errorf("%q is no schema name: use letters, digits and _, and begin with a letter", replay.Into)
	case slices.Contains([]string{liveSchema, shadowSchema, replacedSchema}, replay.Into):
		return nil, fmt.Errorf("the schema %s is voucherd's own: choose another name", replay.Into)
	}
	if err := s.Migrate(ctx); err != nil {
		return nil, err
	}
	ctx = pgconn.LongWork(ctx)
	r := &replayer{Replay: replay, store: s, target: liveSchema, missing: history.Marks{}, pastUntil: map[string]bool{}}
	if replay.Into != "" {
		r.target = replay.Into
	}
	err := s.transact(ctx, nil, func(lock *sqlx.Tx) error {
		if err := execAll(ctx, lock, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		if alone, err := tryReplayLock(ctx, lock); err != nil || !alone {
			return cmp.Or(err, errors.New("another replay is running on this database"))
		}
		defer s.dropShadow(ctx)
		return r.run(ctx)
	})
	return r.stalls, err
}

// tryReplayLock keeps replays out until the transaction ends, unless one is running.
func tryReplayLock(ctx context.Context, tx *sqlx.Tx) (locked bool, err error) {
	err = tx.GetContext(ctx, &locked, `SELECT pg_try_advisory_xact_lock($1)`, int64(replayLock))
	return locked, err
}

type replayer struct {
	Replay
	store    *Store
	target   string
	identity string
	// missing has the marks of the gate and the live tables that the log has not shown yet.
	missing history.Marks
	last    eventstore.Record
	applied int64
	stalls  []Stall
	// pastUntil has the vouchers that have reached Until. A repair may set their time back later.
	pastUntil map[string]bool
}

func (r *replayer) run(ctx context.Context) error {
	if r.Into == "" { // The marks are read before the log, so that the log must hold them.
		marks, err := readMarks(ctx, r.store.db, liveSchema, "true")
		if err != nil {
			return err
		}
		r.missing.Add(marks)
		r.missing.Add(r.GateMarks)
	}
	status, err := history.Status(ctx, r.Log)
	if err != nil {
		return err
	}
	r.identity = status.Identity

	var laterIndexes []string
	err = r.store.transact(ctx, nil, func(tx *sqlx.Tx) (err error) {
		if err := checkTarget(ctx, tx, r.target); err != nil {
			return err
		}
		laterIndexes, err = createShadow(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	for _, stage := range []func(context.Context) error{
		r.fillVerified,
		func(ctx context.Context) error { return r.store.indexShadow(ctx, laterIndexes) },
		r.fill,
		r.switchOver,
	} {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fill brings the shadow tables up to the log's end, a transaction a batch.
func (r *replayer) fill(ctx context.Context) error {
	return history.ReadBatches(ctx, r.Log, "", r.last.Position.Next(), func(records []eventstore.Record) error {
		return r.store.transact(ctx, nil, func(tx *sqlx.Tx) error {
			// Only the switch has to be durable, and it syncs all that came before.
			if err := execAll(ctx, tx, "SET LOCAL synchronous_commit = off"); err != nil {
				return err
			}
			return r.apply(ctx, tx, records)
		})
	})
}

func (r *replayer) apply(ctx context.Context, tx *sqlx.Tx, records []eventstore.Record) error {
	reportForeign(&r.Logger, records)
	r.last = records[len(records)-1]
	r.applied += int64(len(records))
	for i := 0; i < len(records) && len(r.missing) > 0; i++ {
		r.missing.Strike(&records[i])
	}
	if r.Until != 0 {
		records = slices.DeleteFunc(records, func(record eventstore.Record) bool {
			if record.Event.At > r.Until {
				r.pastUntil[record.VoucherID()] = true
			}
			return r.pastUntil[record.VoucherID()]
		})
	}
	stalls, err := apply(ctx, tx, shadowSchema, records)
	if err == nil {
		r.stalls, err = lastingStalls(ctx, tx, shadowSchema, append(r.stalls, stalls...))
	}
	if err == nil && r.OnProgress != nil {
		r.OnProgress(r.applied)
	}
	return err
}

// fillVerified is fill that fails if the log has lost a mark.
func (r *replayer) fillVerified(ctx context.Context) error {
	err := history.ReadVerified(ctx, r.Log, func() (bool, error) {
		err := r.fill(ctx)
		return len(r.missing) > 0, err
	})
	if err == nil && len(r.missing) > 0 {
		return &LostError{VoucherIDs: r.missing.VoucherIDs()}
	}
	return err
}

// checkReached refuses shadow tables that are behind a mark of the gate or of the live tables. That
// happens even though the log holds the mark, if an event before it has been deleted.
func (r *replayer) checkReached(ctx context.Context, tx *sqlx.Tx) error {
	live, err := readMarks(ctx, tx, liveSchema, "true")
	if err != nil {
		return err
	}
	shadow, err := readMarks(ctx, tx, shadowSchema, "true")
	if err != nil {
		return err
	}
	witnessed, short := history.Marks{}, map[string]bool{}
	witnessed.Add(live)
	witnessed.Add(r.GateMarks)
	for mark := range witnessed {
		if reached := shadow[mark.VoucherID]; reached.Version <= mark.Version && reached != mark.Mark {
			short[mark.VoucherID] = true
		}
	}
	for _, stall := range r.stalls {
		if short[stall.VoucherID] && !errors.Is(stall.Cause, domain.ErrBroken) {
			return fmt.Errorf("nothing was overwritten, since voucher %s would lose rows: %w", stall.VoucherID, stall.Cause)
		}
	}
	if len(short) > 0 {
		return &LostError{VoucherIDs: slices.Sorted(maps.Keys(short))}
	}
	return nil
}
