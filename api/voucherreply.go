package api

import (
	"cmp"
	"encoding/json"

	"voucherd/domain"
)

// The words for the defaults of three terms, which domain leaves empty.
const (
	publicVoucher   domain.Visibility = "public"
	noCodes         domain.CodeSource = "none"
	paymentRequired domain.Payment    = "required"
)

// voucherReply repeats some fields of Terms. Terms omits them when they are not set, and a reply always has them.
type voucherReply struct {
	ID string `json:"id"`
	domain.Terms
	UseFrom    domain.Time     `json:"use_from"`
	UseBy      domain.Time     `json:"use_by"`
	ValidFor   domain.Duration `json:"valid_for"`
	Group      *string         `json:"group"`
	Waitlist   bool            `json:"waitlist"`
	DrawAt     domain.Time     `json:"draw_at"`
	Waiting    int64           `json:"waiting"`
	Remaining  domain.Count    `json:"remaining"`
	Version    int64           `json:"version"`
	Status     string          `json:"status"`
	Breakdown  stockBreakdown  `json:"stock_breakdown"`
	ServerTime domain.Time     `json:"server_time"`
}

type stockBreakdown struct {
	Available domain.Count `json:"available"`
	Unpaid    int64        `json:"unpaid"`
	Paid      int64        `json:"paid"`
	Redeemed  int64        `json:"redeemed"`
	Lapsed    int64        `json:"lapsed"`
}

// encodeVoucher leaves out what the caller may not see.
func (c *call) encodeVoucher(v *domain.Voucher, now domain.Time) ([]byte, error) {
	reply := voucherReply{
		ID: v.ID, Terms: v.Terms, UseFrom: v.UseFrom, UseBy: v.UseBy, ValidFor: v.ValidFor,
		Group: unlessZero(v.Group), Waitlist: v.Waitlist, DrawAt: v.DrawAt,
		Remaining: v.Remaining, Version: v.Version, Status: v.Status(now), ServerTime: now,
		Breakdown: stockBreakdown{Available: v.Remaining, Unpaid: v.Unpaid, Paid: v.Paid, Redeemed: v.Redeemed, Lapsed: v.Lapsed},
	}
	reply.Visibility = cmp.Or(v.Visibility, publicVoucher)
	reply.Codes = cmp.Or(v.Codes, noCodes)
	reply.Payment = cmp.Or(v.Payment, paymentRequired)
	reply.Beacon = domain.Beacon{} // The reply about the draw names its source.
	if v.StatusOfEntry(domain.Waiting, now) == domain.Waiting {
		reply.Waiting = v.Waiting
	}
	if !c.caller.seesPrivate(&v.Terms) {
		reply.Metadata, reply.VoidedBy = "", ""
	}
	return json.Marshal(reply)
}

// showsMoreThanPublic says whether the caller's reply differs from what anyone would get.
func (c *call) showsMoreThanPublic(terms *domain.Terms) bool {
	hasPrivate := terms.Metadata != "" || terms.VoidedBy != "" || terms.Visibility == domain.Hidden
	return hasPrivate && c.caller.seesPrivate(terms)
}

// appendVoucher adds the field voucher to an object that has not been closed.
func (c *call) appendVoucher(out []byte, v *domain.Voucher, now domain.Time) ([]byte, error) {
	encoded, err := c.encodeVoucher(v, now)
	return append(append(out, `,"voucher":`...), encoded...), err
}

func (c *call) sendVoucher(status int, answer *domain.Answer) error {
	body, err := c.encodeVoucher(answer.Voucher, answer.Now)
	if err != nil {
		return err
	}
	if c.showsMoreThanPublic(&answer.Voucher.Terms) {
		c.keepPrivate()
	}
	c.w.Header().Set("ETag", etagOf(answer.Voucher))
	c.send(status, body)
	return nil
}

// cacheBriefly lets a proxy cache the answer for a second, for the many clients that poll.
func (c *call) cacheBriefly() { c.w.Header().Set("Cache-Control", "public, max-age=1") }
