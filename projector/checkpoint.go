package projector

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
)

// checkpoint names the last record applied.
type checkpoint struct {
	Log      string `db:"log"`
	Position string `db:"position"`
	Digest   string `db:"digest"`
}

// noCheckpoint stands in for a row that has been deleted.
var noCheckpoint = checkpoint{Position: "0"}

var errCheckpointMoved = errors.New("the checkpoint has been moved by a replay or another projector")

// checkpointAt takes the zero Record for the start of the log.
func checkpointAt(logIdentity string, record *eventstore.Record) checkpoint {
	sum := sha256.Sum256(record.Data)
	return checkpoint{Log: logIdentity, Position: record.Position.String(), Digest: hex.EncodeToString(sum[:16])}
}

// position takes what cannot be read for the start, from which nothing is applied twice either.
func (c checkpoint) position() eventstore.Position {
	position, _ := eventstore.ParsePosition(c.Position)
	return position
}

func readCheckpoint(ctx context.Context, db sqlx.QueryerContext) (stored checkpoint, err error) {
	err = sqlx.GetContext(ctx, db, &stored, `SELECT log, position, digest FROM voucherd.checkpoint`)
	if errors.Is(err, sql.ErrNoRows) {
		return noCheckpoint, nil
	}
	return stored, err
}

// lockCheckpoint keeps every other writer out until the transaction ends. If its holder freezes,
// Postgres ends the transaction.
func lockCheckpoint(ctx context.Context, tx *sqlx.Tx) (current checkpoint, err error) {
	if err := execAll(ctx, tx, "SET LOCAL idle_in_transaction_session_timeout = '10s'"); err != nil {
		return current, err
	}
	const lock = `SELECT log, position, digest FROM voucherd.checkpoint FOR UPDATE`
	if err = tx.GetContext(ctx, &current, lock); !errors.Is(err, sql.ErrNoRows) {
		return current, err
	}
	_, err = tx.NamedExecContext(ctx, `INSERT INTO voucherd.checkpoint (log, position, digest)
		VALUES (:log, :position, :digest) ON CONFLICT DO NOTHING`, noCheckpoint)
	if err == nil {
		err = tx.GetContext(ctx, &current, lock)
	}
	return current, err
}

func storeCheckpoint(ctx context.Context, tx *sqlx.Tx, c checkpoint) error {
	_, err := tx.ExecContext(ctx, `UPDATE voucherd.checkpoint SET log = $1, position = $2, digest = $3`, c.Log, c.Position, c.Digest)
	return err
}

// advance runs work and moves the checkpoint in one transaction, if it is still at from.
func (s *Store) advance(ctx context.Context, from, to checkpoint, work func(*sqlx.Tx) error) error {
	return s.transact(ctx, nil, func(tx *sqlx.Tx) error {
		current, err := lockCheckpoint(ctx, tx)
		if err != nil {
			return err
		}
		if current != from {
			return errCheckpointMoved
		}
		if err := work(tx); err != nil {
			return err
		}
		return storeCheckpoint(ctx, tx, to)
	})
}

// resume returns the checkpoint to go on from. If the log does not hold the stored one, as after an
// import or a restore, it finds each voucher's place again, and stalls those that the log has lost.
func (s *Store) resume(ctx context.Context, log eventstore.Log) (checkpoint, []Stall, error) {
	stored, err := readCheckpoint(ctx, s.db)
	if err != nil {
		return stored, nil, err
	}
	status, err := log.Status(ctx)
	if err = errors.Join(err, status.Usable()); err != nil {
		return stored, nil, err
	}
	if !stored.position().IsZero() {
		for record, err := range log.Read(ctx, "", stored.position()) {
			if err != nil || checkpointAt(status.Identity, &record) == stored {
				return stored, nil, err
			}
			break
		}
	}

	marks, err := readMarks(ctx, s.db, liveSchema, "id NOT IN (SELECT voucher_id FROM voucherd.stalled)")
	if err != nil {
		return stored, nil, err
	}
	last, missing, err := locate(ctx, log, marks)
	if err == nil && len(missing) > 0 { // A deposed leader can serve old reads.
		if err = log.Barrier(ctx); err == nil {
			last, missing, err = locate(ctx, log, marks)
		}
	}
	if err != nil {
		return stored, nil, err
	}
	found, stalls := checkpointAt(status.Identity, &last), missing.stalls()
	err = s.advance(ctx, stored, found, func(tx *sqlx.Tx) error { return recordStalls(ctx, tx, liveSchema, stalls) })
	return found, stalls, err
}

func readMarks(ctx context.Context, db sqlx.QueryerContext, schema, condition string) (map[string]domain.Mark, error) {
	var rows []markRow
	err := sqlx.SelectContext(ctx, db, &rows, "SELECT id, version, command_id FROM "+schema+".vouchers WHERE "+condition)
	marks := make(map[string]domain.Mark, len(rows))
	for i := range rows {
		marks[rows[i].ID] = rows[i].mark()
	}
	return marks, err
}

// locate returns the last record up to which everything has been applied, and the marks that the
// log lacks.
func locate(ctx context.Context, log eventstore.Log, marks map[string]domain.Mark) (last eventstore.Record, missing markSet, err error) {
	missing = markSet{}
	missing.add(marks)
	if len(missing) == 0 {
		return last, missing, nil
	}
	behind := false
	for record, err := range log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return last, nil, err
		}
		missing.strike(&record)
		if behind = behind || record.Event.Version > marks[record.Event.VoucherID].Version; !behind {
			last = record
		} else if len(missing) == 0 {
			break
		}
	}
	return last, missing, nil
}

// markSet holds events that a witness has seen and that are yet to be found in the log.
type markSet map[voucherMark]bool

type voucherMark struct {
	voucherID string
	domain.Mark
}

func (m markSet) add(marks map[string]domain.Mark) {
	for id, mark := range marks {
		if mark.Version > 0 {
			m[voucherMark{id, mark}] = true
		}
	}
}

func (m markSet) strike(record *eventstore.Record) {
	delete(m, voucherMark{record.Event.VoucherID, record.Event.Mark()})
}

func (m markSet) stalls() []Stall {
	var stalls []Stall
	for mark := range m {
		cause := fmt.Errorf("%w: the log has lost version %d (command %s)", domain.ErrBroken, mark.Version, mark.CommandID)
		stalls = append(stalls, Stall{VoucherID: mark.voucherID, Cause: cause})
	}
	return stalls
}
