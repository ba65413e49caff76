package drawcheck

import (
	"context"
	"fmt"
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
)

const (
	// rereadAfter outlasts the second for which a page may be cached.
	rereadAfter = 2 * time.Second
	maxRereads  = 5
)

// units is the voucher's stock_breakdown.
type units struct {
	Available int64 `json:"available"`
	Unpaid    int64 `json:"unpaid"`
	Paid      int64 `json:"paid"`
	Redeemed  int64 `json:"redeemed"`
	Lapsed    int64 `json:"lapsed"`
}

func (u units) held() int64 { return u.Unpaid + u.Paid + u.Redeemed + u.Lapsed }

func (v *verifier) readUnits(ctx context.Context) (units, error) {
	var voucher struct {
		Units units `json:"stock_breakdown"`
	}
	if err := v.client.get(ctx, "", &voucher); err != nil {
		return units{}, fmt.Errorf("read the voucher: %w", err)
	}
	return voucher.Units, nil
}

// ranking has the best ticket first.
type ranking []Ticket

func (v *verifier) rank(tickets []Ticket) ranking {
	domain.Rank(tickets, v.draw.Randomness, func(t Ticket) domain.Ticket { return t.Ticket })
	return tickets
}

func (r ranking) count(status domain.EntryStatus) (count int64) {
	for _, t := range r {
		if t.Status == status {
			count++
		}
	}
	return count
}

// rankOfLastWinner is zero if no ticket has won.
func (r ranking) rankOfLastWinner() int {
	for i, t := range slices.Backward(r) {
		if t.Status == domain.Won {
			return i + 1
		}
	}
	return 0
}

// unserved counts the tickets that still wait, or did when the sale ended.
func (r ranking) unserved() int64 { return r.count(domain.Waiting) + r.count(domain.Lost) }

// lacksWinners says that more units are held than tickets have won, though some tickets were not served. That
// should not happen: while a ticket of the draw waits, only a winner of the draw gets a unit.
func (r ranking) lacksWinners(u units) bool {
	return r.unserved() > 0 && r.count(domain.Won) < u.held()
}

// isInOrder says that no ticket seems to have been passed over.
func (r ranking) isInOrder() bool { return r[:r.rankOfLastWinner()].unserved() == 0 }

// checkWinners allows for serving that goes on while the pages are read. A ticket was passed over only
// if it still waits in a later read than the one in which a worse ticket had won.
func (v *verifier) checkWinners(ctx context.Context, ranked ranking, u units) error {
	var outOfOrder ranking
	inDoubt := !ranked.isInOrder() || ranked.lacksWinners(u)
	for reread := 0; inDoubt && reread < maxRereads; reread++ {
		lastWinner := ranked.rankOfLastWinner()
		pause.For(ctx, rereadAfter)
		tickets, err := v.readTickets(ctx)
		if err != nil {
			return err
		}
		if fault := v.faultOfTickets(tickets); fault != "" {
			v.report.add(Fault, "The tickets have changed between two reads. %s", fault)
			return nil
		}
		ranked = v.rank(tickets)
		if ranked[:lastWinner].unserved() > 0 {
			outOfOrder = ranked[:lastWinner]
			break
		}
		inDoubt = !ranked.isInOrder()
	}
	v.report.Tickets = ranked
	switch {
	case outOfOrder != nil:
		v.reportPassedOver(outOfOrder)
	case !ranked.isInOrder():
		v.report.add(Unchecked, "The order of the winners is not checked: they changed during every read. Verify again when serving has ended.")
	case ranked.rankOfLastWinner() > 0:
		v.report.add(Sound, "The winners follow the ranking: no ticket was passed over down to rank %d.", ranked.rankOfLastWinner())
	}
	v.checkUnits(ranked, u)
	v.noteLeavers(ranked, u)
	v.checkOwnTicket(ranked)
	return nil
}

// reportPassedOver needs the start of the ranking, ending with a ticket that has won.
func (v *verifier) reportPassedOver(served ranking) {
	first := slices.IndexFunc(served, func(t Ticket) bool { return t.Status == domain.Waiting || t.Status == domain.Lost })
	v.report.add(Fault, "The ticket %s has won with rank %d, and tickets were passed over for it, %d in all. The first is %s, with rank %d and the status %s.",
		served[len(served)-1].Ticket, len(served), served.unserved(), served[first].Ticket, first+1, served[first].Status)
}

// checkUnits cannot call a gap a fault, since the voucher is read live and the tickets from the read model.
func (v *verifier) checkUnits(ranked ranking, u units) {
	won := ranked.count(domain.Won)
	if ranked.lacksWinners(u) {
		v.report.add(Unchecked, "Units held: %d. Tickets that have won: only %d, while others were not served. Either the list is behind, "+
			"or units went to buyers outside the draw. Verify again in a minute: a gap that stays needs an explanation.", u.held(), won)
		return
	}
	v.report.add(Sound, "Tickets that have won: %d. Units held: %d.", won, u.held())
	if won > u.held() {
		v.report.add(Note, "Winners who no longer hold a unit: at least %d. Only they can confirm that they let it go, and that the shop did not cancel it.", won-u.held())
	}
	if len(ranked) == 0 {
		v.report.add(Note, "Nobody was in the draw, so it decided nothing: any units went to those who came first.")
	}
	if u.Available > 0 && ranked.unserved() > 0 {
		v.report.add(Note, "Units that are free though tickets were not served: %d. Serving is under way, or the sale is paused or over.", u.Available)
	}
}

func (v *verifier) noteLeavers(ranked ranking, u units) {
	ahead := ranked[:ranked.rankOfLastWinner()]
	if ranked.unserved() == 0 && u.held() > ranked.count(domain.Won) { // The last to be served came after the draw.
		ahead = ranked
	}
	if left := ahead.count(domain.Left); left > 0 {
		v.report.add(Note, "Tickets ahead of the last winner that have left: %d. Only their holders can confirm that they chose to.", left)
	}
}
