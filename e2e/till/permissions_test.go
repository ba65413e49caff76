package till

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"voucherd/internal/testkit/rig"
)

// caller is one kind of caller. Every voucher here is shop A's, and every order is Ann's.
type caller struct{ name, role, shopID, key string }

func everyCaller(s shop) []caller {
	callers := []caller{
		{name: "nobody"},
		{name: "ann", role: "buyer", key: rig.Token(s.t, "ann")},
		{name: "bob", role: "buyer", key: rig.Token(s.t, "bob")},
		{name: "the service key", role: "backend", key: rig.ServiceKey},
		{name: "the admin key", role: "operator", key: rig.AdminKey},
	}
	for _, role := range []string{"viewer", "till", "support", "merchant"} {
		for _, shopID := range []string{"A", "B", ""} {
			name := role + " of " + cmp.Or(shopID, "all shops")
			callers = append(callers, caller{name: name, role: role, shopID: shopID, key: s.d.StaffToken(role, "sam", shopID)})
		}
	}
	return callers
}

const (
	everybody = "everybody"
	readers   = "viewer support merchant"
	// emptyList is the outcome of a list without items.
	emptyList = "an empty list"
)

// rule says who may use a route, and what the others are told.
type rule struct {
	// roles may, and so does the operator.
	roles   string
	success string
	// These replace success for Bob, for shop B's staff, and for the staff of any one shop.
	otherBuyer, otherShop, anyShop string
	// terms are the voucher's, beyond the usual ones.
	terms []string
	// prepare brings the order as far as the route needs it. Without it there is no order.
	prepare func(s shop, voucherID string, who caller) order
	body    func(order) string
	query   string
	// fromPostgres routes have no answer while that is down.
	fromPostgres bool
}

func (r rule) outcomeFor(who caller) string {
	success := cmp.Or(r.success, "200")
	switch {
	case r.roles == everybody, who.role == "operator":
		return success
	case who.role == "":
		return "unauthenticated"
	case !slices.Contains(strings.Fields(r.roles), who.role):
		return "forbidden"
	case who.name == "bob":
		return cmp.Or(r.otherBuyer, success)
	case who.shopID == "B":
		return cmp.Or(r.otherShop, r.anyShop, success)
	case who.shopID == "A":
		return cmp.Or(r.anyShop, success)
	}
	return success
}

func unpaidOrder(s shop, voucherID string, _ caller) order { return s.place(voucherID, "ann") }
func paidOrder(s shop, voucherID string, _ caller) order   { return s.paid(voucherID, "ann") }

// annsEntry makes no order, since the entry waits for a draw.
func annsEntry(s shop, voucherID string, _ caller) order {
	if reply := rig.Retry(func() rig.Reply { return s.Enter(voucherID, "ann") }); reply.Get("status") != "waiting" {
		s.t.Fatalf("ann has not entered: %s", reply)
	}
	return order{voucherID: voucherID}
}

var withDraw = []string{`"pay_within":"15m"`, `"draw_at":"2120-12-25T02:00:00Z"`}

// redeemedOrder is redeemed by the caller, if that is a till which can.
func redeemedOrder(s shop, voucherID string, who caller) order {
	o, key := s.paid(voucherID, "ann"), rig.ServiceKey
	if who.role == "till" && who.shopID != "B" {
		key = who.key
	}
	s.post("/v1/redemptions", key, object("code", o.code, "reference", "r-1", "voucher_id", voucherID)).Want(s.t, "200")
	return o
}

func fixed(body string) func(order) string { return func(order) string { return body } }

const (
	aVoucher = "/v1/vouchers/{voucher}"
	anOrder  = aVoucher + "/orders/{order}"
	anEntry  = aVoucher + "/entry"

	noOrder, noCode, noEntry = "order_not_found", "code_not_found", "entry_not_found"
)

