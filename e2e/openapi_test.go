package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/referee"
	"voucherd/internal/testkit/rig"
)

// The referee checks the replies of all tests. This one also checks requests, and calls every operation.
func TestEveryOperationMatchesTheDocument(t *testing.T) {
	d := rig.AnyBroker(t)
	s := serve(d, "--reconcile-every", "100ms")
	succeeded := map[string]bool{}
	s.HTTP.Transport.(*referee.Referee).OnExchange = func(route *routers.Route, status int, objection error) {
		isBad := status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge
		if status != http.StatusServiceUnavailable && isBad != (objection != nil) {
			t.Errorf("%s was answered with %d, and the document says: %v", route.Operation.OperationID, status, objection)
		}
		if status < http.StatusMultipleChoices {
			succeeded[route.Operation.OperationID] = true
		}
	}

	s.flash("xmas", 3, `"kind":"flash","shop_id":"1","subtitle":"s","rules":"r","pay_value":8000,"actual_value":10000,"currency":"CNY"`,
		`"per_user_limit":1,"begins_at":"2020-12-25T10:00:00+08:00","ends_at":"2120-12-25T12:00:00+08:00","pay_within":"15m","paused":false`)
	s.Create(`{"kind":"ordinary","title":"always there"}`)
	s.patch("xmas", `{"stock":4,"rules":null,"ends_at":null,"reason":"one more"}`).Want(t, "200")
	var id string
	for n, steps := range [][]string{{"cancel"}, {"pay", "refund"}, {"pay", "redeem"}} {
		id = s.win(t, "xmas", buyer(n))
		for _, step := range steps {
			s.step("xmas", id, step, step+"-1").Want(t, "200")
		}
	}
	s.buy("xmas", buyer(2)).Want(t, "already_ordered")
	s.step("xmas", id, "cancel").Want(t, "wrong_status")
	s.flash("coded", 1, `"codes":"generated"`)
	coded := s.win(t, "coded", buyer(0))
	code := s.step("coded", coded, "pay", "pay-2").Want(t, "200").Get("code")
	s.post("/v1/redemptions/check", rig.AdminKey, `{"code":"`+code+`"}`).Want(t, "200")
	s.post("/v1/redemptions", rig.AdminKey, `{"code":"`+code+`","reference":"receipt-1"}`).Want(t, "200")
	s.step("coded", coded, "unredeem", "receipt-1").Want(t, "200")
	s.post("/v1/vouchers/coded/void", rig.AdminKey, `{"reason":"closed"}`).Want(t, "200")
	s.flash("drop", 1, `"pay_within":"15m","group":"gold","waitlist":true,"draw_at":"2120-12-25T10:00:00+08:00"`)
	s.patch("drop", `{"group":null,"waitlist":true,"draw_at":"2120-12-26T10:00:00+08:00"}`).Want(t, "200")
	for _, call := range []func(voucherID, userID string) rig.Reply{s.Enter, s.Entry, s.Leave, s.Enter} {
		rig.Retry(func() rig.Reply { return call("drop", buyer(0)) })
	}
	d.AwaitProjected("drop")
	d.AwaitProjected("xmas")
	testkit.Eventually(t, "a pass of the reconciler", func() bool { return s.get("/v1/status", rig.AdminKey).Get("last_pass") != "null" })
	for _, path := range []string{
		"/healthz", "/readyz", "/metrics", "/v1/time", "/v1/vouchers?limit=1", "/v1/vouchers?shop_id=1", "/v1/vouchers/xmas", "/v1/vouchers/xmas/status",
		"/v1/vouchers/xmas/events?after=0", "/v1/vouchers/xmas/orders/" + id, "/v1/vouchers/xmas/orders/" + id + "/events",
		"/v1/orders", "/v1/orders?voucher_id=xmas&user_id=buyer-2&status=redeemed", "/v1/orders/" + id, "/v1/users/buyer-2/orders",
		"/v1/events", "/v1/events?since=2020-12-25T02:00:00Z&types=OrderPaid,OrderRefunded&wait=1s&limit=1",
		"/v1/reports/settlement", "/v1/reports/settlement?shop_id=1&from=2020-12-01&to=2020-12-31&timezone=Asia/Kolkata",
		"/v1/vouchers/xmas/sales", "/v1/vouchers/xmas/sales?step=day&timezone=Asia/Kolkata&limit=1",
		"/v1/vouchers/drop/draw", "/v1/vouchers/drop/draw/tickets?limit=1", "/v1/vouchers/drop/events",
		"/v1/caller", "/v1/vouchers/xmas/changes", "/v1/vouchers/drop/changes?after=0&limit=1",
	} {
		s.get(path, rig.AdminKey).Want(t, "200")
	}

	for _, body := range []string{`{"stock":1}`, `{"title":"t","stock":-1}`, `{"title":"t","stock":1,"stok":1}`} {
		s.post("/v1/vouchers", rig.AdminKey, body).Want(t, "invalid_request")
	}
	s.post("/v1/vouchers", rig.AdminKey, `{"stock":1,"title":"`+strings.Repeat("x", 64<<10)+`"}`).Want(t, "too_large")
	s.patch("xmas", `{"per_user_limit":2}`).Want(t, "invalid_request")
	s.patch("xmas", `{"pay_value":1}`).Want(t, "has_orders")
	s.step("xmas", id, "pay", strings.Repeat("x", 256)).Want(t, "invalid_request")
	s.get("/v1/orders?limit=1001", rig.AdminKey).Want(t, "invalid_request")
	for _, path := range []string{"", "/status", "/events", "/changes", "/sales", "/orders/1", "/draw", "/draw/tickets"} {
		s.get("/v1/vouchers/none"+path, rig.AdminKey).Want(t, "voucher_not_found")
	}
	s.get("/v1/vouchers/xmas/orders/1", rig.AdminKey).Want(t, "order_not_found")

	served := s.get("/openapi.yaml", "").Want(t, "200").Body
	file, err := os.ReadFile(documentPath)
	rig.Check(t, err)
	rig.Equal(t, "the served document is the file", string(served) == string(file), true)
	document, err := openapi3.NewLoader().LoadFromData(served)
	rig.Check(t, err)
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			rig.Equal(t, operation.OperationID+" has succeeded", succeeded[operation.OperationID], true)
		}
	}

	wrongMethod := s.send(rig.Request{Method: http.MethodDelete, Path: "/v1/vouchers/xmas"}).Want(t, "method_not_allowed")
	rig.Equal(t, "Allow", wrongMethod.Header.Get("Allow"), "GET, HEAD, PATCH")
	for name, reply := range map[string]rig.Reply{"MethodNotAllowed": wrongMethod, "NotFound": s.get("/v2", "").Want(t, "not_found")} {
		schema := document.Components.Responses[name].Value.Content["application/problem+json"].Schema.Value
		rig.Check(t, schema.VisitJSON(parse[map[string]any](t, reply.Body)))
	}
	s.get("/v1/vouchers/xmas/", "").Want(t, "200")
}
