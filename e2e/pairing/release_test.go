package pairing

import (
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestTheReleasesStoresAreJudgedByTheirContent(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		other := rig.New(t, d.Broker)
		release := d.WithBinary(testkit.ReleaseBinary(t))
		oldAPI := openShop(release, "ann")
		openShop(other.WithBinary(testkit.ReleaseBinary(t)), "zoe").Kill()

		noLog := onTheOtherBroker(d)
		gateAlone, _ := withLatePostgres(noLog)
		wantRefusal(t, gateAlone.Prepare(), waysOut...)
		noLog.WantNoLog()
		gateAlone, _ = withLatePostgres(withLogOf(d, other))
		wantRefusal(t, gateAlone.Prepare(), "the log and the gate "+different)
		wantEveryCommandRefused(withPostgres(d, other.PostgresURL), "the log and Postgres "+different)
		other.WithBinary(testkit.ReleaseBinary(t)).MustRun(0, "reconcile") // Its Postgres has not been migrated.

		other.FlushGate()
		wantRefusal(t, withLogOf(other, noLog).Prepare(), waysOut...)

		wantNothingHalted(d, d.Serve(), "bob")
		order(oldAPI, "sale", "cy").Want(t, "201")
		rig.Mentions(t, release.MustRun(0, "log", "verify").Stdout, "skipped 0 foreign messages")
	})
}

func TestTheReleasesStoresMoveToTheOtherBroker(t *testing.T) {
	t.Parallel()
	for _, importer := range []string{"the release", "this version"} {
		t.Run(importer+" imports", func(t *testing.T) {
			t.Parallel()
			from := rig.New(t, rig.JetStream)
			release := from.WithBinary(testkit.ReleaseBinary(t))
			openShop(release, "ann").Kill()
			file, to := release.ExportLog(), onTheOtherBroker(from)
			if importer == "the release" {
				withLogOf(release, to).MustRun(0, "log", "import", file)
			} else {
				importAlone(to, file)
			}
			to.MustRun(0, "reconcile")
			api := to.Serve()
			order(api, "sale", "bob").Want(t, "201")
			wantRefusal(t, from.Prepare(), "abandoned")
			wantNothingHalted(to, api, "cy")
		})
	}
}
