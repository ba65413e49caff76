package drawcheck

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"voucherd/domain"
)

const pageSize = 1000

// Ticket is one line of the public list.
type Ticket struct {
	Ticket domain.Ticket      `json:"ticket"`
	Status domain.EntryStatus `json:"status"`
}

// ticketForm excludes the line feed. A ticket with one would give the same digest as two tickets.
var ticketForm = regexp.MustCompile(`^[!-~]{1,128}$`)

var statuses = domain.EntryStatuses()

// readTickets stops once it has more tickets than the draw should have, so that a server cannot send pages for
// ever.
func (v *verifier) readTickets(ctx context.Context) ([]Ticket, error) {
	var tickets []Ticket
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	for {
		var page struct {
			Items []Ticket `json:"items"`
			Next  string   `json:"next"`
		}
		if err := v.client.get(ctx, "/draw/tickets?"+query.Encode(), &page); err != nil {
			return nil, fmt.Errorf("read the tickets: %w", err)
		}
		tickets = append(tickets, page.Items...)
		if page.Next == "" || int64(len(tickets)) > v.draw.Entries {
			return tickets, nil
		}
		if len(page.Items) == 0 {
			return nil, errors.New("read the tickets: a page is empty, and is not the last")
		}
		if v.OnProgress != nil {
			v.OnProgress(int64(len(tickets)), v.draw.Entries)
		}
		query.Set("cursor", page.Next)
	}
}

// checkTickets says whether these are the tickets that the closing has fixed.
func (v *verifier) checkTickets(tickets []Ticket) bool {
	v.report.Tickets = tickets
	if fault := v.faultOfTickets(tickets); fault != "" {
		v.report.add(Fault, "%s", fault)
		return false
	}
	v.report.add(Sound, "The tickets, %d in all, are distinct and give its digest, %s.", len(tickets), v.draw.Digest)
	return true
}

func (v *verifier) faultOfTickets(tickets []Ticket) string {
	names := make([]domain.Ticket, len(tickets))
	for i, t := range tickets {
		if !ticketForm.MatchString(string(t.Ticket)) || !slices.Contains(statuses, t.Status) {
			return fmt.Sprintf("The ticket %.80q with the status %.20q is malformed.", t.Ticket, t.Status)
		}
		names[i] = t.Ticket
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return fmt.Sprintf("The ticket %s is listed twice.", names[i])
		}
	}
	switch listed, digest := int64(len(names)), domain.DigestOf(names); {
	case listed > v.draw.Entries:
		return fmt.Sprintf("It closed with %d entries, and lists more tickets.", v.draw.Entries)
	case listed < v.draw.Entries:
		return fmt.Sprintf("It closed with %d entries, and lists only %d.", v.draw.Entries, listed)
	case digest != v.draw.Digest:
		return fmt.Sprintf("It closed with the digest %.80q, and its tickets give %s.", v.draw.Digest, digest)
	}
	return ""
}

// checkOwnTicket needs the tickets of a held draw in the order of their ranks.
func (v *verifier) checkOwnTicket(tickets []Ticket) {
	if v.Ticket == "" {
		return
	}
	switch at := slices.IndexFunc(tickets, func(t Ticket) bool { return t.Ticket == v.Ticket }); {
	case at < 0:
		v.report.add(Fault, "The ticket %.80q is not in the draw. That is right only if it was entered after draw_at, or had left by then.", v.Ticket)
	case v.draw.Status == statusDrawn:
		v.report.add(Sound, "The ticket %s has rank %d of %d, and the status %s.", v.Ticket, at+1, len(tickets), tickets[at].Status)
	default:
		v.report.add(Sound, "The ticket %s is in the draw, with the status %s.", v.Ticket, tickets[at].Status)
	}
}
