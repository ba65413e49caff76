package api

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"voucherd/domain"
)

// routeMethods are all the methods that some route takes.
var routeMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch, http.MethodDelete}

func (s *server) route(router chi.Router) {
	get := func(path string, handler http.HandlerFunc) {
		router.Get(path, handler)
		router.Head(path, handler)
	}
	get("/healthz", s.handle("probe", mayIgnoreCaller, s.healthz))
	get("/readyz", s.handle("probe", mayIgnoreCaller, s.readyz))
	get("/metrics", s.handle("probe", mayMonitor, s.metrics))
	if s.ProbesOnly {
		return
	}
	get("/openapi.yaml", s.handle("static", mayIgnoreCaller, serveOpenAPI))
	s.routeConsole(get)
	get("/v1/time", s.handle("get_time", mayIgnoreCaller, serveTime))
	get("/v1/caller", s.handle("get_caller", mayAskWho, describeCaller))

	const voucher, order = "/v1/vouchers/{voucher}", "/v1/vouchers/{voucher}/orders/{order}"
	router.Post("/v1/vouchers", s.handle("create_voucher", mayEditVouchers, fewAtATime(s.createVoucher)))
	get("/v1/vouchers", s.handle("list_vouchers", mayBrowse, atMost(publicListSlots, "too many lists of vouchers are being sent on this instance; ask again", s.listVouchers)))
	get(voucher, s.handle("get_voucher", mayBrowse, s.getVoucher))
	router.Patch(voucher, s.handle("change_voucher", mayEditVouchers, fewAtATime(s.changeVoucher)))
	router.Post(voucher+"/void", s.handle("void_voucher", mayEditVouchers, s.voidVoucher))
	get(voucher+"/events", s.handle("list_events", mayReadHistory, s.listEvents))
	get(voucher+"/changes", s.handle("list_changes", mayReadHistory, s.listChanges))
	get(voucher+"/sales", s.handle("list_sales", mayReadReports, s.ifReporting(s.listVoucherSales)))
	get(voucher+"/status", s.handle("get_status", mayMonitor, s.voucherStatus))
	get("/v1/status", s.handle("get_status", mayMonitor, s.status))

	router.Post(voucher+"/orders", s.handle("place_order", mayOrder, s.placeOrder))
	get(order, s.handle("get_order", mayReadOrders, s.getLiveOrder))
	get(order+"/events", s.handle("list_events", mayReadOrderHistory, s.listOrderEvents))
	router.Post(order+"/cancel", s.handle("cancel_order", mayCancel, s.step(domain.Cancel)))
	router.Post(order+"/pay", s.handle("pay_order", mayPay, s.step(domain.Pay)))
	router.Post(order+"/redeem", s.handle("redeem_order", mayRedeemByID, s.step(domain.Redeem)))
	router.Post(order+"/unredeem", s.handle("unredeem_order", mayUndo, s.step(domain.Unredeem, "reason")))
	router.Post(order+"/refund", s.handle("refund_order", mayRefund, s.step(domain.Refund, "payment_reference")))
	get("/v1/orders", s.handle("list_orders", mayReadOrders, s.listOrders))
	get("/v1/orders/{order}", s.handle("find_order", mayReadOrders, s.findOrder))
	get("/v1/users/{user}/orders", s.handle("list_orders", mayReadOrders, s.listOrdersOfUser))

	router.Post(voucher+"/entry", s.handle("enter_list", mayOrder, s.enter))
	get(voucher+"/entry", s.handle("get_entry", mayOrder, s.entry(domain.ReadEntry)))
	router.Delete(voucher+"/entry", s.handle("leave_list", mayOrder, s.entry(domain.Leave)))
	get(voucher+"/draw", s.handle("get_draw", mayBrowse, s.getDraw))
	get(voucher+"/draw/tickets", s.handle("list_tickets", mayBrowse, atMost(publicListSlots, "too many lists of tickets are being sent on this instance; ask again", s.listTickets)))

	router.Post("/v1/redemptions", s.handle("redeem_code", mayRedeemByCode, s.redeemCode))
	router.Post("/v1/redemptions/check", s.handle("check_code", mayRedeemByCode, s.checkCode))

	get("/v1/events", s.handle("read_feed", mayReadFeed, s.readFeed))
	get("/v1/reports/settlement", s.handle("get_settlement", mayReadReports, s.ifReporting(s.getSettlement)))
}

// notFound routes a path that ends in a slash again without it, and otherwise answers 404.
func (s *server) notFound(router chi.Router) http.HandlerFunc {
	refuse := s.handle("other", mayIgnoreCaller, func(*call) error {
		return &problem{code: codeNotFound, detail: "there is no such route; /openapi.yaml lists them"}
	})
	return func(w http.ResponseWriter, r *http.Request) {
		path, hadSlash := strings.CutSuffix(r.URL.Path, "/")
		if !hadSlash || path == "" || strings.HasSuffix(path, "/") {
			refuse(w, r)
			return
		}
		route := chi.RouteContext(r.Context())
		route.Reset()
		again := r.Clone(r.Context())
		again.URL.Path, again.URL.RawPath = path, strings.TrimSuffix(r.URL.RawPath, "/")
		route.RoutePath = cmp.Or(again.URL.RawPath, path) // As chi does, so that %2F stays inside its segment.
		router.ServeHTTP(w, again)
	}
}

func (s *server) methodNotAllowed(router chi.Router) http.HandlerFunc {
	return s.handle("other", mayIgnoreCaller, func(c *call) error {
		var allowed []string
		for _, method := range routeMethods {
			if router.Match(chi.NewRouteContext(), method, c.r.URL.Path) {
				allowed = append(allowed, method)
			}
		}
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return &problem{code: codeMethodNotAllowed, detail: "this route takes " + strings.Join(allowed, ", ")}
	})
}
