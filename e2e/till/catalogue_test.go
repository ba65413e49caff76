package till

import (
	"net/http"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

const hidden, unlisted = `"visibility":"hidden"`, `"visibility":"unlisted"`

func TestCatalogue(t *testing.T) {
	s := serve(t, rig.AnyBroker(t))
	s.run("a draft does not exist for outsiders", hidesADraft)
	s.run("an archive's orders work as before", keepsAnArchivesOrders)
	s.run("an unlisted voucher is on sale", sellsAnUnlistedVoucher)
	s.run("metadata is the shop's own", keepsMetadataPrivate)
	s.run("bad input names its field", refusesBadTerms)
	s.run("the first order fixes the price", fixesThePrice)
	s.run("an idempotency key makes one voucher", createsOnce)
	s.run("a load test's voucher is unlisted", unlistsARehearsal)
	s.wantStoresToAgree()
}

// outsiders see shop A's vouchers as the public does, and insiders see all of them.
func (s shop) outsiders() []string {
	return []string{"", rig.Token(s.t, "ann"), s.d.StaffToken("merchant", "max", "B"), s.d.StaffToken("till", "till-1", "A")}
}

func (s shop) insiders() []string {
	return []string{rig.AdminKey, rig.ServiceKey, s.d.StaffToken("viewer", "vic", "A"), s.d.StaffToken("support", "sam", "")}
}

// wantListedOnlyInside checks both the items and the caching of the list.
func (s shop) wantListedOnlyInside(voucherID string) {
	s.t.Helper()
	s.d.AwaitProjected(voucherID)
	path := "/v1/vouchers?q=" + voucherID
	for _, key := range s.outsiders() {
		rig.Equal(s.t, "an outsider's list", column(s.list(path, key), "id"), "")
	}
	for _, key := range s.insiders() {
		rig.Equal(s.t, "an insider's list", column(s.list(path, key), "id"), voucherID)
		rig.Equal(s.t, "its Cache-Control", s.get(path, key).Header.Get("Cache-Control"), private)
	}
}

func hidesADraft(t *testing.T, s shop) {
	id := s.create(ofShopA, hidden)
	s.wantListedOnlyInside(id)
	for _, key := range s.insiders() {
		reply := s.get(voucherPath(id), key)
		rig.WantFields(t, reply, "status", "hidden", "visibility", "hidden")
		rig.Equal(t, "Cache-Control", reply.Header.Get("Cache-Control"), private)
	}
	for _, key := range s.outsiders() {
		s.get(voucherPath(id), key).Want(t, "voucher_not_found")
	}
	ann, rival := rig.Token(t, "ann"), s.d.StaffToken("merchant", "max", "B")
	for _, request := range []rig.Request{
		posting(voucherPath(id)+"/orders", ann, ""),
		{Path: voucherPath(id) + "/orders/1", Key: ann},
		{Path: voucherPath(id) + "/orders/1", Key: rival},
		{Path: voucherPath(id) + "/events", Key: rival},
		posting(voucherPath(id)+"/void", rival, ""),
		{Method: http.MethodPatch, Path: voucherPath(id), Key: rival, Body: `{"visibility":"public"}`},
	} {
		s.send(request).Want(t, "voucher_not_found")
	}
	s.buy(id, "ann").Want(t, "voucher_not_found")

	rig.WantFields(t, s.patch(id, `{"visibility":"public"}`), "status", "open", "visibility", "public")
	s.place(id, "ann")
}

func keepsAnArchivesOrders(t *testing.T, s shop) {
	id := s.create(ofShopA, withCodes)
	first, second := s.place(id, "ann"), s.place(id, "bob")
	s.patch(id, "{"+hidden+"}").Want(t, "200")
	s.buy(id, "cy").Want(t, "voucher_not_found")
	code := s.step(first, "pay", "p-1").Want(t, "200").Get("code")
	rig.WantFields(t, s.get(first.path(), rig.Token(t, "ann")), "code", code)
	till := s.d.StaffToken("till", "till-1", "A")
	rig.WantFields(t, s.check(till, code), "redeemable", "true")
	s.redeem(till, code, "r-1").Want(t, "200")
	s.post(second.path()+"/cancel", rig.Token(t, "bob"), "").Want(t, "200")
}

func sellsAnUnlistedVoucher(t *testing.T, s shop) {
	id := s.create(ofShopA, unlisted)
	s.wantListedOnlyInside(id)
	rig.WantFields(t, s.get(voucherPath(id), ""), "status", "open")
	s.place(id, "ann")
}

func keepsMetadataPrivate(t *testing.T, s shop) {
	const metadata = `{"cost":"12","note":"晚餐"}`
	id := s.create(ofShopA, `"metadata":{"note":"晚餐", "cost":"12"}`)
	s.d.AwaitProjected(id)
	for _, key := range s.insiders() {
		reply := s.get(voucherPath(id), key)
		rig.WantFields(t, reply, "metadata", metadata)
		rig.Equal(t, "Cache-Control", reply.Header.Get("Cache-Control"), private)
		rig.Equal(t, "metadata in the list", column(s.list("/v1/vouchers?q="+id, key), "metadata"), metadata)
	}
	for _, key := range s.outsiders() {
		rig.WantFields(t, s.get(voucherPath(id), key), "id", id, "metadata", "")
		rig.Equal(t, "metadata in an outsider's list", s.list("/v1/vouchers?q="+id, key)[0].get("metadata"), "")
	}
	rig.WantFields(t, s.patch(id, `{"title":"changed"}`), "metadata", metadata)
	largest := object("k", strings.Repeat("<", 4096-len(`{"k":""}`)))
	rig.Equal(t, "the largest", parse[item](t, s.patch(id, `{"metadata":`+largest+`}`).Want(t, "200").Get("metadata")).get("k"), parse[item](t, largest).get("k"))
	rig.WantFields(t, s.patch(id, `{"metadata":{"sku":"7"}}`), "metadata", `{"sku":"7"}`)
	rig.WantFields(t, s.patch(id, `{"metadata":null}`), "id", id, "metadata", "")
}

func refusesBadTerms(t *testing.T, s shop) {
	for _, terms := range []string{
		`"metadata":"text"`, `"metadata":["a"]`, `"metadata":{"a":1}`, `"metadata":{"a":null}`, `"metadata":{"a":{"b":"c"}}`,
		`"metadata":{"a":"1","a":"2"}`, `"metadata":{"a":"\u0000"}`, `"metadata":{"a":"\ud83d"}`, `"metadata":` + object("k", strings.Repeat("x", 4096)),
		`"visibility":"secret"`, `"visibility":false`, `"codes":true`, `"codes":"imported"`, `"payment":"free"`, `"voided_by":"operator"`,
	} {
		field := strings.Split(terms, `"`)[1]
		wantRefusal(t, s.post("/v1/vouchers", rig.AdminKey, voucherBody(`"id":"refused"`, terms)), "invalid_request", field)
	}
	s.get("/v1/vouchers/refused", rig.AdminKey).Want(t, "voucher_not_found")
	id := s.create()
	for _, terms := range []string{withCodes, free, ofShopA} {
		wantRefusal(t, s.patch(id, "{"+terms+"}"), "invalid_request", "cannot be changed")
	}
}

func fixesThePrice(t *testing.T, s shop) {
	const price = `"pay_value":7000,"actual_value":9000,"currency":"EUR","pay_within":"1h"`
	id := s.create(ofShopA, `"pay_value":8000,"currency":"CNY"`)
	s.patch(id, "{"+price+"}").Want(t, "200")
	reply := s.buy(id, "ann")
	rig.WantFields(t, reply, "shop_id", "A", "amount", "7000", "currency", "EUR", "updated_at", reply.Get("created_at"))
	rig.Equal(t, "the time to pay", timeOf(t, reply.Get("pay_by")).Sub(timeOf(t, reply.Get("created_at"))).Hours(), 1)
	s.step(orderOf(reply), "cancel", "").Want(t, "200")
	s.d.FlushGate()
	for _, change := range []string{`{"pay_value":1}`, `{"actual_value":1}`, `{"currency":"USD"}`, `{"pay_within":null}`} {
		s.patch(id, change).Want(t, "has_orders")
	}
	rig.WantFields(t, s.patch(id, `{"title":"the same price",`+price+"}"), "title", "the same price")
}

func createsOnce(t *testing.T, s shop) {
	create := func(key string, terms ...string) rig.Reply {
		request := posting("/v1/vouchers", key, voucherBody(terms...))
		request.Header = map[string]string{"Idempotency-Key": "form-1"}
		return s.send(request)
	}
	mia := s.d.StaffToken("merchant", "mia", "A")
	first := rig.AtOnce(4, func(int) rig.Reply { return create(mia) })
	id := first[0].Get("id")
	for _, reply := range first {
		rig.WantFields(t, reply, "id", id, "version", "1")
	}
	s.patch(id, `{"title":"changed"}`).Want(t, "200")
	rig.WantFields(t, create(mia).Want(t, "200"), "id", id, "title", "changed")
	wantRefusal(t, create(mia, `"stock":5`), "voucher_exists", "Idempotency-Key")

	ids := map[string]bool{id: true}
	for _, reply := range []rig.Reply{
		create(s.d.StaffToken("merchant", "max", "A")), create(s.d.StaffToken("merchant", "mia", "B")),
		create(rig.AdminKey, ofShopA), create(rig.AdminKey, `"shop_id":"B"`),
	} {
		rig.WantFields(t, reply, "version", "1")
		ids[reply.Get("id")] = true
	}
	rig.Equal(t, "vouchers of five callers and shops", len(ids), 5)
}

func unlistsARehearsal(t *testing.T, s shop) {
	result := rig.Run(t, "", "loadtest", "--url", s.URL, "--admin-key", rig.AdminKey, "--stock", "2", "--users", "4", "--connections", "2")
	if result.Exit != 0 {
		t.Fatal(result)
	}
	rig.Equal(t, "visibility", column(s.list("/v1/vouchers?q=rehearsal-", rig.AdminKey), "visibility"), "unlisted")
	rig.Equal(t, "the public list", column(s.list("/v1/vouchers?q=rehearsal-", ""), "id"), "")
}
