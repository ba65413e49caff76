package draws

import (
	"encoding/json"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestARehearsedDrawHasAVerdict(t *testing.T) {
	t.Parallel()
	i := rig.New(t, rig.JetStream).Serve()
	rehearse := func(exit int, url, units, users string) string {
		t.Helper()
		return run(t, exit, "loadtest", "--draw", "--url", url, "--admin-key", rig.AdminKey, "--stock", units, "--users", users, "--connections", "50")
	}
	// So many tickets take two pages.
	report := rehearse(0, i.URL, "20", "1001")
	rig.Mentions(t, report, "entered        1001", "won              20", "after the randomness", "PASS")

	type orders struct {
		Items []json.RawMessage `json:"items"`
	}
	dropOrder := onRoute("/v1/orders", func(o *orders) { o.Items = o.Items[1:] })
	rig.Mentions(t, rehearse(1, startProxy(t, i, dropOrder), "9", "5"),
		"won               5", "missing winners                    0", "winners without an order           1", "FAIL")

	rig.Mentions(t, rehearse(2, startProxy(t, i, setInDraw("chain", "abcd")), "9", "5"), "--beacon-chain")
}
