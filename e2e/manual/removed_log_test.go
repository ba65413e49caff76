package manual

import (
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestDoctorFailsWhenTheStreamIsRemovedUnderAnInstance(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		d.Serve().Create(`{"id":"xmas","title":"t","stock":5}`)
		d.AwaitProjected("xmas")
		d.MustRun(0, "doctor")
		if d.Broker == rig.RedisStreams {
			rig.Check(t, d.Redis(d.LogURL).Del(t.Context(), "{voucherd}:events").Err())
		} else {
			rig.Check(t, d.JetStream().DeleteStream(t.Context(), "VOUCHERS"))
		}
		wantAll(t, d.MustRun(1, "doctor").Stdout, "has been used with one")
		d.FlushGate() // Postgres alone is witness enough.
		wantAll(t, d.MustRun(1, "doctor").Stdout, "has been used with one")
	})
}
