package main

import (
	"encoding/json"
	"net/http"
)

// The shops whose vouchers are sold here.
const (
	cafe   = "cafe"
	cinema = "cinema"
)

var shopIDs = []string{cafe, cinema}

func shopName(shopID string) string {
	switch shopID {
	case cafe:
		return "Corner Café"
	case cinema:
		return "Starlight Cinema"
	}
	return shopID
}

// showOffers asks as the public, so drafts and unlisted vouchers stay out of the list.
func (s *shop) showOffers(w http.ResponseWriter, r *http.Request, who *buyer) error {
	var offers []voucher
	for _, shopID := range shopIDs {
		vouchers, err := s.public.listVouchers(r.Context(), shopID)
		if err != nil {
			return err
		}
		offers = append(offers, vouchers...)
	}
	return render(w, http.StatusOK, offersTemplate, who, offers)
}

// tellTime passes voucherd's clock on to static/countdown.js.
func (s *shop) tellTime(w http.ResponseWriter, r *http.Request, _ *buyer) error {
	now, err := s.public.readClock(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(now)
}
