package maintenance

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// backupMethod saves the log as it is, and returns what puts that copy in the log's place.
type backupMethod func(*rig.Deployment) (restore func())

func byDataFolder(d *rig.Deployment) func() { return d.BackUpLogFolder() }

// byExport restores into a log of another identity.
func byExport(d *rig.Deployment) func() {
	file := d.ExportLog()
	return func() {
		d.RemoveLog()
		d.MustRun(0, "log", "import", file)
	}
}

// loss is a sale of 10 whose older copy has Ann's order, unpaid, and lacks her payment and two orders.
type loss struct {
	*rig.Deployment
	api          *rig.Instance
	orders       []string
	restoreOlder func()
}

func eachLoss(t *testing.T, roles string, test func(*testing.T, *loss)) {
	t.Parallel()
	for name, backUp := range map[string]backupMethod{"data folder": byDataFolder, "export": byExport} {
		t.Run(name, func(t *testing.T) {
			rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
				l := &loss{Deployment: d, api: serve(d, "--roles", roles)}
				create(l.api, "other", 10)
				create(l.api, "sale", 10)
				l.orders = buy(t, l.api, "sale", "ann")
				l.restoreOlder = backUp(d)
				step(t, l.api, "sale", l.orders[0], "pay")
				l.orders = append(l.orders, buy(t, l.api, "sale", "bob", "cy")...)
				test(t, l)
			})
		})
	}
}

func (l *loss) wantNamed(got []lostOrder) {
	l.T.Helper()
	want := []lostOrder{
		{ID: l.orders[0], UserID: "ann", Status: "paid", StatusInLog: "unpaid"},
		{ID: l.orders[1], UserID: "bob", Status: "unpaid"},
		{ID: l.orders[2], UserID: "cy", Status: "unpaid"},
	}
	// Dee is refused, though the gate may have proposed her order before the loss came to light.
	got = slices.DeleteFunc(got, func(o lostOrder) bool { return o.UserID == "dee" && o.Unconfirmed })
	slices.SortFunc(got, func(a, b lostOrder) int { return strings.Compare(a.UserID, b.UserID) })
	if !slices.Equal(got, want) {
		l.T.Fatalf("lost orders: got %v, want %v", got, want)
	}
}

func (l *loss) wantHalted() {
	l.T.Helper()
	order(l.api, "sale", "dee").Want(l.T, "halted")
	buy(l.T, l.api, "other", "dee")
	rig.Mentions(l.T, l.MustRun(1, "replay").Stderr, "the log lacks events", "of sale;")
	halted := reconcile(l.Deployment, 1, "sale", "--repair")
	rig.MustEqual(l.T, "verdict", halted.Verdict, "halted")
	l.wantNamed(halted.LostOrders)
}

func (l *loss) accept() {
	l.T.Helper()
	rig.Mentions(l.T, l.MustRun(2, "reconcile", "--accept-log", "--save-dir", "missing").Stdout, "nothing is dropped")
	file := reconcile(l.Deployment, 0, "sale", "--accept-log").SavedTo
	var saved []lostOrder
	for line := range strings.Lines(readFile(l.T, filepath.Join(l.Dir, filepath.Base(file)))) {
		saved = append(saved, lostOrder{})
		rig.Check(l.T, json.Unmarshal([]byte(line), &saved[len(saved)-1]))
	}
	l.wantNamed(saved)
	buy(l.T, l.api, "sale", "dee")
	wantRemaining(l.T, l.api, "sale", 8)
	// A consumer that had come to version 5 skips whatever is not above it.
	var heard []string
	for _, event := range l.Events("sale") {
		if event.Version > 5 {
			heard = append(heard, string(event.Type)+" "+event.UserID)
		}
	}
	rig.MustEqual(l.T, "what a consumer hears", strings.Join(heard, ","), "VoucherRepaired ,VoucherOrdered dee")
}

func TestRolledBackLogHaltsWithTheGateAsTheOnlyWitness(t *testing.T) {
	eachLoss(t, "api", func(t *testing.T, l *loss) {
		// The answer comes before the gate hears that the log has the order.
		gate := l.Redis(l.RedisURL)
		testkit.Eventually(t, "the outbox to empty", func() bool {
			outboxes, err := gate.Exists(t.Context(), rig.GateKey("sale", "outbox")).Result()
			return err == nil && outboxes == 0
		})
		l.api.Kill()
		l.restoreOlder()
		l.api = serve(l.Deployment, "--roles", "api")
		l.wantHalted()
		rig.Mentions(t, l.MustRun(1, "reconcile").Stdout, "halted", "the log lacks order "+l.orders[1]+` of "bob"`, "--accept-log")
		l.accept()
	})
}

func TestRolledBackLogHaltsWithPostgresAsTheOnlyWitness(t *testing.T) {
	eachLoss(t, "api,projector", func(t *testing.T, l *loss) {
		l.AwaitProjected("sale")
		l.api.Kill()
		l.restoreOlder()
		l.FlushGate()
		l.api = serve(l.Deployment, "--roles", "api")
		order(l.api, "sale", "dee").Want(t, "halted")

		l.api.Kill()
		l.FlushGate()
		l.api = serve(l.Deployment)
		l.wantHalted()
		l.accept()
		l.AwaitProjected("sale")
		l.AwaitProjected("other")
		rig.MustEqual(t, "rows", query(t, l.DB(), `SELECT concat_ws(' ', voucher_id, user_id, status) FROM voucherd.orders ORDER BY 1`),
			"other dee unpaid\nsale ann unpaid\nsale dee unpaid")
		l.MustRun(0, "reconcile", "--deep")
	})
}

func TestRolledBackLogHaltsUnderARunningProjectorUntilTheRightLogIsBack(t *testing.T) {
	eachLoss(t, "api,projector", func(t *testing.T, l *loss) {
		l.AwaitProjected("sale")
		restoreNewer := byDataFolder(l.Deployment)
		l.restoreOlder()
		l.api.AwaitLogs(t, "halting the voucher") // No request has led to it.
		l.wantNamed(reconcile(l.Deployment, 1, "sale").LostOrders)
		l.FlushGate()
		order(l.api, "sale", "dee").Want(t, "halted")

		restoreNewer()
		l.MustRun(0, "reconcile", "--repair")
		buy(t, l.api, "sale", "dee")
		buy(t, l.api, "other", "dee")
		wantRemaining(t, l.api, "sale", 6)
		l.AwaitProjected("other")
		l.AwaitProjected("sale")
		rig.MustEqual(t, "order rows", reconcile(l.Deployment, 0, "sale", "--deep").Postgres.Orders, 4)
	})
}
