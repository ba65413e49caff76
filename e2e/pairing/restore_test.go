package pairing

import (
	"os"
	"syscall"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestARunningInstanceWaitsOutAWrongLogAndGoesOnWithARestoredOne(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		other := rig.New(t, d.Broker)
		openShop(other, "zoe").Kill()
		api := openShop(d, "ann")
		create(api, "later")
		file, restoreFolder := d.ExportLog(), d.BackUpLogFolder()
		wantNoSale := func() {
			t.Helper()
			api.Order("sale", "bob", "key-of-bob").Want(t, "unavailable")
			awaitUnready(t, api)
		}

		rig.Check(t, other.Log.Stop())
		rig.Check(t, d.Log.Stop())
		rig.Check(t, os.RemoveAll(d.Log.Dir()))
		rig.Check(t, os.CopyFS(d.Log.Dir(), os.DirFS(other.Log.Dir())))
		awaitUnready(t, api)
		rig.Check(t, d.Log.Start(t.Context()))
		api.AwaitLogs(t, different)
		wantNoSale()

		d.RemoveLog()
		d.MakeEmptyLog()
		api.AwaitLogs(t, "the log is empty")
		wantNoSale()
		lacks(t, api.Logs(), "halting")

		importAlone(d, file)
		wantNothingHalted(d, api, "bob")

		// This copy is of the log before the import, and lacks Bob's order.
		restoreFolder()
		order(api, "later", "cy").Want(t, "201")
		order(api, "sale", "cy").Want(t, "halted")
	})
}

func TestARunningInstanceHaltsNothingForAPurgedLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := openShop(d, "ann")
		file := d.ExportLog()
		d.PurgeLog()
		api.Order("sale", "bob", "key-of-bob").Want(t, "unavailable")
		api.AwaitLogs(t, "the log is empty")
		d.MustRun(0, "log", "import", file)
		wantNothingHalted(d, api, "bob")
	})
}

func TestAnOldBackupIsTakenByTheOldGateAndPostgres(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := openShop(d, "ann")
		create(api, "whole")
		file := d.ExportLog()
		order(api, "sale", "bob").Want(t, "201")
		d.FlushGate() // From here on the gate has nothing in common with the backup.
		create(api, "newer")
		d.AwaitProjected("newer")
		api.Kill()
		d.RemoveLog()
		importAlone(d, file)

		late, arrive := withLatePostgres(d)
		api = late.Serve()
		order(api, "newer", "cy").Want(t, "halted")
		order(api, "whole", "cy").Want(t, "201")
		arrive()
		d.AwaitProjected("whole")
		order(api, "sale", "cy").Want(t, "halted")
		rig.Mentions(t, d.MustRun(1, "reconcile").Stdout, `of "bob"`)
	})
}

func TestACopyFromBeforeAnImportIsTakenInThePlaceOfTheImport(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		openShop(d, "ann").Kill()
		file, restoreFolder := d.ExportLog(), d.BackUpLogFolder()
		d.RemoveLog()
		importAlone(d, file)
		d.MustRun(0, "reconcile")
		restoreFolder()
		wantNothingHalted(d, d.Serve(), "bob")
	})
}

func TestAnImportOfAnotherDeploymentsBackupIsRefused(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		other := rig.New(t, d.Broker)
		openShop(other, "zoe").Kill()
		openShop(d, "ann").Kill()
		wrong, file := onTheOtherBroker(d), other.ExportLog()
		rig.Mentions(t, withPostgres(wrong, other.PostgresURL).MustRun(1, "log", "import", file).Stderr, "the gate and Postgres "+different)
		importAlone(wrong, file)
		wantRefusal(t, wrong.Prepare(), "the log and the gate "+different)
		d.FlushGate()
		wantRefusal(t, wrong.Prepare(), "the log and Postgres "+different)
		wantNothingHalted(d, d.Serve(), "bob")
	})
}

func TestNoSecondLogIsMadeOrTakenWhileAnInstanceUsesTheFirst(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	api := openShop(d, "ann")
	file, second := d.ExportLog(), onTheOtherBroker(d)
	rig.Mentions(t, second.MustRun(1, "log", "import", file).Stderr, inUse)
	second.WantNoLog()

	// A rehearsal of the restore, which is given the live Postgres by mistake.
	importAlone(second, file)
	second.RedisURL = rig.New(t, rig.JetStream).RedisURL
	rig.Mentions(t, second.MustRun(2, "reconcile").Stderr, inUse+" Postgres")
	wantNothingHalted(d, api, "bob")
}

func TestAnAbandonedLogHaltsNothingAndCanBeReturnedTo(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, from *rig.Deployment) {
		forgotten := openShop(from, "ann")
		forgotten.Signal(syscall.SIGSTOP)
		to := onTheOtherBroker(from)
		importAlone(to, from.ExportLog())
		api := to.Serve()
		order(api, "sale", "bob").Want(t, "201")

		forgotten.Signal(syscall.SIGCONT)
		forgotten.Order("sale", "mallory").Want(t, "unavailable")
		forgotten.AwaitLogs(t, "abandoned")
		to.FlushGate()
		wantNothingHalted(to, api, "cy")
		forgotten.Kill()
		api.Kill()

		wantEveryCommandRefused(from, "abandoned")
		rig.Mentions(t, from.MustRun(2, "reconcile", "--accept-log").Stderr, "abandoned")

		importAlone(from, to.ExportLog())
		from.MustRun(0, "replay")
		wantNothingHalted(from, from.Serve(), "dee")
		wantRefusal(t, to.Prepare(), "abandoned")
	})
}
