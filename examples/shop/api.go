package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// These types have only the fields that the shop reads. A null leaves a time zero.

type voucher struct {
	ID          string    `json:"id"`
	ShopID      string    `json:"shop_id"`
	Title       string    `json:"title"`
	Subtitle    string    `json:"subtitle"`
	Rules       string    `json:"rules"`
	PayValue    int64     `json:"pay_value"`
	ActualValue int64     `json:"actual_value"`
	Currency    string    `json:"currency"`
	Payment     string    `json:"payment"`
	Status      string    `json:"status"`
	Stock       int64     `json:"stock"` // 0 if it has no limit
	Remaining   int64     `json:"remaining"`
	Waitlist    bool      `json:"waitlist"`
	Waiting     int64     `json:"waiting"`
	BeginsAt    time.Time `json:"begins_at"`
	DrawAt      time.Time `json:"draw_at"`
	// ServerTime may come from a cache, so it does not do for a countdown.
	ServerTime time.Time `json:"server_time"`
	// The public does not see Metadata.
	Metadata map[string]string `json:"metadata"`
}

type order struct {
	// ID is a string, since a JavaScript number would lose digits.
	ID               string    `json:"id"`
	VoucherID        string    `json:"voucher_id"`
	Status           string    `json:"status"`
	Amount           int64     `json:"amount"`
	Currency         string    `json:"currency"`
	PayBy            time.Time `json:"pay_by"`
	UseBy            time.Time `json:"use_by"`
	Code             string    `json:"code"`
	PaymentReference string    `json:"payment_reference"`
	// Voucher comes only with expand=voucher.
	Voucher voucher `json:"voucher"`
}

type entry struct {
	Ticket   string `json:"ticket"`
	Status   string `json:"status"`
	Position int64  `json:"position"` // 0 until a draw has put the tickets in order
	OrderID  string `json:"order_id"`
}

type draw struct {
	Status     string `json:"status"`
	Source     string `json:"source"`
	Entries    int64  `json:"entries"`
	Randomness string `json:"randomness"`
}

type clock struct {
	ServerTime time.Time `json:"server_time"`
}

// firstPage is a list's first 100 items. For more, send its "next" as the parameter "cursor".
type firstPage[Item any] struct {
	Items []Item `json:"items"`
}

func (c client) readClock(ctx context.Context) (clock, error) {
	return call[clock](ctx, c, request{method: http.MethodGet, path: "/time"})
}

func (c client) listVouchers(ctx context.Context, shopID string) ([]voucher, error) {
	path := "/vouchers?sort=newest&shop_id=" + url.QueryEscape(shopID)
	list, err := call[firstPage[voucher]](ctx, c, request{method: http.MethodGet, path: path})
	return list.Items, err
}

func (c client) readVoucher(ctx context.Context, voucherID string) (voucher, error) {
	return call[voucher](ctx, c, request{method: http.MethodGet, path: voucherPath(voucherID)})
}

func (c client) readDraw(ctx context.Context, voucherID string) (draw, error) {
	return call[draw](ctx, c, request{method: http.MethodGet, path: voucherPath(voucherID) + "/draw"})
}

// placeOrder is safe to repeat with the same key: the answer is the order that this key has placed.
func (c client) placeOrder(ctx context.Context, voucherID, idempotencyKey string) (order, error) {
	path := voucherPath(voucherID) + "/orders"
	return call[order](ctx, c, request{method: http.MethodPost, path: path, idempotencyKey: idempotencyKey})
}

func (c client) readOrder(ctx context.Context, voucherID, orderID string) (order, error) {
	return call[order](ctx, c, request{method: http.MethodGet, path: orderPath(voucherID, orderID)})
}

// listOrders reads Postgres, which may lack an order that is moments old.
func (c client) listOrders(ctx context.Context, userID string) ([]order, error) {
	path := "/users/" + url.PathEscape(userID) + "/orders?expand=voucher"
	list, err := call[firstPage[order]](ctx, c, request{method: http.MethodGet, path: path})
	return list.Items, err
}

func (c client) cancelOrder(ctx context.Context, voucherID, orderID string) (order, error) {
	return call[order](ctx, c, request{method: http.MethodPost, path: orderPath(voucherID, orderID) + "/cancel"})
}

// reportPayment sends the payment's id as its reference. Without one, a repeat would look like a second payment.
func (c client) reportPayment(ctx context.Context, voucherID, orderID, paymentID string) (order, error) {
	body, err := json.Marshal(map[string]string{"reference": paymentID})
	if err != nil {
		return order{}, err
	}
	return call[order](ctx, c, request{method: http.MethodPost, path: orderPath(voucherID, orderID) + "/pay", body: body})
}

// enter needs no idempotency key, since a buyer has one entry at a time.
func (c client) enter(ctx context.Context, voucherID string) (entry, error) {
	return call[entry](ctx, c, request{method: http.MethodPost, path: voucherPath(voucherID) + "/entry"})
}

func (c client) readEntry(ctx context.Context, voucherID string) (entry, error) {
	return call[entry](ctx, c, request{method: http.MethodGet, path: voucherPath(voucherID) + "/entry"})
}

func (c client) leave(ctx context.Context, voucherID string) (entry, error) {
	return call[entry](ctx, c, request{method: http.MethodDelete, path: voucherPath(voucherID) + "/entry"})
}