// rules repeats what the manual promises, and shares nothing with the API's own table.
var rules = map[string]rule{
	"GET /healthz":      {roles: everybody},
	"GET /readyz":       {roles: everybody},
	"GET /openapi.yaml": {roles: everybody},
	"GET /v1/time":      {roles: everybody},

	"GET /v1/caller":              {roles: "backend till " + readers},
	"GET /metrics":                {roles: readers, anyShop: "forbidden"},
	"GET /v1/status":              {roles: readers, anyShop: "forbidden", fromPostgres: true},
	"GET " + aVoucher + "/status": {roles: readers, anyShop: "forbidden", fromPostgres: true},

	"GET /v1/vouchers": {roles: everybody, query: "?q={voucher}", fromPostgres: true},
	"GET " + aVoucher:  {roles: everybody},
	"POST /v1/vouchers": {
		roles: "merchant", success: "201", otherShop: "forbidden",
		body: func(order) string { return voucherBody(ofShopA, term("id", rand.Text())) },
	},
	"PATCH " + aVoucher:            {roles: "merchant", otherShop: "forbidden", body: fixed(`{"title":"changed"}`)},
	"POST " + aVoucher + "/void":   {roles: "merchant", otherShop: "forbidden"},
	"GET " + aVoucher + "/events":  {roles: readers, otherShop: "forbidden"},
	"GET " + aVoucher + "/changes": {roles: readers, otherShop: "forbidden"},

	"POST " + aVoucher + "/orders": {roles: "buyer backend", success: "201"},
	"GET " + anOrder:               {roles: "buyer backend " + readers, otherBuyer: noOrder, otherShop: noOrder, prepare: paidOrder},
	"GET " + anOrder + "/events":   {roles: "backend " + readers, otherShop: noOrder, prepare: paidOrder},
	"POST " + anOrder + "/pay":     {roles: "backend", prepare: unpaidOrder},
	"POST " + anOrder + "/cancel":  {roles: "buyer backend support", otherBuyer: noOrder, otherShop: noOrder, prepare: unpaidOrder},
	"POST " + anOrder + "/redeem":  {roles: "backend", prepare: paidOrder},
	"POST " + anOrder + "/refund":  {roles: "backend support", otherShop: noOrder, prepare: paidOrder},
	"POST " + anOrder + "/unredeem": {
		roles: "backend till support merchant", otherShop: noOrder, prepare: redeemedOrder, body: fixed(`{"reference":"r-1","reason":"a slip"}`),
	},

	"POST " + anEntry:                   {roles: "buyer backend", success: "201", terms: withDraw},
	"GET " + anEntry:                    {roles: "buyer backend", otherBuyer: noEntry, terms: withDraw, prepare: annsEntry},
	"DELETE " + anEntry:                 {roles: "buyer backend", otherBuyer: noEntry, terms: withDraw, prepare: annsEntry},
	"GET " + aVoucher + "/draw":         {roles: everybody, terms: withDraw},
	"GET " + aVoucher + "/draw/tickets": {roles: everybody, terms: withDraw, prepare: annsEntry, fromPostgres: true},

	"POST /v1/redemptions": {
		roles: "backend till merchant", otherShop: noCode, prepare: paidOrder,
		body: func(o order) string { return object("code", o.code, "reference", "r-1") },
	},
	"POST /v1/redemptions/check": {
		roles: "backend till merchant", otherShop: noCode, prepare: paidOrder,
		body: func(o order) string { return object("code", o.code) },
	},

	"GET /v1/orders/{order}": {roles: "buyer backend " + readers, otherBuyer: noOrder, otherShop: noOrder, prepare: paidOrder, fromPostgres: true},
	"GET /v1/orders": {
		roles: "buyer backend " + readers, otherBuyer: emptyList, otherShop: emptyList,
		prepare: paidOrder, query: "?voucher_id={voucher}", fromPostgres: true,
	},
	"GET /v1/users/{user}/orders": {
		roles: "buyer backend " + readers, otherBuyer: "forbidden", otherShop: emptyList,
		prepare: paidOrder, query: "?voucher_id={voucher}&expand=voucher", fromPostgres: true,
	},

	"GET " + aVoucher + "/sales": {roles: "backend " + readers, otherShop: "forbidden", prepare: paidOrder, fromPostgres: true},
	"GET /v1/events":             {roles: "backend"},
	"GET /v1/reports/settlement": {roles: "backend " + readers, otherShop: emptyList, prepare: paidOrder, query: "?shop_id=A", fromPostgres: true},
}

