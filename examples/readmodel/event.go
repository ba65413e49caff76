package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
)

const newestFormat = 2

var (
	errNewerFormat = errors.New("this program is too old for the log")

	voucherID    = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	format1Types = []string{
		"VoucherCreated", "VoucherChanged", "VoucherOrdered", "OrderPaid", "OrderCancelled", "OrderExpired", "OrderRedeemed", "OrderRefunded",
	}
)

// event has the fields of docs/events.md that revenue needs.
type event struct {
	Type      string    `json:"type"`
	VoucherID string    `json:"voucher_id"`
	Version   int64     `json:"version"`
	At        time.Time `json:"at"`
	CommandID string    `json:"command_id"`

	OrderID  int64  `json:"order_id,string"`
	UserID   string `json:"user_id"`
	ShopID   string `json:"shop_id"`
	Currency string `json:"currency"`
	// Amount is nil in the events of the first release, which also lack the shop and the currency.
	Amount *int64 `json:"amount"`

	Terms *struct {
		ShopID   string `json:"shop_id"`
		Currency string `json:"currency"`
		PayValue int64  `json:"pay_value"`
	} `json:"terms"`
	Repair struct {
		PassesFrom int64 `json:"passes_from"`
	} `json:"repair"`
	Restatement struct {
		Status   string    `json:"status"`
		PaidAt   time.Time `json:"paid_at"`
		ClosedAt time.Time `json:"closed_at"`
	} `json:"restatement"`
}

// decode returns errNewerFormat, or another error for a foreign message.
func decode(data []byte) (event, error) {
	// The format is read alone, since a newer one may not fit into event.
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return event{}, err
	}
	if header.Format > newestFormat {
		return event{}, fmt.Errorf("%w: it does not know format %d", errNewerFormat, header.Format)
	}

	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return event{}, err
	}
	if header.Format < 1 || e.Type == "" || !voucherID.MatchString(e.VoucherID) || e.Version < 1 || e.At.IsZero() {
		return event{}, errors.New("it lacks the header of an event")
	}
	// voucherd gives the version of such a message to the next event, so it must not use that version up.
	hasBody := e.CommandID != "" && (e.Terms != nil || e.OrderID != 0 && e.UserID != "")
	if header.Format == 1 && (!hasBody || !slices.Contains(format1Types, e.Type)) {
		return event{}, errors.New("format 1 has no such event")
	}
	return e, nil
}

// buildsOn is the version that has to be handled before this event. Only a repair skips some.
func (e *event) buildsOn() int64 {
	if e.Repair.PassesFrom > 0 {
		return e.Repair.PassesFrom - 1
	}
	return e.Version - 1
}
