package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"voucherd/domain"
)

type voucherReply struct {
	ID string `json:"id"`
	domain.Terms
	Remaining  domain.Count   `json:"remaining"`
	Version    int64          `json:"version"`
	Status     string         `json:"status"`
	Breakdown  stockBreakdown `json:"stock_breakdown"`
	ServerTime domain.Time    `json:"server_time"`
}

type stockBreakdown struct {
	Available domain.Count `json:"available"`
	Unpaid    int64        `json:"unpaid"`
	Paid      int64        `json:"paid"`
	Redeemed  int64        `json:"redeemed"`
}

func replyOfVoucher(v *domain.Voucher, now domain.Time) voucherReply {
	return voucherReply{
		ID: v.ID, Terms: v.Terms, Remaining: v.Remaining, Version: v.Version, Status: v.Status(now), ServerTime: now,
		Breakdown: stockBreakdown{Available: v.Remaining, Unpaid: v.Unpaid, Paid: v.Paid, Redeemed: v.Redeemed},
	}
}

func (c *call) sendVoucher(status int, answer *domain.Answer) error {
	c.w.Header().Set("ETag", etagOf(answer.Voucher))
	return sendJSON(c, status, replyOfVoucher(answer.Voucher, answer.Now))
}

// cacheBriefly lets a proxy cache the answer for a second, for the many clients that poll.
func (c *call) cacheBriefly() { c.w.Header().Set("Cache-Control", "public, max-age=1") }

func (s *server) createVoucher(c *call) error {
	if err := c.checkQuery(inBody(creationFields...)); err != nil {
		return err
	}
	body, err := c.readObject(creationFields...)
	if err != nil {
		return err
	}
	id, terms, err := parseVoucher(body, s.Timezone)
	if err != nil {
		return err
	}
	answer, err := s.Sales.Execute(id, domain.Command{Action: domain.Create, Terms: terms})
	if err := refusal(id, &answer, err); err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/vouchers/"+id)
	if answer.Outcome == domain.Unchanged {
		return c.sendVoucher(http.StatusOK, &answer)
	}
	return c.sendVoucher(http.StatusCreated, &answer)
}

func (s *server) getVoucher(c *call) error {
	id, err := c.voucherID()
	if err != nil {
		return err
	}
	answer, err := s.Sales.Execute(id, domain.Command{Action: domain.View})
	if err := refusal(id, &answer, err); err != nil {
		return err
	}
	c.cacheBriefly()
	return c.sendVoucher(http.StatusOK, &answer)
}

func (s *server) changeVoucher(c *call) error {
	id, err := c.voucherID()
	if err != nil {
		return err
	}
	if err := c.checkQuery(inBody(changeFields...), ifMatchInQuery); err != nil {
		return err
	}
	body, err := c.readObject(changeFields...)
	if err != nil {
		return err
	}
	patch, err := parsePatch(body, s.Timezone)
	if err != nil {
		return err
	}
	patch.IfTermsVersion = parseIfMatch(c.r.Header["If-Match"])
	answer, err := s.Sales.Change(id, patch)
	if err := refusal(id, &answer, err); err != nil {
		return err
	}
	return c.sendVoucher(http.StatusOK, &answer)
}

func (s *server) listVouchers(c *call) error {
	listing, err := c.readListing(voucherCursor, "shop_id")
	if err != nil {
		return err
	}
	vouchers := source[domain.Voucher]{
		store: readModel, turns: s.turns.vouchers, maxRows: voucherRows, public: true,
		read: func(ctx context.Context, after string, limit int) ([]domain.Voucher, error) {
			return s.Reports.Vouchers(ctx, domain.VoucherQuery{ShopID: listing.filters["shop_id"], After: after, Limit: limit})
		},
		keyOf: func(voucher *domain.Voucher) string { return voucher.ID },
	}
	now := domain.TimeOf(time.Now())
	return sendPage(c, listing, vouchers, func(voucher *domain.Voucher) ([]byte, error) { return json.Marshal(replyOfVoucher(voucher, now)) })
}
