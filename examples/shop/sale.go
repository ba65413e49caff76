package main

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
)

type salePage struct {
	Voucher voucher
	// These are zero if the voucher has no draw, the buyer has no entry, or the entry has not won.
	Draw     draw
	Entry    entry
	WonOrder order

	// IdempotencyKey goes into the buy button's form, so sending that form twice makes one order.
	IdempotencyKey string
	Refusal        string
	VoucherdURL    string
}

// Offer names what the visitor can do now. It only chooses the button: voucherd decides each request.
func (p salePage) Offer() string {
	holdsUnit := slices.Contains([]string{"unpaid", "paid", "redeemed", "lapsed"}, p.WonOrder.Status)
	switch {
	case p.Entry.Status == "waiting", holdsUnit:
		return "nothing"
	case p.Voucher.Status == "scheduled":
		return "countdown"
	case p.Voucher.Status == "paused", p.Voucher.Status == "ended":
		return "closed"
	case p.Draw.Status == "open":
		return "draw"
	case p.Draw.Status == "closed":
		return "nothing"
	case p.Voucher.Status == "open":
		return "buy"
	case p.Voucher.Waitlist:
		return "list"
	}
	return "sold_out"
}

func (s *shop) showSale(w http.ResponseWriter, r *http.Request, who *buyer) error {
	sale, err := s.public.readVoucher(r.Context(), r.PathValue("voucher"))
	if err != nil {
		return err
	}
	page := salePage{Voucher: sale, IdempotencyKey: rand.Text(), Refusal: refusalTexts[r.FormValue("refused")], VoucherdURL: s.public.url}
	if !sale.DrawAt.IsZero() {
		page.Draw, err = s.public.readDraw(r.Context(), sale.ID)
		if err != nil {
			return err
		}
	}
	if sale.Waitlist && who != nil {
		page.Entry, page.WonOrder, err = readPlaceInList(r.Context(), who, sale.ID)
		if err != nil {
			return err
		}
	}
	return render(w, http.StatusOK, saleTemplate, who, page)
}

// readPlaceInList reads a winner's order too, since an entry stays "won" whatever becomes of that.
func readPlaceInList(ctx context.Context, who *buyer, voucherID string) (entry, order, error) {
	place, err := who.api.readEntry(ctx, voucherID)
	if refusedAs(err, "entry_not_found") {
		return entry{}, order{}, nil
	}
	if err != nil || place.Status != "won" {
		return place, order{}, err
	}
	won, err := who.api.readOrder(ctx, voucherID, place.OrderID)
	return place, won, err
}
