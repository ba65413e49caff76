package projector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/sales"
)

// Stall is a voucher whose events the read model cannot apply.
type Stall struct {
	VoucherID string
	// Cause is a [domain.ErrBroken] if the log may be at fault, and not only the rows.
	Cause error
}

// voucherChange is what one batch does to one voucher.
type voucherChange struct {
	voucher domain.Voucher
	// storedStall is the reason of a stall from an earlier batch. newStall is the cause of one from this batch.
	storedStall string
	newStall    error
	// stallIsOver says that a repair has passed over the event of storedStall.
	stallIsOver bool

	// applied says that the voucher has taken an event. termsChanged says that one has changed its terms
	// or its draw, so that the whole row must be written.
	applied, termsChanged bool
	// createdAt is set if the batch has the voucher's first event.
	createdAt domain.Time
	// ordersRepriced says that a repair has replaced terms which the rows of orders and sales have copied.
	ordersRepriced bool
	// placed are new rows, and moved are changes to rows of earlier batches.
	placed []*orderChange
	moved  []*orderChange
	byID   map[domain.ID]*orderChange
	// storedRows has the rows of the orders that the batch unredeems or restates.
	storedRows map[domain.ID]domain.Order
	entries    []*entryChange
	byTicket   map[domain.Ticket]*entryChange
	// sales is what the batch adds to each minute. With hasRestatement, it may also take away.
	sales          sales.ByMinute
	hasRestatement bool
}

type orderChange struct {
	domain.Order
	// fromStatus is the status that the row must have before the change.
	fromStatus domain.Status
	// isWhole says that Order is the whole row, and not only what has changed.
	isWhole bool
	terms   *domain.Terms
}

// errRowsAhead means that a repair has passed over events which the rows have.
var errRowsAhead = errors.New("the log has been repaired, and the rows still have events that it had lost")

// errRowsDiffer means that Postgres lacks rows that the events build on.
var errRowsDiffer = errors.New("rows of orders or entries are missing or in another status")

// isDataError says that the batch itself is at fault, so that trying it again cannot help.
func isDataError(err error) bool {
	if failure := pq.As(err); failure != nil {
		const badValue, brokenConstraint, overLimit = "22", "23", "54"
		class := failure.Code.Class()
		return class == badValue || class == brokenConstraint || class == overLimit
	}
	return errors.Is(err, errRowsDiffer)
}

// apply projects records into a schema's tables, and skips the versions that are there. A voucher
// that cannot take its events is stalled, and the others go on.
func apply(ctx context.Context, tx *sqlx.Tx, schema string, records []eventstore.Record) ([]Stall, error) {
	present := map[string]bool{}
	for i := range records {
		if history.Claim(&records[i]) > 0 {
			present[records[i].VoucherID()] = true
		}
	}
	if len(present) == 0 {
		return nil, nil
	}
	ids := slices.Sorted(maps.Keys(present))
	byVoucher, err := loadVouchers(ctx, tx, relationsOf(schema), ids)
	if err != nil {
		return nil, err
	}
	if err := loadStoredRows(ctx, tx, schema, records, byVoucher); err != nil {
		return nil, err
	}
	for i := range records {
		if record := &records[i]; history.Claim(record) > 0 {
			byVoucher[record.VoucherID()].add(record)
		}
	}
	changes := make([]*voucherChange, len(ids))
	for i, id := range ids {
		changes[i] = byVoucher[id]
	}
	if err := writeOrStall(ctx, tx, schema, changes); err != nil {
		return nil, err
	}
	var stalls []Stall
	for _, id := range ids {
		if cause := byVoucher[id].newStall; cause != nil {
			stalls = append(stalls, Stall{VoucherID: id, Cause: cause})
		}
	}
	return stalls, recordStalls(ctx, tx, schema, stalls)
}

