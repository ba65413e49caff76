// Package settlement checks the reports of the built voucherd against sums over its exported log.
// Those are worked out here, by code that imports nothing of the product.
package settlement

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const settlementPath = "/v1/reports/settlement?"

func send(api *rig.Instance, request rig.Request) rig.Reply {
	return rig.Retry(func() rig.Reply { return api.Do(request) })
}

func get(api *rig.Instance, path string) rig.Reply {
	return send(api, rig.Request{Path: path, Key: rig.ServiceKey})
}

// buy places an order and takes it through the steps.
func buy(t *testing.T, api *rig.Instance, voucherID, buyer string, steps ...string) (orderID string) {
	t.Helper()
	orderID = rig.Retry(func() rig.Reply { return api.Order(voucherID, buyer, "once") }).Want(t, "201").Get("id")
	take(t, api, voucherID, orderID, steps...)
	return orderID
}

// take takes steps such as "pay" or "redeem r-1", whose second word is the reference.
func take(t *testing.T, api *rig.Instance, voucherID, orderID string, steps ...string) {
	t.Helper()
	for _, step := range steps {
		words := strings.Fields(step)
		send(api, rig.Request{
			Method: http.MethodPost, Path: "/v1/vouchers/" + voucherID + "/orders/" + orderID + "/" + words[0], Key: rig.ServiceKey,
			Body: `{"reference":"` + words[len(words)-1] + `"}`,
		}).Want(t, "200")
	}
}

func parse[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	rig.Check(t, json.Unmarshal(text, &value))
	return value
}

func moment(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	rig.Check(t, err)
	return parsed
}

// sameLines also fails if nothing is wanted, since such a comparison would prove little.
func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	if len(want) == 0 {
		t.Fatalf("%s: the log has nothing to compare", what)
	}
	if slices.Equal(got, want) {
		return
	}
	first := 0
	for first < min(len(got), len(want)) && got[first] == want[first] {
		first++
	}
	t.Fatalf("%s has %d lines, want %d; from line %d:\n got %q\nwant %q",
		what, len(got), len(want), first+1, got[first:min(first+3, len(got))], want[first:min(first+3, len(want))])
}
