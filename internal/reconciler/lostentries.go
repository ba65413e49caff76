package reconciler

import (
	"cmp"
	"fmt"
	"slices"

	"voucherd/domain"
	"voucherd/internal/recovery"
)

// LostEntry is a ticket as the store that remembers most of it has it.
type LostEntry struct {
	Ticket    domain.Ticket      `json:"ticket"`
	VoucherID string             `json:"voucher_id"`
	UserID    string             `json:"user_id"`
	Status    domain.EntryStatus `json:"status"`
	InDraw    bool               `json:"in_draw,omitempty"`
	OrderID   domain.ID          `json:"order_id,omitempty"`
	// Version orders those who waited outside the draw.
	Version int64 `json:"version"`
	// StatusInLog, Unconfirmed and NotRestored are as in [LostOrder].
	StatusInLog domain.EntryStatus `json:"status_in_log,omitempty"`
	Unconfirmed bool               `json:"unconfirmed,omitempty"`
	NotRestored string             `json:"not_restored,omitempty"`
}

// describeLost lists the tickets whose last step the log has on neither side of a gap.
func (l *listEvidence) describeLost(voucherID string) (lost []LostEntry) {
	for ticket, entry := range l.lost {
		if l.afterGap[ticket] != entry.Version {
			lost = append(lost, l.describe(voucherID, ticket))
		}
	}
	sortEntries(lost)
	return lost
}

func (l *listEvidence) describe(voucherID string, ticket domain.Ticket) LostEntry {
	n := l.lost[ticket]
	return LostEntry{
		Ticket: ticket, VoucherID: voucherID, UserID: n.UserID, Status: n.Status, InDraw: n.InDraw, OrderID: n.OrderID, Version: n.Version,
		StatusInLog: l.logged.byTicket[ticket].Status, Unconfirmed: n.Unconfirmed,
	}
}

func sortEntries(entries []LostEntry) {
	slices.SortFunc(entries, func(a, b LostEntry) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Ticket, b.Ticket))
	})
}

// noteAlteredEntries adds to NotRestored, and returns the lines to save.
func (r *Report) noteAlteredEntries(why map[domain.Ticket]error) (altered []LostEntry) {
	for ticket, cause := range why {
		entry := r.evidence.list.describe(r.VoucherID, ticket)
		entry.NotRestored = cause.Error()
		altered = append(altered, entry)
	}
	sortEntries(altered)
	for i := range altered {
		entry := &altered[i]
		r.NotRestored = append(r.NotRestored, fmt.Sprintf("Ticket %s of %q had the status %s, and %s.", entry.Ticket, entry.UserID, entry.Status, entry.NotRestored))
	}
	return altered
}

// noteDraw says what a plan makes of the draw. The fold's state is then that after the repair.
func (r *Report) noteDraw(plan *recovery.Plan) {
	r.RestoredDraw = plan.DrawRestated
	if plan.DrawFault != nil {
		r.NotRestored = append(r.NotRestored, fmt.Sprintf("The voucher is paused, since %v. Resume it to serve its list.", plan.DrawFault))
	}
	if sale := r.evidence.fold.State; sale.Paused && r.evidence.mayHaveMissedDraw(&sale.Terms, sale.At) {
		r.NotRestored = append(r.NotRestored, "The draw was due, and no store can say whether it had been held. "+
			"If it had, the one that follows is a second draw. The voucher is paused: resume it to serve that.")
	}
}

// mayHaveMissedDraw says that the draw may have been held in versions of which nothing is known.
func (e *evidence) mayHaveMissedDraw(terms *domain.Terms, now domain.Time) bool {
	isKnownAsHeld := e.fold.State.Draw.Randomness != "" || e.list.draw.Randomness != ""
	return terms.DrawAt != 0 && terms.DrawAt <= now && !isKnownAsHeld && max(e.completeUpTo, e.list.completeUpTo) < e.highest
}
