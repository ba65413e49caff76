package upgrade

import (
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

func TestAHaltByTheReleaseStaysUntilTheNewVersionRepairsIt(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		oldAPI := serveAPI(release)
		create(oldAPI, saleID, 10)
		order(oldAPI, saleID, "ann").Want(t, "201")
		haltAndRemoveTheCause(release, oldAPI, saleID)

		newAPI := serveAPI(current)
		order(newAPI, saleID, "bob").Want(t, "halted")
		current.MustRun(1, "reconcile")
		order(oldAPI, saleID, "bob").Want(t, "halted")

		current.MustRun(0, "reconcile", "--repair")
		order(newAPI, saleID, "bob").Want(t, "201")
		order(oldAPI, saleID, "cy").Want(t, "201")
		order(newAPI, saleID, "dee").Want(t, "201")
		wantRemaining(t, newAPI, saleID, 6)
	})
}

func TestAHaltByTheNewVersionStopsTheReleaseToo(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		oldAPI := serveAPI(release)
		newAPI := serveAPI(current)
		// The release has a gate for the first voucher, and has never heard of the second.
		creators := map[string]*rig.Instance{"from-release": oldAPI, "from-current": newAPI}
		for voucherID, creator := range creators {
			create(creator, voucherID, 10)
			order(newAPI, voucherID, "ann").Want(t, "201")
			haltAndRemoveTheCause(current, newAPI, voucherID)
			order(oldAPI, voucherID, "bob").Want(t, "halted")

			current.MustRun(0, "reconcile", "--repair", "--voucher", voucherID)
			order(oldAPI, voucherID, "bob").Want(t, "201")
			wantRemaining(t, oldAPI, voucherID, 8)
		}
	})
}

// haltAndRemoveTheCause lets an instance meet a forged order that takes no unit. The log is sound
// again afterwards, so nothing but the halt itself can stop a sale.
func haltAndRemoveTheCause(d *rig.Deployment, api *rig.Instance, voucherID string) {
	d.T.Helper()
	events := d.Events(voucherID)
	last := events[len(events)-1]
	forged := domain.Event{
		Type: domain.VoucherOrdered, VoucherID: voucherID, Version: last.Version + 1, Remaining: last.Remaining,
		At: last.At, CommandID: 1000, OrderID: 1000, UserID: "mallory",
	}
	position := d.Publish(voucherID, eventstore.Encode(&forged))
	order(api, voucherID, "the first to be refused").Want(d.T, "halted")
	d.RemoveMessage(position)
}