// loadVouchers returns an entry for each id, whether or not it has a row.
func loadVouchers(ctx context.Context, tx *sqlx.Tx, from relations, ids []string) (map[string]*voucherChange, error) {
	vouchers, err := selectVouchers(ctx, tx, "SELECT "+voucherSelectList+" FROM "+from.vouchers+" WHERE id = ANY($1)", pq.StringArray(ids))
	if err != nil {
		return nil, err
	}
	var stalls []struct {
		VoucherID string `db:"voucher_id"`
		Reason    string `db:"reason"`
	}
	err = tx.SelectContext(ctx, &stalls, "SELECT voucher_id, reason FROM "+from.stalled+" WHERE voucher_id = ANY($1)", pq.StringArray(ids))
	changes := make(map[string]*voucherChange, len(ids))
	for _, id := range ids {
		changes[id] = &voucherChange{byID: map[domain.ID]*orderChange{}, byTicket: map[domain.Ticket]*entryChange{}, sales: sales.ByMinute{}}
	}
	for i := range vouchers {
		changes[vouchers[i].ID].voucher = vouchers[i]
	}
	for _, stall := range stalls {
		changes[stall.VoucherID].storedStall = stall.Reason
	}
	return changes, err
}

// loadStoredRows reads the rows of the orders that the records unredeem or restate. An undo copies the
// redemption, and a restatement takes the order's earlier steps out of the sales. The events do not have those.
func loadStoredRows(ctx context.Context, tx *sqlx.Tx, schema string, records []eventstore.Record, byVoucher map[string]*voucherChange) error {
	var events []*domain.Event
	for i := range records {
		if event := &records[i].Event; records[i].IsEvent() && needsStoredRow(event) {
			events = append(events, event)
			byVoucher[records[i].VoucherID()].storedRows = map[domain.ID]domain.Order{}
		}
	}
	if len(events) == 0 {
		return nil
	}
	if err := execAll(ctx, tx, joinByIndex); err != nil {
		return err
	}
	rows, err := selectAll(ctx, tx, (*orderRow).order,
		"SELECT "+orderSelectList+" FROM "+schema+".orders JOIN unnest($1::text[], $2::bigint[]) AS m(voucher_id, id) USING (voucher_id, id)",
		arrayOf(events, func(e *domain.Event) string { return e.VoucherID }),
		arrayOf(events, func(e *domain.Event) int64 { return int64(e.OrderID) }))
	for _, row := range rows {
		byVoucher[row.VoucherID].storedRows[row.ID] = row
	}
	return err
}

func needsStoredRow(event *domain.Event) bool {
	return event.Type == domain.OrderUnredeemed || event.Restatement != nil && event.Restatement.Was != ""
}

// add applies one record in memory, or sets newStall. It skips a version that the rows have already.
func (c *voucherChange) add(record *eventstore.Record) {
	event := &record.Event
	if history.Claim(record) <= c.voucher.Version {
		return
	}
	if event.Repair != nil && event.After() == c.voucher.Version {
		c.stallIsOver = c.stallIsOver || c.storedStall != ""
		c.storedStall, c.newStall = "", nil
	}
	if c.storedStall != "" || c.newStall != nil {
		return
	}
	from, _ := event.Transition()
	order := c.byID[event.OrderID]
	isFirst, price, validFor := c.voucher.Version == 0, c.voucher.Price(), c.voucher.ValidFor
	var err error
	switch {
	case !record.IsEvent():
		err = domain.Errorf(domain.ErrBroken, "%v", record.Foreign)
	case event.PassesOver(c.voucher.Version):
		err = errRowsAhead
	case order != nil && (order.Status != from || order.UserID != event.UserID):
		err = domain.Errorf(domain.ErrBroken, "%s does not fit order %s, which is %s", event.Type, order.ID, order.Status)
	case event.Ticket != "" && !c.fitsEntry(event):
		err = domain.Errorf(domain.ErrBroken, "%s does not fit ticket %s", event.Type, event.Ticket)
	default:
		err = c.voucher.Apply(event)
	}
	if err != nil {
		c.newStall = fmt.Errorf("the event at log position %s cannot be applied: %w", record.Position, err)
		return
	}
	c.applied = true
	if isFirst {
		c.createdAt = event.At
	}
	if event.Terms != nil || event.Draw != nil {
		c.termsChanged = true
		c.ordersRepriced = c.ordersRepriced || c.voucher.Orders > 0 && (price != c.voucher.Price() || validFor != c.voucher.ValidFor)
	}
	if event.Ticket != "" {
		c.changeEntry(event)
	}
	if event.OrderID != 0 {
		c.changeOrder(event)
	}
}

