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
	d := alone(t)
	s := serve(d, "--cors-origin", shopOrigin+"/")
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *rig.Deployment, shop)
	}{
		{"bad input is named and stores nothing", badInput},
		{"bodies as curl sends them", curlBodies},
		{"each caller has its rights", callersRights},
		{"buyers see only their own orders", buyersSeeOnlyTheirOwn},
		{"calls from a browser", crossOrigin},
		{"lists are paged", paging},
		{"a bad cursor, filter or limit is named", badListings},
		{"the CSV is plain text in a spreadsheet", spreadsheet},
		{"the CSV is longer than any page", longExport},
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
	equal(t, "events in the log", len(d.Events("")), before)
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
			equal(t, fmt.Sprintf("curl %s of %q", data[0], body), string(status), "200")
		}
	}
}
