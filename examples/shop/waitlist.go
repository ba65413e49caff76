package main

import "net/http"

// enterList serves a draw too: that is a waiting list which chance puts in order.
func (s *shop) enterList(w http.ResponseWriter, r *http.Request, who *buyer) error {
	voucherID := r.PathValue("voucher")
	if _, err := who.api.enter(r.Context(), voucherID); err != nil {
		return explainRefusal(w, r, err)
	}
	return redirect(w, r, voucherPath(voucherID))
}

func (s *shop) leaveList(w http.ResponseWriter, r *http.Request, who *buyer) error {
	voucherID := r.PathValue("voucher")
	_, err := who.api.leave(r.Context(), voucherID)
	hasJustWon := refusedAs(err, "wrong_status") // The sale's page then shows the order.
	if err != nil && !hasJustWon {
		return err
	}
	return redirect(w, r, voucherPath(voucherID))
}
