package main

import (
	"net/http"

	qr "github.com/piglig/go-qr"
)

// Each order here is read with the buyer's own token, to which another buyer's order is a 404. The
// service key sees all orders and codes: with it, you would have to compare user_id yourself.

type minePage struct {
	Orders   []order
	Messages []message
}

func (s *shop) showMyVouchers(w http.ResponseWriter, r *http.Request, who *buyer) error {
	orders, err := who.api.listOrders(r.Context(), who.id)
	if err != nil {
		return err
	}
	return render(w, http.StatusOK, mineTemplate, who, minePage{Orders: orders, Messages: s.mailbox.messagesOf(who.id)})
}

type orderPage struct {
	Order    order
	Payments []payment
}

func (s *shop) showOrder(w http.ResponseWriter, r *http.Request, who *buyer) error {
	own, err := s.readOwnOrder(r, who)
	if err != nil {
		return err
	}
	return render(w, http.StatusOK, orderTemplate, who, orderPage{Order: own, Payments: s.provider.paymentsOf(own.ID)})
}

// readOwnOrder reads the order that the path names, live and with its voucher.
func (s *shop) readOwnOrder(r *http.Request, who *buyer) (order, error) {
	own, err := who.api.readOrder(r.Context(), r.PathValue("voucher"), r.PathValue("order"))
	if err != nil {
		return own, err
	}
	// An order outlives its sale, and only the backend can read a voucher that has been hidden.
	own.Voucher, err = s.backend.readVoucher(r.Context(), own.VoucherID)
	return own, err
}

// showQR is asked for by the order's id. Whoever knows a code can spend it, so it is in no URL.
func (s *shop) showQR(w http.ResponseWriter, r *http.Request, who *buyer) error {
	const pixelsPerModule, marginModules = 6, 4
	own, err := who.api.readOrder(r.Context(), r.PathValue("voucher"), r.PathValue("order"))
	if err != nil {
		return err
	}
	if own.Code == "" {
		return errNotFound
	}
	// With the voucher's id, a till can redeem the code while Postgres is down.
	picture, err := qr.EncodeText(own.VoucherID+":"+own.Code, qr.Medium)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "image/png")
	return picture.WriteAsPNG(qr.NewQrCodeImgConfig(pixelsPerModule, marginModules), w)
}

func (s *shop) cancelOrder(w http.ResponseWriter, r *http.Request, who *buyer) error {
	voucherID, orderID := r.PathValue("voucher"), r.PathValue("order")
	_, err := who.api.cancelOrder(r.Context(), voucherID, orderID)
	hasMovedOn := refusedAs(err, "wrong_status") // It was paid or has expired, as its page will say.
	if err != nil && !hasMovedOn {
		return err
	}
	return redirect(w, r, orderPath(voucherID, orderID))
}
