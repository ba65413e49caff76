package reconciler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/internal/atomicfile"
	"voucherd/internal/recovery"
)

// LostOrder is an order as the store that remembers most of it has it.
type LostOrder struct {
	ID               domain.ID     `json:"id"`
	VoucherID        string        `json:"voucher_id"`
	UserID           string        `json:"user_id"`
	Status           domain.Status `json:"status"`
	CreatedAt        domain.Time   `json:"created_at"`
	PayBy            domain.Time   `json:"pay_by"`
	PaidAt           domain.Time   `json:"paid_at"`
	ClosedAt         domain.Time   `json:"closed_at"`
	PaymentReference string        `json:"payment_reference,omitempty"`
	ClosingReference string        `json:"closing_reference,omitempty"`
	// StatusInLog is set if the log has the order and lacks only later steps.
	StatusInLog domain.Status `json:"status_in_log,omitempty"`
	// Unconfirmed says that the last step was still in the gate's outbox. Its sender may have been
	// told of it, or have got a 503.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// NotRestored says why a recovery has left the order out.
	NotRestored string `json:"not_restored,omitempty"`
}

// describeLost lists the witnessed orders of which the logged ones lack a step.
func describeLost(witnessed map[domain.ID]recovery.Order, logged map[domain.ID]*domain.Order) []LostOrder {
	lost := make([]LostOrder, 0, len(witnessed))
	for id, o := range witnessed {
		if covers(logged[id], &o.Order) {
			continue
		}
		entry := LostOrder{
			ID: id, VoucherID: o.VoucherID, UserID: o.UserID, Status: o.Status, CreatedAt: o.CreatedAt, PayBy: o.PayBy,
			PaidAt: o.Payment.At, ClosedAt: o.Closing.At, PaymentReference: o.Payment.Reference, ClosingReference: o.Closing.Reference,
			Unconfirmed: o.Unconfirmed,
		}
		if inLog := logged[id]; inLog != nil {
			entry.StatusInLog = inLog.Status
		}
		lost = append(lost, entry)
	}
	slices.SortFunc(lost, func(a, b LostOrder) int { return cmp.Compare(a.ID, b.ID) })
	return lost
}

// saveLeftOut keeps what a recovery cannot restore, since it ends by clearing the witnesses.
func (r *Report) saveLeftOut(plan *recovery.Plan, dir string) error {
	why, witnessed := plan.LeftOut, map[domain.ID]recovery.Order{}
	for id := range why {
		witnessed[id] = r.evidence.orders[id]
	}
	leftOut := describeLost(witnessed, r.evidence.fold.State.ByID)
	for i := range leftOut {
		order := &leftOut[i]
		order.NotRestored = why[order.ID].Error()
		r.NotRestored = append(r.NotRestored, fmt.Sprintf("Order %s of %q was %s, and %s.", order.ID, order.UserID, order.Status, order.NotRestored))
	}
	lines := lostLines{orders: leftOut, entries: r.noteAlteredEntries(plan.Altered)}
	if plan.DrawFault != nil {
		lines.draw = r.LostDraw
	}
	if len(plan.LeftOut) == 0 && len(lines.entries) == 0 && lines.draw == nil {
		return nil
	}
	return r.save(lines, dir)
}

// lostLines is what a file of lost things holds.
type lostLines struct {
	orders  []LostOrder
	entries []LostEntry
	draw    *domain.Draw
	terms   []seenTerms
}

type lostDraw struct {
	VoucherID string       `json:"voucher_id"`
	Draw      *domain.Draw `json:"lost_draw"`
}

// save writes what is about to be dropped to a new file, and sets SavedTo.
func (r *Report) save(lost lostLines, dir string) error {
	var draws []lostDraw
	if lost.draw != nil {
		draws = []lostDraw{{r.VoucherID, lost.draw}}
	}
	name := fmt.Sprintf("voucherd-lost-%s-%s.jsonl", r.VoucherID, time.Now().UTC().Format("20060102T150405.000Z"))
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err == nil {
		err = atomicfile.Write(path, func(file io.Writer) error {
			return cmp.Or(writeLines(file, lost.orders), writeLines(file, lost.entries), writeLines(file, draws), writeLines(file, lost.terms))
		})
	}
	if err != nil {
		return fmt.Errorf("save the lost orders, without which nothing is dropped: %w", err)
	}
	r.SavedTo = path
	return nil
}

func writeLines[T LostOrder | LostEntry | lostDraw | seenTerms](file io.Writer, lines []T) error {
	encoder := json.NewEncoder(file)
	for i := range lines {
		if err := encoder.Encode(&lines[i]); err != nil {
			return err
		}
	}
	return nil
}
