package pairing

import (
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestStagingIsRefusedProductionsLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, production *rig.Deployment) {
		unnamed := openShop(production, "ann")
		rig.Mentions(t, production.MustRun(0, "doctor").Stdout, "has no name", "--deployment NAME")
		staging := withLogOf(rig.New(t, production.Broker), production)
		wantRefusal(t, staging.Prepare("--deployment", "staging"), "shows that it belongs to staging")

		named := production.Serve("--deployment", "production")
		const itsName = "the log belongs to the deployment production"
		wantRefusal(t, staging.Prepare("--deployment", "staging"), itsName)
		wantEveryCommandRefused(staging, itsName)
		file := production.ExportLog("--deployment", "production")
		for _, command := range [][]string{{"log", "export", "stolen.jsonl"}, {"log", "verify"}, {"log", "import", file}} {
			rig.Mentions(t, staging.Run(command...).Stderr, itsName)
		}
		rig.Mentions(t, production.MustRun(0, "doctor", "--deployment", "production").Stdout, "is named production")

		// An instance from before the name goes on, and passes the name on.
		named.Kill()
		production.FlushGate()
		order(unnamed, "sale", "bob").Want(t, "201")
		unnamed.Kill()
		wantRefusal(t, withPostgres(onTheOtherBroker(production), staging.PostgresURL).Prepare(), "the gate belongs to the deployment production")
	})
}

func TestTheLogsCommandsNeedNeitherGateNorPostgres(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	openShop(d, "ann", "--deployment", "production").Kill()
	d, _ = withLatePostgres(d)
	rig.Check(t, d.Gate.Stop())
	d.MustRun(0, "log", "verify", "--deployment", "production")
	d.MustRun(0, "log", "import", d.ExportLog("--deployment", "production"), "--deployment", "production")
}

func TestADeploymentIsRenamed(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	openShop(d, "ann", "--deployment", "prod").Kill()
	wantRefusal(t, d.Prepare("--deployment", "a name"), "--deployment must be")
	wantRefusal(t, d.Prepare("--deployment", "shop", "--rename-from", "staging"), "the deployment prod")
	d.Serve("--deployment", "shop", "--rename-from", "prod").Kill()
	wantRefusal(t, d.Prepare("--deployment", "prod"), "the deployment shop")
	order(d.Serve("--deployment", "shop"), "sale", "bob").Want(t, "201")
}

func TestStagingAndProductionShareServers(t *testing.T) {
	t.Parallel()
	const accounts = `accounts {
  PRODUCTION { jetstream: enabled, users: [{user: production, password: "secret"}] }
  STAGING    { jetstream: {max_file: 1GB}, users: [{user: staging, password: "secret"}] }
}`
	nats, gate, logRedis := testkit.NATSProcess(t, accounts), testkit.Redis(t), testkit.LogRedis(t)
	for _, broker := range []string{rig.JetStream, rig.RedisStreams} {
		rig.Check(t, (&rig.Deployment{T: t}).Redis(gate.URL()).FlushAll(t.Context()).Err())
		names := []string{"production", "staging"}
		shops, instances := map[string]*rig.Deployment{}, map[string]*rig.Instance{}
		for n, name := range names {
			database := []string{"/0", "/1"}[n]
			d := &rig.Deployment{T: t, Broker: broker, RedisURL: gate.URL() + database, LogURL: logRedis.URL() + database, PostgresURL: testkit.Database(t)}
			if broker == rig.JetStream {
				d.LogURL = strings.Replace(nats.URL(), "//", "//"+name+":secret@", 1)
			}
			shops[name], instances[name] = d, openShop(d, "buyer-in-"+name, "--deployment", name)
		}
		for _, name := range slices.Backward(names) {
			order(instances[name], "sale", "ann").Want(t, "201")
			shops[name].AwaitProjected("sale")
			wantBuyersInPostgres(shops[name], "ann", "buyer-in-"+name)
			shops[name].MustRun(0, "reconcile", "--deep", "--deployment", name)
			instances[name].Kill()
			var stamp string
			rig.Check(t, shops[name].DB().Get(&stamp, `SELECT stamp FROM voucherd.stamp`))
			lacks(t, stamp, "secret")
		}
	}
}
