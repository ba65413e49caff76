package resilience_test

import (
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// saveGate returns what puts a voucher's keys back as they are now, as a Redis does that restarts from a snapshot.
func saveGate(t *testing.T, d *rig.Deployment, id string) (restore func()) {
	ctx, gate := t.Context(), d.Redis(d.RedisURL)
	testkit.Eventually(t, "the outbox to empty", func() bool { return gate.Exists(ctx, rig.GateKey(id, "outbox")).Val() == 0 })
	saved := map[string]string{}
	for _, key := range gate.Keys(ctx, rig.GateKey(id, "*")).Val() {
		saved[key] = gate.Dump(ctx, key).Val()
	}
	return func() {
		d.FlushGate()
		for key, value := range saved {
			rig.Check(t, gate.RestoreReplace(ctx, key, 0, value).Err())
		}
	}
}

func TestAHaltOutlivesAGateThatGoesBackToTheLogsEnd(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		instance := d.Serve("--roles", "api")
		s := newSale(t, instance.Client, "sale", 2)
		s.sell(1)
		restoreGate, restoreLog := saveGate(t, d, "sale"), d.BackUpLogFolder()
		s.sell(1)
		restoreLog()
		testkit.Eventually(t, "the halt", func() bool { return instance.Order("sale", "ann").Outcome() == "halted" })

		restoreGate()
		placeOrder(instance, "sale", "ann").Want(t, "halted")

		t.Log("an instance that has not seen the halt")
		restoreGate()
		placeOrder(d.Serve("--roles", "api"), "sale", "bob").Want(t, "halted")
		if events := d.Events("sale"); len(events) != 2 {
			t.Errorf("the log has %+v", events)
		}
	})
}
