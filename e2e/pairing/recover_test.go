package pairing

import (
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestGivingUpALostLogMakesANewOne(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := openShop(d, "ann")
		mistyped := onTheOtherBroker(d)
		rig.Mentions(t, mistyped.MustRun(2, "reconcile", "--accept-log").Stderr, inUse)
		mistyped.WantNoLog()

		d.RemoveLog()
		d.MustRun(0, "reconcile", "--accept-log")
		for _, api := range []*rig.Instance{d.Serve(), api} {
			create(api, "next")
			order(api, "next", "bob").Want(t, "201")
		}
		d.AwaitProjected("next")
	})
}
