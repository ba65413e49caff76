package api

import (
	"context"
	"slices"
	"strings"

	"voucherd/domain"
)

var orderStatuses = domain.Statuses()

func (s *server) listOrders(c *call) error {
	listing, err := c.readListing(orderCursor, "voucher_id", "user_id", "status")
	if err != nil {
		return err
	}
	query, err := c.orderQuery(listing)
	if err != nil {
		return err
	}
	orders := source[domain.Order]{
		store: readModel, turns: s.turns.orders, maxRows: orderRows,
		read: func(ctx context.Context, after string, limit int) ([]domain.Order, error) {
			query.Before, _ = domain.ParseID(after) // Zero at the start.
			query.Limit = limit
			return s.Reports.Orders(ctx, query)
		},
		keyOf: func(order *domain.Order) string { return order.ID.String() },
	}
	c.w.Header().Add("Vary", "Accept")
	if wantsCSV(c.r.Header.Get("Accept")) {
		return s.exportOrders(c, listing, orders)
	}
	return sendPage(c, listing, orders, func(order *domain.Order) ([]byte, error) { return encodeOrder(order), nil })
}

func (c *call) orderQuery(l *listing) (domain.OrderQuery, error) {
	query := domain.OrderQuery{
		VoucherID: strings.TrimSpace(l.filters["voucher_id"]),
		UserID:    l.filters["user_id"],
		Status:    domain.Status(strings.ToLower(strings.TrimSpace(l.filters["status"]))),
	}
	if query.Status != "" && !slices.Contains(orderStatuses, query.Status) {
		return query, invalid("status must be one of %v", orderStatuses)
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
	if err == nil && (order == nil || c.caller.role == buyer && order.UserID != c.caller.userID) {
		err = &problem{
			code:   string(domain.OrderNotFound),
			detail: "the read model has no such order; one that is moments old is at /v1/vouchers/{id}/orders/{order}",
		}
	}
	return c.sendOrder(order, err)
}
