package main

import (
	"embed"
	"net/http"
	"net/url"
)

//go:embed static
var staticFiles embed.FS

const maxBodyBytes = 1 << 20

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(staticFiles))

	mux.Handle("GET /{$}", s.forAnyone(s.showOffers))
	mux.Handle("GET /time", s.forAnyone(s.tellTime))
	mux.Handle("GET /vouchers/{voucher}", s.forAnyone(s.showSale))
	mux.Handle("GET /backstage", s.forAnyone(s.showBackstage))
	mux.Handle("GET /login", s.forAnyone(s.showLogin))
	mux.Handle("POST /login", s.forAnyone(s.logIn))
	mux.Handle("POST /logout", s.forAnyone(s.logOut))

	mux.Handle("POST /vouchers/{voucher}/buy", s.forBuyers(s.buy))
	mux.Handle("POST /vouchers/{voucher}/enter", s.forBuyers(s.enterList))
	mux.Handle("POST /vouchers/{voucher}/leave", s.forBuyers(s.leaveList))
	mux.Handle("GET /mine", s.forBuyers(s.showMyVouchers))
	mux.Handle("GET /vouchers/{voucher}/orders/{order}", s.forBuyers(s.showOrder))
	mux.Handle("GET /vouchers/{voucher}/orders/{order}/qr.png", s.forBuyers(s.showQR))
	mux.Handle("POST /vouchers/{voucher}/orders/{order}/cancel", s.forBuyers(s.cancelOrder))
	mux.Handle("POST /vouchers/{voucher}/orders/{order}/pay", s.forBuyers(s.startPayment))

	// Other servers call these two, and prove who they are with a signature.
	mux.HandleFunc("POST /callbacks/payment", s.receivePaymentCallback)
	mux.HandleFunc("POST /callbacks/voucherd", s.receiveWebhook)

	// A real provider has these pages on its own site.
	mux.Handle("GET /provider/{payment}", s.forAnyone(s.provider.showPayment))
	mux.Handle("POST /provider/{payment}", s.forAnyone(s.provider.takePayment))

	// It refuses a POST that a page of another site makes in a buyer's browser.
	sameOriginOnly := http.NewCrossOriginProtection().Handler(mux)
	return withSafeHeaders(http.MaxBytesHandler(sameOriginOnly, maxBodyBytes))
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store") // Pages hold codes.
		next.ServeHTTP(w, r)
	})
}

// voucherPath is a voucher's page in the shop. Under /v1 it is that voucher in voucherd's API.
func voucherPath(voucherID string) string { return "/vouchers/" + url.PathEscape(voucherID) }

// orderPath is the same for an order.
func orderPath(voucherID, orderID string) string {
	return voucherPath(voucherID) + "/orders/" + url.PathEscape(orderID)
}

// redirect ends a POST, so that reloading the next page sends nothing again.
func redirect(w http.ResponseWriter, r *http.Request, path string) error {
	http.Redirect(w, r, path, http.StatusSeeOther)
	return nil
}
