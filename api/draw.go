package api

import (
	"context"
	"encoding/json"
	"net/http"

	"voucherd/domain"
)

// ticketLister reads the entries of a draw from the read model.
type ticketLister interface {
	// Tickets returns a page of entries, sorted by ticket. With isClosed, it fails unless the read model
	// has every entry of the draw.
	Tickets(ctx context.Context, voucherID string, isClosed bool, after domain.Ticket, limit int) ([]domain.Entry, error)
}

// drawReply has null for what does not exist yet.
type drawReply struct {
	VoucherID  string      `json:"voucher_id"`
	Status     string      `json:"status"`
	Source     string      `json:"source"`
	DrawAt     domain.Time `json:"draw_at"`
	ClosedAt   domain.Time `json:"closed_at"`
	Entries    int64       `json:"entries"`
	Digest     *string     `json:"entries_digest"`
	Randomness *string     `json:"randomness"`
	Note       string      `json:"note,omitempty"`
	*beaconReply
}

type beaconReply struct {
	Chain     string  `json:"chain"`
	Round     *int64  `json:"round"`
	Signature *string `json:"signature"`
}

const localDrawNote = "The randomness is the server's own, so the result can be recomputed but not proven unbiased."

func replyAboutDraw(v *domain.Voucher) drawReply {
	reply := drawReply{
		VoucherID: v.ID, Status: "open", Source: "local", Note: localDrawNote, DrawAt: v.DrawAt, ClosedAt: v.Draw.ClosedAt,
		Entries: v.Waiting, Digest: unlessZero(v.Draw.Digest), Randomness: unlessZero(v.Draw.Randomness),
	}
	if v.Draw.ClosedAt != 0 {
		reply.Status, reply.Entries = "closed", v.Draw.Tickets
	}
	if v.Draw.Randomness != "" {
		reply.Status = "drawn"
	}
	if v.Beacon.Chain != "" {
		reply.Source, reply.Note = "drand", ""
		reply.beaconReply = &beaconReply{Chain: v.Beacon.Chain, Round: unlessZero(v.RoundOfDraw()), Signature: unlessZero(v.Draw.Signature)}
	}
	return reply
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// viewDraw reads a voucher that has a draw, and that the caller may see.
func (s *server) viewDraw(c *call) (*domain.Answer, error) {
	answer, err := s.viewAsCaller(c)
	if err == nil && answer.Voucher.DrawAt == 0 {
		return nil, &problem{code: codeDrawNotFound, detail: "voucher " + answer.Voucher.ID + " has no draw_at"}
	}
	return answer, err
}

func (s *server) getDraw(c *call) error {
	answer, err := s.viewDraw(c)
	if err != nil {
		return err
	}
	if answer.Voucher.Visibility != domain.Hidden {
		c.cacheBriefly()
	}
	return sendJSON(c, http.StatusOK, replyAboutDraw(answer.Voucher))
}

type ticketReply struct {
	Ticket domain.Ticket      `json:"ticket"`
	Status domain.EntryStatus `json:"status"`
}

func (s *server) listTickets(c *call) error {
	listing, err := c.readListing(ticketCursor)
	if err != nil {
		return err
	}
	answer, err := s.viewDraw(c)
	if err != nil {
		return err
	}
	if s.Tickets == nil {
		return &problem{code: codeUnavailable, detail: "this instance does not list tickets"}
	}
	voucher := answer.Voucher
	tickets := source[domain.Entry]{
		store: readModel, slots: s.readSlots.tickets, maxRows: ticketRows, public: voucher.Visibility != domain.Hidden,
		read: func(ctx context.Context, after string, limit int) ([]domain.Entry, error) {
			return s.Tickets.Tickets(ctx, voucher.ID, voucher.Draw.ClosedAt != 0, domain.Ticket(after), limit)
		},
		keyOf: func(entry *domain.Entry) string { return string(entry.Ticket) },
	}
	return sendPage(c, listing, tickets, func(entry *domain.Entry) ([]byte, error) {
		return json.Marshal(ticketReply{entry.Ticket, voucher.StatusOfEntry(entry.Status, answer.Now)})
	})
}