func (c *voucherChange) changeOrder(event *domain.Event) {
	order := c.byID[event.OrderID]
	if order == nil {
		order = c.beginOrderChange(event)
	}
	if event.Restatement != nil {
		c.restate(order, event)
		return
	}
	order.Apply(event)
	c.sales.AddStep(event)
}

// restate counts the order's steps at their original times, in the place of those that it had.
func (c *voucherChange) restate(order *orderChange, event *domain.Event) {
	c.sales.RemoveOrder(&order.Order)
	order.Apply(event)
	c.sales.AddOrder(&order.Order)
	order.isWhole, c.hasRestatement = true, true
}

// beginOrderChange is for an order's first event in the batch.
func (c *voucherChange) beginOrderChange(event *domain.Event) *orderChange {
	from, _ := event.Transition()
	order := &orderChange{
		Order: domain.Order{ID: event.OrderID, VoucherID: event.VoucherID, UserID: event.UserID}, fromStatus: from, terms: &c.voucher.Terms,
	}
	if row, loaded := c.storedRows[event.OrderID]; loaded && row.UserID == event.UserID {
		order.Order, order.isWhole = row, true
	}
	c.byID[event.OrderID] = order
	if from == "" {
		c.placed = append(c.placed, order)
	} else {
		c.moved = append(c.moved, order)
	}
	return order
}

// writeOrStall writes all changes together, and if Postgres refuses them, halves them until it has
// found the vouchers at fault.
func writeOrStall(ctx context.Context, tx *sqlx.Tx, schema string, changes []*voucherChange) error {
	if err := execAll(ctx, tx, "SAVEPOINT changes"); err != nil {
		return err
	}
	writeErr := write(ctx, tx, schema, changes)
	if !isDataError(writeErr) {
		return writeErr
	}
	if err := execAll(ctx, tx, "ROLLBACK TO SAVEPOINT changes"); err != nil {
		return err
	}
	if len(changes) == 1 {
		changes[0].newStall = fmt.Errorf("its events up to version %d cannot be written: %w", changes[0].voucher.Version, writeErr)
		return nil
	}
	if err := writeOrStall(ctx, tx, schema, changes[:len(changes)/2]); err != nil {
		return err
	}
	return writeOrStall(ctx, tx, schema, changes[len(changes)/2:])
}

func recordStalls(ctx context.Context, tx *sqlx.Tx, schema string, stalls []Stall) error {
	for _, stall := range stalls {
		_, err := tx.ExecContext(ctx, "INSERT INTO "+schema+".stalled (voucher_id, reason) VALUES ($1, $2) ON CONFLICT DO NOTHING",
			stall.VoucherID, stall.Cause.Error())
		if err != nil {
			return err
		}
	}
	return nil
}

// lastingStalls leaves out the stalls that a repair in a later batch has ended.
func lastingStalls(ctx context.Context, tx *sqlx.Tx, schema string, stalls []Stall) ([]Stall, error) {
	if len(stalls) == 0 {
		return nil, nil
	}
	var reasons []string
	err := tx.SelectContext(ctx, &reasons, "SELECT voucher_id || ' ' || reason FROM "+schema+".stalled WHERE voucher_id = ANY($1)",
		arrayOf(stalls, func(stall Stall) string { return stall.VoucherID }))
	slices.Sort(reasons)
	return slices.DeleteFunc(stalls, func(stall Stall) bool {
		_, lasts := slices.BinarySearch(reasons, stall.VoucherID+" "+stall.Cause.Error())
		return !lasts
	}), err
}
