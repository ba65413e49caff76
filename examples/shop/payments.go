package main

import (
	"context"
	"log"
	"net/http"
	"time"
)

const (
	// callbackMargin ends the payment session before pay_by, for what counts is when voucherd hears
	// of a payment. A real provider needs longer than the pretend one.
	callbackMargin = 3 * time.Second
	// openEndedSession is for an order that has no pay_by.
	openEndedSession = 15 * time.Minute
)

// startPayment takes the price from the live order, and nothing from the browser.
func (s *shop) startPayment(w http.ResponseWriter, r *http.Request, who *buyer) error {
	own, err := s.readOwnOrder(r, who)
	if err != nil {
		return err
	}
	orderPage := orderPath(own.VoucherID, own.ID)
	if own.Status != "unpaid" {
		return redirect(w, r, orderPage)
	}
	endsAt := own.PayBy.Add(-callbackMargin)
	if own.PayBy.IsZero() {
		endsAt = time.Now().Add(openEndedSession)
	}
	providerPage := s.provider.openSession(paymentRequest{
		Title: own.Voucher.Title, Amount: own.Amount, Currency: own.Currency,
		VoucherID: own.VoucherID, OrderID: own.ID, EndsAt: endsAt, ReturnPath: orderPage,
	})
	return redirect(w, r, providerPage)
}

// receivePaymentCallback acknowledges a payment only once it has bought its order or has gone back.
// After any other answer the provider calls again.
func (s *shop) receivePaymentCallback(w http.ResponseWriter, r *http.Request) {
	paid, err := s.provider.verifyCallback(r)
	if err != nil {
		http.Error(w, "the callback is not the provider's: "+err.Error(), http.StatusUnauthorized)
		return
	}
	if err := s.settlePayment(r.Context(), paid); err != nil {
		log.Printf("payment %s is not settled yet: %v", paid.PaymentID, err)
		http.Error(w, "call again later", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// settlePayment is safe to run twice, also at the same moment. It never calls voucherd's /refund,
// which would take away a voucher that another payment has bought.
func (s *shop) settlePayment(ctx context.Context, paid paymentCallback) error {
	bought, err := s.backend.reportPayment(ctx, paid.VoucherID, paid.OrderID, paid.PaymentID)
	switch {
	case refusedAs(err, "wrong_status"): // It came too late, or another payment has bought the order.
		return s.giveBack(paid.PaymentID)
	case refusedAs(err, "order_not_found"): // An operator has given the order up after a loss.
		return s.giveBack(paid.PaymentID)
	case err != nil:
		return err
	case bought.PaymentReference != paid.PaymentID: // The order was paid twice.
		return s.giveBack(paid.PaymentID)
	}
	return nil
}
