package projector

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
)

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
