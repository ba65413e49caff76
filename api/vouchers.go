package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
)

// A void waits up to voidPatience for its orders to be cancelled, and checks every voidPoll.
const voidPatience, voidPoll = 3 * time.Second, 50 * time.Millisecond

// view reads a voucher, and does not check whether the caller may see it.
func (s *server) view(id string) (*domain.Answer, error) {
	answer, err := s.Sales.Execute(id, domain.Command{Action: domain.View})
	return &answer, refusal(id, &answer, err)
}

// viewAsCaller reads the voucher in the path. A hidden one does not exist for the public.
func (s *server) viewAsCaller(c *call) (*domain.Answer, error) {
	id, err := c.voucherID()
	if err != nil {
		return nil, err
	}
	answer, err := s.view(id)
	if err != nil {
		return nil, err
	}
	if terms := &answer.Voucher.Terms; terms.Visibility == domain.Hidden && !c.caller.seesPrivate(terms) {
		return nil, voucherNotFound(id)
	}
	return answer, nil
}

func (s *server) getVoucher(c *call) error {
	answer, err := s.viewAsCaller(c)
	if err != nil {
		return err
	}
	c.cacheBriefly()
	return c.sendVoucher(http.StatusOK, answer)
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
	answer, err := s.change(c, id, patch)
	if err != nil {
		return err
	}
	return c.sendVoucher(http.StatusOK, answer)
}

func (s *server) change(c *call, id string, patch *domain.Patch) (*domain.Answer, error) {
	patch.Actor, patch.ShopID, patch.Beacon = c.caller.actor, c.caller.shopID, s.Beacon
	patch.IfTermsVersion = parseIfMatch(c.r.Header["If-Match"])
	answer, err := s.Sales.Change(id, patch)
	if answer.Outcome == domain.DrawHasCome && patch.DrawAt != nil && hasPassed(*patch.DrawAt) {
		return nil, pastDraw(*patch.DrawAt)
	}
	return &answer, refusal(id, &answer, err)
}

// voidVoucher only records the void. The scheduler cancels the orders, and so finishes the work if
// this instance dies. 202 says that it has not finished yet.
func (s *server) voidVoucher(c *call) error {
	id, err := c.voucherID()
	if err != nil {
		return err
	}
	body, err := c.readObject("reason")
	if err != nil {
		return err
	}
	patch := &domain.Patch{Void: true, Reason: valueOr(field(body, "reason", text), "")}
	if err := cmp.Or(body.err, c.checkQuery(inBody("reason"), ifMatchInQuery)); err != nil {
		return err
	}
	answer, err := s.change(c, id, patch)
	if err != nil {
		return err
	}
	answer = s.awaitCancellations(c.r.Context(), answer)
	if answer.Voucher.Unpaid > 0 {
		return c.sendVoucher(http.StatusAccepted, answer)
	}
	return c.sendVoucher(http.StatusOK, answer)
}

// awaitCancellations waits until a voided voucher has no unpaid orders or the time is up. It returns
// the last state that it has read.
func (s *server) awaitCancellations(ctx context.Context, latest *domain.Answer) *domain.Answer {
	ctx, cancel := context.WithTimeout(ctx, voidPatience)
	defer cancel()
	for latest.Voucher.Unpaid > 0 && pause.For(ctx, voidPoll) {
		if view, err := s.view(latest.Voucher.ID); err == nil {
			latest = view
		}
	}
	return latest
}

var voucherStatuses = []string{"scheduled", "open", "paused", "sold_out", "ended", "hidden"}

func (s *server) listVouchers(c *call) error {
	listing, err := c.readListing(voucherCursor, "shop_id", "status", "q", "sort")
	if err != nil {
		return err
	}
	query, err := c.voucherQuery(listing)
	if err != nil {
		return err
	}
	vouchers := source[domain.Voucher]{
		store: readModel, slots: s.readSlots.vouchers, maxRows: voucherRows, public: !mayReadPrivate.admits(c.caller),
		read: func(ctx context.Context, after string, limit int) ([]domain.Voucher, error) {
			query.After, query.Limit = after, limit
			return s.Reports.Vouchers(ctx, query)
		},
		keyOf: func(voucher *domain.Voucher) string { return voucher.ID },
	}
	return sendPage(c, listing, vouchers, func(voucher *domain.Voucher) ([]byte, error) { return c.encodeVoucher(voucher, query.Now) })
}

func (c *call) voucherQuery(l *listing) (domain.VoucherQuery, error) {
	query := domain.VoucherQuery{ShopID: l.filters["shop_id"], Text: strings.TrimSpace(l.filters["q"]), Now: domain.TimeOf(time.Now()), OnlyListed: true}
	if mayReadPrivate.admits(c.caller) {
		query.OnlyListed, query.OwnShopID = c.caller.shopID != "", c.caller.shopID
	}
	sort, sortErr := l.word("sort", "id", "newest")
	statuses, statusErr := words(l, "status", voucherStatuses)
	query.NewestFirst, query.Status = sort == "newest", statuses
	return query, cmp.Or(sortErr, statusErr)
}
