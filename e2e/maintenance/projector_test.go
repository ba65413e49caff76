package maintenance

import (
	"syscall"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestProjectorGoesOnAfterItsConsumerIsDeleted(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "sale", 10)
		d.AwaitProjected("sale")
		if d.Broker == rig.RedisStreams {
			destroyed, err := d.Redis(d.LogURL).XGroupDestroy(t.Context(), "{voucherd}:events", "projector").Result()
			rig.Check(t, err)
			rig.MustEqual(t, "groups destroyed", destroyed, 1)
		} else {
			rig.Check(t, d.JetStream().DeleteConsumer(t.Context(), "VOUCHERS", "projector"))
		}
		buy(t, api, "sale", "ann", "bob", "cy")
		d.AwaitProjected("sale")
		rig.MustEqual(t, "buyers", query(t, d.DB(), `SELECT user_id FROM voucherd.orders ORDER BY 1`), "ann\nbob\ncy")
	})
}

func TestAStandbyProjectorTakesOver(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		first := serve(d)
		create(first, "sale", 10)
		d.AwaitProjected("sale")
		second := serve(d)

		first.Signal(syscall.SIGSTOP)
		buy(t, second, "sale", "ann")
		d.AwaitProjected("sale")

		first.Signal(syscall.SIGCONT)
		buy(t, first, "sale", "bob")
		second.Kill()
		buy(t, first, "sale", "cy")
		d.AwaitProjected("sale")
		rig.MustEqual(t, "order rows", reconcile(d, 0, "sale", "--deep").Postgres.Orders, 3)
	})
}
