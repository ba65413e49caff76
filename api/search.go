package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"voucherd/domain"
)

var (
	orderStatuses = domain.Statuses()
	orderFilters  = []string{"voucher_id", "status", "shop_id", "payment_reference", "updated_since", "expand"}
)

func (s *server) listOrders(c *call) error {
	listing, err := c.readListing(orderCursor, append([]string{"user_id"}, orderFilters...)...)
	if err != nil {
		return err
	}
	return s.sendOrders(c, listing)
}

func (s *server) listOrdersOfUser(c *call) error {
	listing, err := c.readListing(orderCursor, orderFilters...)
	if err != nil {
		return err
	}
	userID := chi.URLParam(c.r, "user")
	if c.r.URL.RawPath != "" { // Only then does chi route by the escaped path.
		userID, _ = url.PathUnescape(userID) // net/http has refused a malformed one.
	}
	if err := domain.CheckUserID("the user's id", userID); err != nil {
		return err
	}
	listing.filters["user_id"] = userID
	return s.sendOrders(c, listing)
}

func (s *server) sendOrders(c *call, l *listing) error {
	query, err := c.orderQuery(l, s.Timezone)
	expand, expandErr := l.word("expand", "voucher")
	if err := cmp.Or(err, expandErr); err != nil {
		return err
	}
	orders := source[domain.Order]{
		store: readModel, slots: s.readSlots.orders, maxRows: orderRows,
		read: func(ctx context.Context, after string, limit int) ([]domain.Order, error) {
			if !c.caller.seesShop(query.ShopID) {
				return nil, nil
			}
			query.Before, _ = domain.ParseID(after) // Zero at the start.
			query.Limit = limit
			return s.Reports.Orders(ctx, query)
		},
		keyOf: func(order *domain.Order) string { return order.ID.String() },
	}
	c.w.Header().Add("Vary", "Accept")
	switch asCSV := wantsCSV(c.r.Header.Get("Accept")); {
	case asCSV && expand != "":
		return invalid("expand does not apply to CSV")
	case asCSV:
		return s.exportOrders(c, l, orders)
	case expand != "":
		return s.sendOrdersWithVouchers(c, l, orders)
	}
	return sendPage(c, l, orders, func(order *domain.Order) ([]byte, error) { return c.encodeOrder(order), nil })
}

func (s *server) sendOrdersWithVouchers(c *call, l *listing, orders source[domain.Order]) error {
	// vouchers has those of the piece that is being sent.
	var vouchers map[string]*domain.Voucher
	expanded := orders
	expanded.maxRows = voucherRows
	expanded.read = func(ctx context.Context, after string, limit int) ([]domain.Order, error) {
		piece, err := orders.read(ctx, after, limit)
		if len(piece) > 0 {
			vouchers, err = s.vouchersOf(ctx, piece)
		}
		return piece, err
	}
	now := domain.TimeOf(time.Now())
	return sendPage(c, l, expanded, func(order *domain.Order) (out []byte, err error) {
		out = c.appendOrder(nil, order)
		if voucher := vouchers[order.VoucherID]; voucher != nil {
			out, err = c.appendVoucher(out, voucher, now)
		}
		return append(out, '}'), err
	})
}

func (s *server) vouchersOf(ctx context.Context, orders []domain.Order) (map[string]*domain.Voucher, error) {
	ids := make([]string, len(orders))
	for i := range orders {
		ids[i] = orders[i].VoucherID
	}
	vouchers, err := s.Reports.Vouchers(ctx, domain.VoucherQuery{IDs: strings.Join(ids, ","), Limit: len(ids)})
	byID := make(map[string]*domain.Voucher, len(vouchers))
	for i := range vouchers {
		byID[vouchers[i].ID] = &vouchers[i]
	}
	return byID, err
}

func (c *call) orderQuery(l *listing, zone *time.Location) (query domain.OrderQuery, err error) {
	query = domain.OrderQuery{
		VoucherID:        strings.TrimSpace(l.filters["voucher_id"]),
		UserID:           l.filters["user_id"],
		ShopID:           cmp.Or(strings.TrimSpace(l.filters["shop_id"]), c.caller.shopID),
		PaymentReference: l.filters["payment_reference"],
	}
	if query.Status, err = words(l, "status", orderStatuses); err != nil {
		return query, err
	}
	if query.UpdatedSince, err = l.moment("updated_since", zone); err != nil {
		return query, err
	}
	if err := domain.CheckVoucherID("voucher_id", query.VoucherID); query.VoucherID != "" && err != nil {
		return query, err
	}
	if err := domain.CheckUserID("user_id", query.UserID); query.UserID != "" && err != nil {
		return query, err
	}
	if c.caller.role == buyer {
		if query.UserID != "" && query.UserID != c.caller.userID {
			return query, &problem{code: codeForbidden, detail: "a buyer cannot list another's orders: leave user_id out"}
		}
		query.UserID = c.caller.userID
	}
	return query, nil
}

func (s *server) findOrder(c *call) error {
	id, err := c.orderID()
	if err != nil {
		return err
	}
	order, err := readFromStore(c, readModel, func(ctx context.Context) (*domain.Order, error) { return s.Reports.Order(ctx, id) })
	if err != nil {
		return err
	}
	if order == nil || !c.caller.sees(order) {
		return &problem{
			code:   string(domain.OrderNotFound),
			detail: "the read model has no such order; one that is moments old is at /v1/vouchers/{id}/orders/{order}",
		}
	}
	c.sendOrder(http.StatusOK, order)
	return nil
}
