package main

import (
	"errors"
	"net/http"
	"regexp"
)

// idempotencyKeyForm is the form of rand.Text, which made the key when the sale's page was shown.
var idempotencyKeyForm = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// refusalTexts has what a buyer is told for each "no" to an order or an entry.
var refusalTexts = map[string]string{
	"sold_out":     "None is left right now. One comes back whenever an order is cancelled or not paid in time.",
	"not_started":  "This sale has not opened yet.",
	"ended":        "This sale has ended.",
	"paused":       "This sale is paused.",
	"draw_only":    "This voucher is given out by a draw.",
	"not_eligible": "This voucher is for a group that you are not in.",
	"no_waitlist":  "This voucher has no waiting list.",
	"offer_passed": "You have had your turn on this list.",
}

// buy places one order for one press of the button, however often that press arrives. If voucherd
// stays undecided, showFailure offers to send the same key again. It never says "you lost".
func (s *shop) buy(w http.ResponseWriter, r *http.Request, who *buyer) error {
	key := r.PostFormValue("idempotency_key")
	if !idempotencyKeyForm.MatchString(key) {
		return badRequest("The form has no valid idempotency_key. Open the sale's page again.")
	}
	placed, err := who.api.placeOrder(r.Context(), r.PathValue("voucher"), key)
	if err != nil {
		return explainRefusal(w, r, err)
	}
	// After a retry the order may have moved on, so its page goes by its status.
	return redirect(w, r, orderPath(placed.VoucherID, placed.ID))
}

// explainRefusal leads the buyer to the page that says why. It returns an error that it cannot explain.
func explainRefusal(w http.ResponseWriter, r *http.Request, err error) error {
	voucherID := r.PathValue("voucher")
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return err
	case refused.Code == "already_ordered":
		return redirect(w, r, orderPath(voucherID, refused.OrderID))
	case refusalTexts[refused.Code] != "":
		return redirect(w, r, voucherPath(voucherID)+"?refused="+refused.Code)
	}
	return err
}
