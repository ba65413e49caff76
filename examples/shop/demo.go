package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	// startPatience is for a voucherd that has only just been started.
	startPatience = time.Minute
	// demoMark is a key of metadata, by which the next start knows this one's vouchers.
	demoMark = "example_shop"
)

type demoSchedule struct {
	opensIn, drawIn, payWithin time.Duration
}

type newVoucher struct {
	// ID makes it safe to repeat the creation.
	ID          string            `json:"id"`
	ShopID      string            `json:"shop_id"`
	Title       string            `json:"title"`
	Subtitle    string            `json:"subtitle"`
	Rules       string            `json:"rules"`
	PayValue    int64             `json:"pay_value"`
	ActualValue int64             `json:"actual_value"`
	Currency    string            `json:"currency"`
	Stock       int64             `json:"stock"`
	Codes       string            `json:"codes"`
	ValidFor    string            `json:"valid_for"`
	Payment     string            `json:"payment,omitzero"`
	PayWithin   string            `json:"pay_within,omitzero"`
	Waitlist    bool              `json:"waitlist,omitzero"`
	BeginsAt    time.Time         `json:"begins_at,omitzero"`
	DrawAt      time.Time         `json:"draw_at,omitzero"`
	Metadata    map[string]string `json:"metadata"`
}

func demoVouchers(schedule demoSchedule, now time.Time) []newVoucher {
	vouchers := []newVoucher{{
		ID: "brunch", ShopID: cafe, Title: "Brunch for two",
		Subtitle: "Eggs any way, warm bread and all the coffee you like.",
		Rules:    "One for each guest, valid for 30 days. Show your code at the counter.",
		PayValue: 1900, ActualValue: 3800, Stock: 50,
		BeginsAt: now.Add(schedule.opensIn), PayWithin: schedule.payWithin.String(),
	}, {
		ID: "premiere", ShopID: cinema, Title: "A night at the premiere",
		Subtitle:    "Red carpet, front row. Chance decides, so take your time.",
		Rules:       "Everybody who enters before the draw has the same chance. To see one win and one wait, enter under two names.",
		ActualValue: 12000, Stock: 1,
		Payment: "none", DrawAt: now.Add(schedule.drawIn),
	}, {
		ID: "sofa", ShopID: cinema, Title: "The last sofa on Friday",
		Subtitle: "Two seats in the back row, with popcorn.",
		Rules: "To try the waiting list, order the sofa and do not pay. Then sign in under another name and join the list. " +
			"When the first order expires or is cancelled, the sofa is yours.",
		PayValue: 1400, ActualValue: 3200, Stock: 1,
		Waitlist: true, PayWithin: schedule.payWithin.String(),
	}}
	// An id cannot be used twice, and each start needs a sale that has not opened.
	start := strings.ToLower(rand.Text()[:6])
	for i := range vouchers {
		terms := &vouchers[i]
		terms.ID += "-" + start
		terms.Currency = "EUR"
		terms.Codes = "generated"
		terms.ValidFor = "30d"
		terms.Metadata = map[string]string{demoMark: start}
	}
	return vouchers
}

// createDemoVouchers does what each shop's merchant would do in the console.
func createDemoVouchers(ctx context.Context, config settings) error {
	public := client{url: config.voucherdURL, patience: startPatience}
	merchants := map[string]client{}
	for _, shopID := range shopIDs {
		token, err := staffToken(config.staffSecret, "merchant", shopID)
		if err != nil {
			return err
		}
		merchants[shopID] = public.withToken(token)
		if err := archiveEarlierDemos(ctx, merchants[shopID], shopID); err != nil {
			return err
		}
	}
	now, err := public.readClock(ctx)
	if err != nil {
		return err
	}
	for _, terms := range demoVouchers(config.schedule, now.ServerTime) {
		body, err := json.Marshal(terms)
		if err != nil {
			return err
		}
		create := request{method: http.MethodPost, path: "/vouchers", body: body}
		if _, err := call[voucher](ctx, merchants[terms.ShopID], create); err != nil {
			return err
		}
	}
	return nil
}

// archiveEarlierDemos takes them off the shelf. Their orders and codes go on working.
func archiveEarlierDemos(ctx context.Context, merchant client, shopID string) error {
	vouchers, err := merchant.listVouchers(ctx, shopID)
	if err != nil {
		return err
	}
	for _, earlier := range vouchers {
		if earlier.Metadata[demoMark] == "" || earlier.Status == "hidden" {
			continue
		}
		hide := request{method: http.MethodPatch, path: voucherPath(earlier.ID), body: []byte(`{"visibility":"hidden"}`)}
		if _, err := call[voucher](ctx, merchant, hide); err != nil {
			return err
		}
	}
	return nil
}
