package projector

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/internal/pairing"
)

// Pairing returns the read model as a follower of the log, for voucherd's own commands.
func (s *Store) Pairing() pairing.Follower { return follower{s} }

type follower struct{ *Store }

// getOrNone gives the zero value if there is no row, or no table yet.
func getOrNone[T any](ctx context.Context, s *Store, query string, args ...any) (T, error) {
	var value T
	err := s.db.GetContext(ctx, &value, query, args...)
	if errors.Is(err, sql.ErrNoRows) || isUnmigrated(err) {
		err = nil
	}
	return value, err
}

func (f follower) Stamp(ctx context.Context) ([]byte, error) {
	return getOrNone[[]byte](ctx, f.Store, `SELECT stamp FROM voucherd.stamp`)
}

func (f follower) SetStamp(ctx context.Context, stamp []byte) (bool, error) {
	return getOrNone[bool](ctx, f.Store, `INSERT INTO voucherd.stamp (stamp) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET stamp = excluded.stamp RETURNING true`, string(stamp))
}

func (f follower) MarkInUse(ctx context.Context, span time.Duration) error {
	// Every instance calls this each second. The condition skips the write if another has just made it.
	_, err := getOrNone[bool](ctx, f.Store, `
		UPDATE voucherd.stamp SET in_use_until = clock_timestamp() + make_interval(secs => $1)
		WHERE abs(extract(epoch FROM in_use_until - clock_timestamp()) - $1) > 0.5 RETURNING true`, span.Seconds())
	return err
}

func (f follower) InUse(ctx context.Context) (bool, error) {
	// A mark that is far ahead is from before the server's clock was set back.
	return getOrNone[bool](ctx, f.Store, `
		SELECT in_use_until BETWEEN clock_timestamp() AND clock_timestamp() + interval '1 minute' FROM voucherd.stamp`)
}

func (f follower) Traces(ctx context.Context) ([]pairing.Trace, error) {
	var traces []pairing.Trace
	err := f.transact(ctx, &sql.TxOptions{ReadOnly: true}, func(tx *sqlx.Tx) (err error) {
		traces, err = readTraces(ctx, tx)
		return err
	})
	if isUnmigrated(err) {
		return nil, nil
	}
	return traces, err
}

func readTraces(ctx context.Context, tx *sqlx.Tx) ([]pairing.Trace, error) {
	var rows []markRow
	if err := tx.SelectContext(ctx, &rows, `SELECT id, version, command_id FROM voucherd.vouchers`); err != nil {
		return nil, err
	}
	checkpoint, err := projectorCheckpoint(ctx, tx)
	traces := make([]pairing.Trace, len(rows))
	for i := range rows {
		traces[i] = pairing.Trace{VoucherID: rows[i].ID, Mark: rows[i].mark(), Log: checkpoint.Log}
	}
	return traces, err
}

// Recall can answer only for a VoucherOrdered, since only that leaves a row with the event's own id.
func (f follower) Recall(ctx context.Context, event *domain.Event) (pairing.Recollection, error) {
	if event.Type != domain.VoucherOrdered {
		return pairing.CannotTell, nil
	}
	seen, err := getOrNone[bool](ctx, f.Store, `SELECT true FROM voucherd.orders WHERE voucher_id = $1 AND id = $2`,
		event.VoucherID, int64(event.OrderID))
	if seen {
		return pairing.Seen, nil
	}
	return pairing.NotSeen, err
}
