package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestOneInstance(t *testing.T) {
	d := rig.AnyBroker(t)
	s := serve(d, "--cors-origin", shopOrigin+"/", "--timezone", "Asia/Shanghai")
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *rig.Deployment, shop)
	}{
		{"bad input is named and stores nothing", badInput},
		{"bodies as curl sends them", curlBodies},
		{"a date alone is no end", dateAsAnEnd},
		{"an ETag counts as a proxy has left it", tagsFromAProxy},
		{"a command refuses only misleading parameters", commandQueries},
		{"each caller has its rights", callersRights},
		{"buyers see only their own orders", buyersSeeOnlyTheirOwn},
		{"calls from a browser", crossOrigin},
		{"lists are paged", paging},
		{"a bad cursor, filter or limit is named", badListings},
		{"the CSV is plain text in a spreadsheet", spreadsheet},
		{"the CSV is longer than any page, and pages are full", longOrderLists},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			own := *d
			own.T = t
			scenario.run(t, &own, s)
		})
	}
}

func badInput(t *testing.T, d *rig.Deployment, s shop) {
	s.flash("sound", 1)
	before := len(d.Events(""))
	for fields, name := range map[string]string{
		`"title":"t","stock":1.5`:      "stock",
		`"title":"t","stock":-1`:       "stock",
		`"title":"t","stock":1e30`:     "stock",
		`"title":"t","stok":1`:         "stok",
		`"title":"a\u0000b","stock":1`: "title",
		"\"title\":\"a\x00b\"":         "title",
		`"title":"t","stock":1,"begins_at":"2026-12-25T10:00:00Z","ends_at":"2026-12-25T09:00:00Z"`: "ends_at",
	} {
		contains(t, s.post("/v1/vouchers", rig.AdminKey, `{"id":"bad",`+fields+`}`).Want(t, "invalid_request").Get("detail"), name)
		contains(t, s.patch("sound", `{`+fields+`}`).Want(t, "invalid_request").Get("detail"), name)
	}
	for _, user := range []string{"", strings.Repeat("x", 129), "a\tb", "\xb0\xcb"} {
		contains(t, s.buy("sound", user).Want(t, "invalid_request").Get("detail"), "X-User-ID")
	}
	contains(t, s.buyWithKey("sound", "alice", strings.Repeat("k", 256)).Want(t, "invalid_request").Get("detail"), "Idempotency-Key")
	contains(t, s.post("/v1/vouchers/sound/orders", rig.Token(t, "alice"), `{"quantity":2}`).Want(t, "invalid_request").Get("detail"), "quantity")
	s.voucher("bad").Want(t, "voucher_not_found")
	rig.Equal(t, "events in the log", len(d.Events("")), before)
}

func curlBodies(t *testing.T, _ *rig.Deployment, s shop) {
	const clean = "{\n\"id\": \"curl\",\n\"shop_id\": \"1\",\n\"title\": \"八折\",\n\"stock\": 100\n}\n"
	s.Create(clean)
	file := filepath.Join(t.TempDir(), "voucher.json")
	for _, body := range []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.Replace(clean, `"1"`, "1", 1)} {
		rig.Check(t, os.WriteFile(file, []byte(body), 0o600))
		for _, data := range [][2]string{{"-d", body}, {"-d", "@" + file}, {"--data-binary", "@" + file}} {
			status, err := exec.CommandContext(t.Context(), "curl", "-sS", "--noproxy", "*", "--retry", "20", "-o", file+".reply", "-w", "%{http_code}",
				"-H", "Authorization: Bearer "+rig.AdminKey, data[0], data[1], s.URL+"/v1/vouchers").Output()
			rig.Check(t, err)
			// Only terms that equal the first ones give a 200.
			rig.Equal(t, fmt.Sprintf("curl %s of %q", data[0], body), string(status), "200")
		}
	}
}

func dateAsAnEnd(t *testing.T, d *rig.Deployment, s shop) {
	rig.Equal(t, "a date as begins_at", s.flash("dated", 1, `"begins_at":"2026-12-25"`).Get("begins_at")[:19], "2026-12-24T16:00:00")
	for _, refusal := range []string{
		s.post("/v1/vouchers", rig.AdminKey, `{"title":"t","stock":1,"ends_at":"2026-12-31"}`).Want(t, "invalid_request").Get("detail"),
		s.patch("dated", `{"ends_at":"2026/12/31"}`).Want(t, "invalid_request").Get("detail"),
		d.MustRun(1, "replay", "--until", "2026-12-31", "--timezone", "Asia/Shanghai", "--into", "past").Stderr,
	} {
		contains(t, refusal, "2026-12-31T00:00", "2027-01-01T00:00")
	}
	s.patch("dated", `{"ends_at":"2027-01-01T00:00"}`).Want(t, "200")
}

func tagsFromAProxy(t *testing.T, _ *rig.Deployment, s shop) {
	s.flash("tagged", 1)
	for n, form := range []string{`"%d-gzip"`, `W/"%d-br"`, `"%d--gzip"`, `"0", "%d-zstd"`} {
		body := fmt.Sprintf(`{"stock":%d}`, n+2)
		s.patchIf("tagged", fmt.Sprintf(form, n), body).Want(t, "version_mismatch")
		s.patchIf("tagged", fmt.Sprintf(form, n+1), body).Want(t, "200")
	}
	s.patchIf("tagged", `"5-6"`, `{"stock":9}`).Want(t, "version_mismatch")
}

func commandQueries(t *testing.T, d *rig.Deployment, s shop) {
	s.Create(`{"id":"query","kind":"ordinary","title":"t"}`)
	const orders = "/v1/vouchers/query/orders"
	alice := rig.Token(t, "alice")
	order := orders + "/" + s.win(t, "query", "alice")
	for _, refused := range []struct{ method, path, key, body, name string }{
		{"POST", orders + "?quantity=3", alice, "", "quantity"},
		{"POST", orders + "?_=1&Qty=1&Qty=2", alice, "", "Qty"},
		{"POST", orders + "?userId=bob", alice, "", "userId"},
		{"POST", orders + "?Idempotency-Key=k", alice, "", "Idempotency-Key"},
		{"POST", order + "/cancel?dry_run=true", alice, "", "dry_run"},
		{"POST", order + "/pay?reference=p-1", rig.ServiceKey, "", "reference"},
		{"POST", order + "/refund?amount=50", rig.ServiceKey, "", "amount"},
		{"POST", "/v1/vouchers?id=mine", rig.AdminKey, `{"title":"t","stock":1}`, "id"},
		{"PATCH", "/v1/vouchers/query?paused=true", rig.AdminKey, `{"title":"new"}`, "paused"},
	} {
		reply := s.send(rig.Request{Method: refused.method, Path: refused.path, Key: refused.key, Body: refused.body})
		contains(t, reply.Want(t, "invalid_request").Get("detail"), `"`+refused.name+`"`)
	}
	rig.Equal(t, "events after the refusals", len(d.Events("query")), 2)

	for _, harmless := range []string{"_=1766628000", "1766628000", "utm_source=mail&trace=%zz", "quantity=1&user_id=alice", "quantity="} {
		s.post(orders+"?"+harmless, alice, "").Want(t, "201")
	}
	s.post(order+"/pay?reference=p-1&t=5", rig.ServiceKey, `{"reference":"p-1"}`).Want(t, "200")
}