func TestEveryRouteHasARule(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromFile(documentPath)
	rig.Check(t, err)
	for path, operations := range document.Paths.Map() {
		for method := range operations.Operations() {
			if _, known := rules[method+" "+path]; !known {
				t.Errorf("%s %s needs a row in rules", method, path)
			}
		}
	}
}

func TestEveryRouteWithEveryCaller(t *testing.T) {
	s := serve(t, rig.AnyBroker(t))
	for route, r := range rules {
		s.run(route, func(_ *testing.T, s shop) { r.tryEveryCaller(s, route) })
	}
}

func TestTheRulesHoldWhilePostgresIsDown(t *testing.T) {
	s, postgres := serveBehindProxy(t, rig.AnyBroker(t))
	takeDown(postgres)
	for route, r := range rules {
		if strings.Contains(route, "/redemptions") {
			r.body = withVoucherID(r.body)
		}
		if !r.fromPostgres {
			s.run(route, func(_ *testing.T, s shop) { r.tryEveryCaller(s, route) })
		}
	}
}

func withVoucherID(body func(order) string) func(order) string {
	return func(o order) string { return "{" + term("voucher_id", o.voucherID) + "," + body(o)[1:] }
}

func (r rule) tryEveryCaller(s shop, route string) {
	var subject order
	for _, who := range everyCaller(s) {
		if subject.voucherID == "" {
			subject = r.newSubject(s, who)
		}
		before := len(s.events(subject.voucherID))
		reply := s.send(r.request(route, subject, who))
		got := reply.Outcome()
		if reply.Get("items") == "[]" {
			got = emptyList
		}
		if want := r.outcomeFor(who); got != want {
			s.t.Errorf("%s got %.300s, want %s", who.name, reply, want)
		}
		if who.name != "ann" && who.role != "backend" && who.role != "operator" {
			wantNoCode(s.t, "the reply to "+who.name, string(reply.Body), subject.code)
		}
		hasChanged := len(s.events(subject.voucherID)) > before
		if hasChanged && reply.Status >= http.StatusBadRequest {
			s.t.Errorf("%s was refused, and yet has added an event", who.name)
		}
		if !strings.HasPrefix(route, http.MethodGet) {
			subject = order{}
		}
	}
}

func (r rule) newSubject(s shop, who caller) order {
	subject := order{voucherID: s.create(append([]string{ofShopA, withCodes}, r.terms...)...)}
	if r.prepare != nil {
		subject = r.prepare(s, subject.voucherID, who)
	}
	if r.fromPostgres {
		s.d.AwaitProjected(subject.voucherID)
	}
	return subject
}

func (r rule) request(route string, subject order, who caller) rig.Request {
	method, path, _ := strings.Cut(route, " ")
	path = strings.NewReplacer("{voucher}", subject.voucherID, "{order}", subject.id, "{user}", "ann").Replace(path + r.query)
	request := rig.Request{Method: method, Path: path, Key: who.key, Header: map[string]string{}}
	if r.body != nil {
		request.Body = r.body(subject)
	}
	isOrder := route == "POST "+aVoucher+"/orders"
	if isOrder {
		request.Header["Idempotency-Key"] = "k"
	}
	if who.role != "buyer" && (isOrder || strings.HasSuffix(route, anEntry)) {
		request.Header["X-User-ID"] = "ann"
	}
	return request
}
