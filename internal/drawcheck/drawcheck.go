// Package drawcheck verifies a draw through the public API, with no key. It trusts the beacon's
// chain that it is given, and nothing that the server says.
package drawcheck

import (
	"context"
	"fmt"
	"time"

	"voucherd/domain"
)

// Config names a draw.
type Config struct {
	// URL has a scheme, and no slash at its end.
	URL, VoucherID string
	// Chain is the only one whose signatures count.
	Chain domain.Beacon
	// Ticket, if set, has to be in the draw, and its rank is reported.
	Ticket domain.Ticket
	// Patience bounds the retries of one request.
	Patience time.Duration
	// OnProgress, if set, is told after each page of a long list how many tickets have been read.
	OnProgress func(done, total int64)
}

// The statuses and the sources of a draw.
const (
	statusOpen, statusClosed, statusDrawn = "open", "closed", "drawn"
	sourceLocal, sourceDrand              = "local", "drand"
)

// draw is what the server says about it.
type draw struct {
	Status     string      `json:"status"`
	Source     string      `json:"source"`
	DrawAt     domain.Time `json:"draw_at"`
	ClosedAt   domain.Time `json:"closed_at"`
	Entries    int64       `json:"entries"`
	Digest     string      `json:"entries_digest"`
	Randomness string      `json:"randomness"`
	Chain      string      `json:"chain"`
	Round      int64       `json:"round"`
	Signature  string      `json:"signature"`
}

type verifier struct {
	Config
	client *client
	draw   draw
	report Report
}

// Verify returns what it has found. An error means that the draw could not be read.
func Verify(ctx context.Context, config Config) (*Report, error) {
	v := &verifier{Config: config, client: newClient(config), report: Report{voucherID: config.VoucherID}}
	defer v.client.close()
	if err := v.readDraw(ctx); err != nil {
		return nil, err
	}
	if v.draw.Status != statusOpen {
		v.checkClosing()
	}
	v.checkSource()
	var err error
	switch v.draw.Status {
	case statusOpen:
		v.report.add(Unchecked, "It has not been drawn, and no ticket is fixed yet. It takes entries until %s.", v.draw.DrawAt)
	case statusClosed:
		err = v.checkUndrawn(ctx)
	default:
		err = v.checkDrawn(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &v.report, nil
}

func (v *verifier) readDraw(ctx context.Context) error {
	d := &v.draw
	if err := v.client.get(ctx, "/draw", d); err != nil {
		return fmt.Errorf("read the draw: %w", err)
	}
	switch {
	case d.Status != statusOpen && d.Status != statusClosed && d.Status != statusDrawn:
		return fmt.Errorf("the answer is not a draw that this voucherd knows: its status is %.40q", d.Status)
	case d.Source != sourceLocal && d.Source != sourceDrand:
		return fmt.Errorf("the answer is not a draw that this voucherd knows: its source is %.40q", d.Source)
	}
	return nil
}

func (v *verifier) checkUndrawn(ctx context.Context) error {
	tickets, err := v.readTickets(ctx)
	if err != nil {
		return err
	}
	if v.checkTickets(tickets) {
		v.checkOwnTicket(tickets)
	}
	v.report.add(Unchecked, "It has not been drawn. Keep the digest: it must be the same afterwards.")
	return nil
}

func (v *verifier) checkDrawn(ctx context.Context) error {
	// The units are read first, so that the tickets have had time to show who took them.
	units, err := v.readUnits(ctx)
	if err != nil {
		return err
	}
	tickets, err := v.readTickets(ctx)
	if err != nil {
		return err
	}
	if !v.checkTickets(tickets) {
		return nil
	}
	return v.checkWinners(ctx, v.rank(tickets), units)
}
