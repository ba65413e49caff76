// Package upgrade runs the last release and this source tree on the same stores. Its tests look
// only at HTTP, the commands, the log and Postgres, because the two need not share a gate's keys.
package upgrade

import (
	"fmt"
	"slices"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// eachBroker gives a test one set of stores twice: with the release's binary and with the current one.
func eachBroker(t *testing.T, test func(t *testing.T, release, current *rig.Deployment)) {
	rig.EachBroker(t, func(t *testing.T, current *rig.Deployment) {
		test(t, current.WithBinary(testkit.ReleaseBinary(t)), current)
	})
}

// serveAll starts every role. The reconciler runs often, so that it meets the other version's
// work. Without a rate limit, a buyer may retry for as long as it takes.
func serveAll(d *rig.Deployment) *rig.Instance {
	d.T.Helper()
	return d.Serve("--reconcile-every", "1s", "--rate-limit", "off")
}

// serveAPI starts an instance that neither projects nor reconciles. So Postgres witnesses nothing,
// and only a request can bring a fault to light.
func serveAPI(d *rig.Deployment) *rig.Instance {
	d.T.Helper()
	return d.Serve("--roles", "api", "--rate-limit", "off")
}

func stop(t *testing.T, api *rig.Instance) {
	t.Helper()
	rig.MustEqual(t, "exit status after SIGTERM", api.Stop(), 0)
}

func create(api *rig.Instance, voucherID string, stock int) {
	api.Create(fmt.Sprintf(`{"id":%q,"title":"Sale","shop_id":"A","stock":%d,"pay_within":"1h","pay_value":8000,"currency":"CNY"}`, voucherID, stock))
}

func keyOf(userID string) string { return "key-of-" + userID }

// order retries with the same idempotency key until the answer is final.
func order(api *rig.Instance, voucherID, userID string) rig.Reply {
	return rig.Retry(func() rig.Reply { return api.Order(voucherID, userID, keyOf(userID)) })
}

func wantRemaining(t *testing.T, api *rig.Instance, voucherID string, want int) {
	t.Helper()
	voucher := rig.Retry(func() rig.Reply { return api.Voucher(voucherID) }).Want(t, "200")
	rig.MustEqual(t, "remaining", voucher.Get("remaining"), fmt.Sprint(want))
}

// sameLines ignores the order, and names only the lines that differ.
func sameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("%s: missing %s", what, line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("%s: unexpected %s", what, line)
		}
	}
	rig.MustEqual(t, "number of "+what, len(got), len(want))
}
