package reconciler

import (
	"fmt"
	"slices"
	"strconv"

	"voucherd/domain"
	"voucherd/internal/recovery"
	"voucherd/projector"
)

// loggedTickets has every ticket of a fold. Its sale has only each buyer's latest.
type loggedTickets struct {
	sale     *domain.Sale
	byTicket map[domain.Ticket]loggedTicket
}

type loggedTicket struct {
	domain.Entry
	updatedAt domain.Time
}

// follow must get each event after it has been applied. It starts again when the sale is a new one, as in a second
// read of the log.
func (l *loggedTickets) follow(sale *domain.Sale, event *domain.Event) {
	if l.sale != sale {
		l.sale, l.byTicket = sale, map[domain.Ticket]loggedTicket{}
	}
	if event.Ticket != "" {
		l.byTicket[event.Ticket] = loggedTicket{*sale.Entries[event.UserID], event.At}
	}
}

// differingBuyers names those who have a row that is missing, extra or different, some perhaps twice.
func (l *loggedTickets) differingBuyers(rows []projector.EntryRow) (userIDs []string) {
	hasRow := make(map[domain.Ticket]bool, len(rows))
	for _, row := range rows {
		hasRow[row.Ticket] = true
		logged, isLogged := l.byTicket[row.Ticket]
		if !isLogged {
			userIDs = append(userIDs, row.UserID)
			continue
		}
		want := projector.EntryRow{Entry: logged.Entry, UpdatedAt: logged.updatedAt}
		want.Place, want.EnteredBy, want.LeftBy = 0, 0, 0 // Only the gate has these.
		if row != want {
			userIDs = append(userIDs, logged.UserID)
		}
	}
	for ticket, logged := range l.byTicket {
		if !hasRow[ticket] {
			userIDs = append(userIDs, logged.UserID)
		}
	}
	return userIDs
}

func (c *comparison) reportEntries(store string, userIDs []string) {
	if len(userIDs) == 0 {
		return
	}
	slices.Sort(userIDs)
	userIDs = slices.Compact(userIDs)
	c.addFinding(store, "buyers whose entries are missing, extra or different (%d): %s", len(userIDs), nameFirst(userIDs, strconv.Quote))
	c.DifferingEntries = append(c.DifferingEntries, userIDs...)
	slices.Sort(c.DifferingEntries)
	c.DifferingEntries = slices.Compact(c.DifferingEntries)
}

// entryRowsMismatch says how the rows of entries contradict the voucher's counts, or is empty. There may be fewer
// rows than entries made, since a buyer who enters again before a draw keeps the ticket.
func entryRowsMismatch(snapshot *projector.Snapshot) string {
	voucher, rows := &snapshot.Voucher, snapshot.EntryCounts
	// A recovery skips versions, and may have had to leave a draw short of tickets.
	drawIsWhole := voucher.Draw.ClosedAt != 0 && voucher.Version < recovery.VersionStep
	switch {
	case rows.Waiting != voucher.Waiting:
		return fmt.Sprintf("it has %d entry rows that wait at version %d, and should have %d", rows.Waiting, voucher.Version, voucher.Waiting)
	case rows.All > voucher.EntriesMade, rows.All == 0 && voucher.EntriesMade > 0:
		return fmt.Sprintf("it has %d entry rows at version %d, where %d entries were made", rows.All, voucher.Version, voucher.EntriesMade)
	case drawIsWhole && rows.InDraw != voucher.Draw.Tickets:
		return fmt.Sprintf("it has %d entry rows in the draw, which has %d tickets", rows.InDraw, voucher.Draw.Tickets)
	}
	return ""
}
