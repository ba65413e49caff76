package pairing

import (
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestInstancesThatStartTogetherMakeOneLogWithoutPostgres(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		late, arrive := withLatePostgres(d)
		instances := []*rig.Instance{late.Prepare(), late.Prepare(), late.Prepare(), late.Prepare()}
		for _, api := range instances {
			api.Start()
		}
		for n, api := range instances {
			api.AwaitReady()
			create(api, "sale")
			order(api, "sale", string(rune('a'+n))).Want(t, "201")
		}
		arrive()
		wantNothingHalted(d, instances[0], "e")
		rig.Mentions(t, d.MustRun(0, "doctor").Stdout, "the log, the gate and Postgres belong together")
	})
}

func TestALostLogIsNotMadeAgain(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		openShop(d, "ann").Kill()
		d.RemoveLog()
		wantEveryCommandRefused(d, waysOut...)

		// Either witness is enough.
		withoutPostgres, _ := withLatePostgres(d)
		wantRefusal(t, withoutPostgres.Prepare(), waysOut...)
		d.FlushGate()
		wantRefusal(t, d.Prepare(), waysOut...)
		d.WantNoLog()

		d.DB().MustExec(`DROP SCHEMA voucherd CASCADE`)
		openShop(d, "bob")
		wantBuyersInPostgres(d, "bob")
	})
}

func TestAnEmptyLogIsRefused(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		openShop(d, "ann").Kill()
		unused := rig.New(t, d.Broker)
		unused.Serve().Kill()
		wantEveryCommandRefused(withLogOf(d, unused), "the log is empty")
		rig.Mentions(t, withLogOf(d, unused).MustRun(2, "reconcile", "--accept-log").Stderr, different)

		restore := d.BackUpLogFolder()
		d.PurgeLog()
		wantEveryCommandRefused(d, append(waysOut, "the log is empty")...)
		restore()
		wantNothingHalted(d, d.Serve(), "bob")
	})
}

func TestAnotherDeploymentsStoreIsRefused(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		other := rig.New(t, d.Broker)
		api, otherAPI := openShop(d, "ann"), openShop(other, "zoe")

		wantEveryCommandRefused(withLogOf(d, other), "the log and the gate "+different)
		wantEveryCommandRefused(withPostgres(d, other.PostgresURL), "the log and Postgres "+different)
		rig.Mentions(t, withLogOf(d, other).MustRun(2, "reconcile", "--accept-log").Stderr, different)
		rig.Mentions(t, withLogOf(d, other).MustRun(1, "log", "import", other.ExportLog()).Stderr, different)

		wantNothingHalted(d, api, "bob")
		wantNothingHalted(other, otherAPI, "yan")
		wantBuyersInPostgres(other, "yan", "zoe")
	})
}

func TestAWrongPostgresThatAnswersLateIsNotUsed(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		other := rig.New(t, d.Broker)
		openShop(other, "zoe").Kill()
		late, arrive := withLatePostgres(withPostgres(d, other.PostgresURL))
		api := late.Serve("--reconcile-every", "200ms")
		create(api, "sale")
		create(api, "second")
		arrive()

		d.FlushGate() // The reload asks Postgres for its mark.
		order(api, "sale", "ann").Want(t, "201")
		for _, list := range []string{"/v1/orders", "/v1/vouchers"} {
			api.Do(rig.Request{Path: list, Key: rig.AdminKey}).Want(t, "unavailable")
		}
		api.AwaitLogs(t, "the projector has stopped")
		api.AwaitLogs(t, "the log and Postgres "+different)
		order(api, "sale", "bob").Want(t, "201")
		wantBuyersInPostgres(other, "zoe")
		other.MustRun(0, "reconcile", "--deep")

		other.DB().MustExec(`DROP SCHEMA voucherd CASCADE`)
		late.AwaitProjected("sale")
		wantBuyersInPostgres(late, "ann", "bob")
	})
}

func TestAPostgresThatChangesUnderOpenConnectionsIsLeft(t *testing.T) {
	t.Parallel()
	d, other := rig.New(t, rig.JetStream), rig.New(t, rig.JetStream)
	api := openShop(d, "ann")
	openShop(other, "zoe").Kill()
	listOrders := func() string { return api.Do(rig.Request{Path: "/v1/orders", Key: rig.AdminKey}).Outcome() }
	testkit.Eventually(t, "a list", func() bool { return listOrders() == "200" })

	// As when the other's dump is restored into this database.
	var stamp string
	rig.Check(t, other.DB().Get(&stamp, `SELECT stamp FROM voucherd.stamp`))
	d.DB().MustExec(`UPDATE voucherd.stamp SET stamp = $1`, stamp)
	order(api, "sale", "bob").Want(t, "201")
	testkit.Eventually(t, "lists to stop", func() bool { return listOrders() == "unavailable" })
	wantBuyersInPostgres(d, "ann")
}

func TestAUserWhoMayNotStampTheLogStartsWithAWarning(t *testing.T) {
	t.Parallel()
	const user = `authorization { users: [{user: shop, password: secret, permissions: {publish: {deny: "$JS.API.STREAM.UPDATE.>"}}}] }`
	nats := testkit.NATSProcess(t, user)
	d := &rig.Deployment{
		T: t, Broker: rig.JetStream, LogURL: "nats://shop:secret@" + nats.Addr(), RedisURL: testkit.Redis(t).URL(), PostgresURL: testkit.Database(t),
	}
	first := openShop(d, "ann")
	rig.Mentions(t, first.Logs(), "a stamp could not be written")
	wantNothingHalted(d, d.Serve(), "bob")
}

func TestAFlushedGateAndANewPostgresAreAdoptedAndStamped(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		openShop(d, "ann").Kill()
		d.FlushGate()
		d.PostgresURL = testkit.Database(t)
		api := d.Serve()
		wantNothingHalted(d, api, "bob")

		d.FlushGate()
		d.MustRun(0, "replay")
		var stamps int
		rig.Check(t, d.DB().Get(&stamps, `SELECT count(*) FROM voucherd.stamp`))
		if stamps != 1 {
			t.Fatalf("Postgres has %d stamps after a replay", stamps)
		}
		d.FlushGate()
		testkit.Eventually(t, "the instance to stamp the gate again", func() bool {
			return len(d.Redis(d.RedisURL).Keys(t.Context(), "voucherd:stamp*").Val()) == 1
		})
		api.Kill()
		for _, word := range []string{"stamp", "deployment"} {
			lacks(t, api.Logs(), word)
		}
	})
}
