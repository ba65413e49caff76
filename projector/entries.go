package projector

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// entryColumns is the table entries.
var entryColumns = []string{"voucher_id", "ticket", "user_id", "status", "in_draw", "order_id", "version", "updated_at"}

// entrySelectList is SQL whose result scans into an entryRow.
const entrySelectList = "ticket, user_id, status, in_draw, coalesce(order_id, 0) AS order_id, version"

type entryRow struct {
	Ticket  string `db:"ticket"`
	UserID  string `db:"user_id"`
	Status  string `db:"status"`
	InDraw  bool   `db:"in_draw"`
	OrderID int64  `db:"order_id"`
	Version int64  `db:"version"`
}

// entry leaves out the place and the commands' ids, which only the gate needs.
func (r *entryRow) entry() domain.Entry {
	return domain.Entry{
		Ticket: domain.Ticket(r.Ticket), UserID: r.UserID, Status: domain.EntryStatus(r.Status), InDraw: r.InDraw,
		OrderID: domain.ID(r.OrderID), Version: r.Version,
	}
}

// entryChange is what one batch does to one ticket.
type entryChange struct {
	domain.Entry
	voucherID string
	updatedAt domain.Time
	// fromStatus is the status that the row must have before the change. If it is empty, the row is new or has left.
	fromStatus domain.EntryStatus
	// keepsInDraw says that no event of the batch has said whether the ticket is in the draw.
	keepsInDraw bool
}

// fitsEntry says whether the event follows from what the batch has done to its ticket so far.
func (c *voucherChange) fitsEntry(event *domain.Event) bool {
	entry := c.byTicket[event.Ticket]
	from, _ := event.EntryTransition()
	return entry == nil || entry.UserID == event.UserID && entry.Status == cmp.Or(from, domain.Left)
}

func (c *voucherChange) changeEntry(event *domain.Event) {
	entry := c.byTicket[event.Ticket]
	if entry == nil {
		entry = &entryChange{voucherID: event.VoucherID, keepsInDraw: true}
		entry.fromStatus, _ = event.EntryTransition()
		c.byTicket[event.Ticket] = entry
		c.entries = append(c.entries, entry)
	}
	entry.Apply(event)
	entry.updatedAt = event.At
	entry.keepsInDraw = entry.keepsInDraw && (event.Type == domain.VoucherOrdered || event.Type == domain.EntryLost)
}

// writeEntries returns errRowsDiffer for a change that does not fit its row.
func writeEntries(ctx context.Context, tx *sqlx.Tx, schema string, changes []*voucherChange) error {
	var made, moved []*entryChange
	for _, change := range changes {
		for _, entry := range change.entries {
			if entry.fromStatus == "" {
				made = append(made, entry)
			} else {
				moved = append(moved, entry)
			}
		}
	}
	if err := insertEntries(ctx, tx, schema, made); err != nil {
		return err
	}
	return moveEntries(ctx, tx, schema, moved)
}

// changedEntries is SQL for the rows that execOnEntries gives.
const changedEntries = `unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::boolean[], $6::bigint[], $7::bigint[], $8::timestamptz[],
	$9::text[], $10::boolean[]) AS m(voucher_id, ticket, user_id, status, in_draw, order_id, version, updated_at, from_status, keeps_in_draw)`

func execOnEntries(ctx context.Context, tx *sqlx.Tx, statement string, entries []*entryChange) error {
	type entry = *entryChange
	result, err := tx.ExecContext(ctx, statement,
		arrayOf(entries, func(n entry) string { return n.voucherID }),
		arrayOf(entries, func(n entry) string { return string(n.Ticket) }),
		arrayOf(entries, func(n entry) string { return n.UserID }),
		arrayOf(entries, func(n entry) string { return string(n.Status) }),
		arrayOf(entries, func(n entry) bool { return n.InDraw }),
		arrayOf(entries, func(n entry) int64 { return int64(n.OrderID) }),
		arrayOf(entries, func(n entry) int64 { return n.Version }),
		arrayOf(entries, func(n entry) timestamp { return timestamp(n.updatedAt) }),
		arrayOf(entries, func(n entry) string { return string(n.fromStatus) }),
		arrayOf(entries, func(n entry) bool { return n.keepsInDraw }))
	return checkChanged(result, err, len(entries))
}

// insertEntries also brings back a ticket that has left, whose event looks like that of a new one.
func insertEntries(ctx context.Context, tx *sqlx.Tx, schema string, entries []*entryChange) error {
	if len(entries) == 0 {
		return nil
	}
	return execOnEntries(ctx, tx, "INSERT INTO "+schema+".entries AS n ("+strings.Join(entryColumns, ", ")+`)
		SELECT voucher_id, ticket, user_id, status, in_draw, nullif(order_id, 0), version, updated_at FROM `+changedEntries+`
		ON CONFLICT (voucher_id, ticket) DO UPDATE SET
			status = excluded.status, in_draw = excluded.in_draw, order_id = excluded.order_id, version = excluded.version, updated_at = excluded.updated_at
		WHERE n.status = 'left' AND n.user_id = excluded.user_id`, entries)
}

func moveEntries(ctx context.Context, tx *sqlx.Tx, schema string, entries []*entryChange) error {
	if len(entries) == 0 {
		return nil
	}
	if err := execAll(ctx, tx, joinByIndex); err != nil {
		return err
	}
	return execOnEntries(ctx, tx, "UPDATE "+schema+`.entries AS n SET
			status = m.status, in_draw = CASE WHEN m.keeps_in_draw THEN n.in_draw ELSE m.in_draw END,
			order_id = nullif(m.order_id, 0), version = m.version, updated_at = m.updated_at
		FROM `+changedEntries+`
		WHERE n.voucher_id = m.voucher_id AND n.ticket = m.ticket AND (n.user_id, n.status) IS NOT DISTINCT FROM (m.user_id, m.from_status)`, entries)
}

// errTicketsBehind keeps a reader from taking a part of the tickets for all.
var errTicketsBehind = errors.New("the read model does not have the closing of the draw yet")

// Tickets returns a page of the entries in a voucher's draw, in the order of their tickets. Pass isClosed
// for a draw that has closed: the call then fails until the read model has all its tickets.
func (s *Store) Tickets(ctx context.Context, voucherID string, isClosed bool, after domain.Ticket, limit int) ([]domain.Entry, error) {
	if isClosed {
		var hasClosing bool
		err := s.reads.GetContext(ctx, &hasClosing, `SELECT EXISTS (SELECT FROM voucherd.vouchers WHERE id = $1 AND draw_closed_at IS NOT NULL)`, voucherID)
		if err != nil || !hasClosing {
			return nil, cmp.Or(err, errTicketsBehind)
		}
	}
	return selectAll(ctx, s.reads, (*entryRow).entry, "SELECT "+entrySelectList+` FROM voucherd.entries
		WHERE voucher_id = $1 AND ticket > $2 AND in_draw ORDER BY ticket LIMIT $3`, voucherID, string(after), limit)
}
