package pairing

import (
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestABackupThatTurnsUpAfterARecoveryIsTaken(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := openShop(d, "ann")
		file := d.ExportLog()
		order(api, "sale", "bob").Want(t, "201")
		d.AwaitProjected("sale")
		api.Stop()
		d.RemoveLog()
		d.MustRun(0, "reconcile", "--recover")

		d.RemoveLog()
		d.MustRun(0, "log", "import", file)
		rig.Mentions(t, d.MustRun(0, "reconcile", "--recover").Stdout, "Orders restored: 1.")
		wantNothingHalted(d, d.Serve(), "cy")
		wantBuyersInPostgres(d, "ann", "bob", "cy")
	})
}
