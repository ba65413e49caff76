package upgrade

import (
	"fmt"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestARollingUpgradeInMidSaleLosesAndOversellsNothing(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		const stock, raisedStock = 200, 260
		s := &sale{t: t}
		oldAPI := serveAll(release)
		create(oldAPI, saleID, stock)
		s.trade(oldAPI)
		release.AwaitProjected(saleID) // So that the upgrade meets rows which the release wrote.

		newAPI := serveAll(current)
		s.trade(oldAPI, newAPI)
		s.sellOut(oldAPI, newAPI)
		rig.MustEqual(t, "units sold side by side", s.unitsSold(), stock)

		stop(t, oldAPI)
		s.raiseStock(newAPI, raisedStock)
		s.trade(newAPI)
		s.sellOut(newAPI)
		rig.MustEqual(t, "units sold in all", s.unitsSold(), raisedStock)
		s.wantKeysRemembered(newAPI)
		auditNewColumns(t, current)
		s.audit(current)
	})
}

func TestTheReleaseSellsOnAfterGoingBack(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		const stock = 80
		s := &sale{t: t}
		oldAPI := serveAll(release)
		create(oldAPI, saleID, stock)
		s.trade(oldAPI)
		stop(t, oldAPI)

		newAPI := serveAll(current)
		s.trade(newAPI)
		current.AwaitProjected(saleID)
		stop(t, newAPI)

		_, err := release.DB().Exec(`DROP SCHEMA voucherd CASCADE`)
		rig.Check(t, err)
		release.MustRun(0, "replay")
		s.auditOrderRows(release)

		oldAPI = serveAll(release)
		s.trade(oldAPI)
		s.sellOut(oldAPI)
		rig.MustEqual(t, "units sold", s.unitsSold(), stock)
		s.wantKeysRemembered(oldAPI)
		s.audit(release)
	})
}

func (s *sale) raiseStock(api *rig.Instance, stock int) {
	s.t.Helper()
	const reason = "more stock"
	body := fmt.Sprintf(`{"stock":%d,"reason":%q}`, stock, reason)
	rig.Retry(func() rig.Reply { return api.Patch(saleID, body) }).Want(s.t, "200")
	s.reasons = append(s.reasons, reason)
}
