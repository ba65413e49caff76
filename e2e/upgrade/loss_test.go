package upgrade

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestALossThatOnlyTheReleasesGateRemembersHaltsTheNewVersion(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		oldAPI := serveAPI(release)
		create(oldAPI, saleID, 10)
		ann := order(oldAPI, saleID, "ann").Want(t, "201").Get("id")
		restoreLog := release.BackUpLogFolder()
		rig.Retry(func() rig.Reply { return oldAPI.Step(saleID, ann, "pay", "receipt-1") }).Want(t, "200")
		bob := order(oldAPI, saleID, "bob").Want(t, "201").Get("id")
		awaitEmptyOutbox(release)
		stop(t, oldAPI)
		restoreLog()

		newAPI := serveAPI(current)
		order(newAPI, saleID, "cy").Want(t, "halted")
		current.MustRun(1, "reconcile", "--repair")

		current.MustRun(0, "reconcile", "--accept-log")
		saved := savedOrders(current)
		rig.MustEqual(t, "Ann's lost payment", saved["ann"], savedOrder{ID: ann, UserID: "ann", Status: "paid", PaymentReference: "receipt-1"})
		rig.MustEqual(t, "Bob's lost order", saved["bob"], savedOrder{ID: bob, UserID: "bob", Status: "unpaid"})
		rig.MustEqual(t, "orders saved", len(saved), 2)
		order(newAPI, saleID, "cy").Want(t, "201")

		// The repair is of format 2. Where the release would have sold a version again, it sells nothing.
		oldAPI = serveAPI(release)
		oldAPI.Order(saleID, "dee").Want(t, "unavailable")
		order(newAPI, saleID, "eve").Want(t, "201")
		current.MustRun(0, "reconcile", "--repair")
		current.FlushGate()
		order(newAPI, saleID, "fay").Want(t, "201")
		wantRemaining(t, newAPI, saleID, 6)
	})
}

// awaitEmptyOutbox is needed because a buyer is answered before the gate hears that the log has
// the order. Until then the gate would append the order again, and nothing would be lost.
func awaitEmptyOutbox(d *rig.Deployment) {
	d.T.Helper()
	testkit.Eventually(d.T, "the outbox to empty", func() bool {
		var report struct{ Vouchers []struct{ Outbox int } }
		rig.Check(d.T, json.Unmarshal([]byte(d.MustRun(0, "reconcile", "--json").Stdout), &report))
		return report.Vouchers[0].Outbox == 0
	})
}

type savedOrder struct {
	ID               string `json:"id"`
	UserID           string `json:"user_id"`
	Status           string `json:"status"`
	PaymentReference string `json:"payment_reference"`
	Unconfirmed      bool   `json:"unconfirmed"`
}

// savedOrders reads the file of --accept-log, by user id. It leaves out unconfirmed orders: a gate
// may have proposed the one that brought the loss to light.
func savedOrders(d *rig.Deployment) map[string]savedOrder {
	d.T.Helper()
	files, err := filepath.Glob(filepath.Join(d.Dir, "voucherd-lost-*.jsonl"))
	rig.Check(d.T, err)
	rig.MustEqual(d.T, "files of lost orders", len(files), 1)
	text, err := os.ReadFile(files[0])
	rig.Check(d.T, err)

	orders := map[string]savedOrder{}
	for line := range strings.Lines(string(text)) {
		var saved savedOrder
		rig.Check(d.T, json.Unmarshal([]byte(line), &saved))
		if !saved.Unconfirmed {
			orders[saved.UserID] = saved
		}
	}
	return orders
}

func TestALoadedGateHeedsWhatOnlyTheReleaseHasSold(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		api := serveAPI(current)
		create(api, "sale", 1)
		stop(t, api)
		restore := release.BackUpLogFolder()
		old := serveAPI(release)
		order(old, "sale", "ann").Want(t, "201")
		stop(t, old)
		restore()
		order(serveAPI(current), "sale", "bob").Want(t, "halted")
	})
}
