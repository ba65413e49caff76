// Package maintenance tests replay, reconcile and the log commands through the built binary.
package maintenance

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// serve starts an instance that leaves all reconciling to the test.
func serve(d *rig.Deployment, flags ...string) *rig.Instance {
	d.T.Helper()
	return d.Serve(append([]string{"--reconcile-every", "off"}, flags...)...)
}

// within is the deployment for a subtest.
func within(t *testing.T, d *rig.Deployment) *rig.Deployment {
	own := *d
	own.T = t
	return &own
}

func create(api *rig.Instance, id string, stock int) {
	api.Create(fmt.Sprintf(`{"id":%q,"title":"Sale","stock":%d}`, id, stock))
}

func order(api *rig.Instance, voucherID, userID string) rig.Reply {
	return rig.Retry(func() rig.Reply { return api.Order(voucherID, userID, "key-of-"+userID) })
}

// buy returns the ids of the orders.
func buy(t testing.TB, api *rig.Instance, voucherID string, userIDs ...string) (ids []string) {
	t.Helper()
	for _, userID := range userIDs {
		ids = append(ids, order(api, voucherID, userID).Want(t, "201").Get("id"))
	}
	return ids
}

func step(t testing.TB, api *rig.Instance, voucherID, orderID string, steps ...string) {
	t.Helper()
	for _, name := range steps {
		rig.Retry(func() rig.Reply { return api.Step(voucherID, orderID, name, name+"-1") }).Want(t, "200")
	}
}

func get(api *rig.Instance, path string) rig.Reply {
	return rig.Retry(func() rig.Reply { return api.Do(rig.Request{Path: path, Key: rig.AdminKey}) })
}

func wantRemaining(t testing.TB, api *rig.Instance, voucherID string, want int) {
	t.Helper()
	rig.MustEqual(t, "remaining of "+voucherID, get(api, "/v1/vouchers/"+voucherID).Want(t, "200").Get("remaining"), strconv.Itoa(want))
}

func execute(t testing.TB, db *sqlx.DB, statements string) {
	t.Helper()
	_, err := db.Exec(statements)
	rig.Check(t, err)
}

// query returns the values of a one-column query, one a line.
func query(t testing.TB, db *sqlx.DB, text string) string {
	t.Helper()
	var values []string
	rig.Check(t, db.Select(&values, text))
	return strings.Join(values, "\n")
}

// allRows is every column of every projected row.
func allRows(t testing.TB, db *sqlx.DB) string {
	t.Helper()
	return query(t, db, `SELECT v::text FROM voucherd.vouchers v UNION ALL SELECT o::text FROM voucherd.orders o
		UNION ALL SELECT 'sales ' || m::text FROM voucherd.sales m UNION ALL SELECT 'entry ' || n::text FROM voucherd.entries n
		UNION ALL SELECT s::text FROM voucherd.stalled s ORDER BY 1`)
}

// report is what `reconcile --json` says of one voucher.
type report struct {
	VoucherID            string `json:"voucher_id"`
	Verdict, Advice      string
	Log, Redis, Postgres struct {
		State                      string
		Version, Remaining, Orders int
	}
	Findings, Repaired []struct{ Store, Detail string }
	DifferingOrders    []string    `json:"differing_orders"`
	LostOrders         []lostOrder `json:"lost_orders"`
	SavedTo            string      `json:"saved_to"`
	Restored           int         `json:"restored_orders"`
	KeysLost           bool        `json:"idempotency_keys_lost"`
}

type lostOrder struct {
	ID, Status  string
	UserID      string `json:"user_id"`
	StatusInLog string `json:"status_in_log"`
	Unconfirmed bool
}

func reconcile(d *rig.Deployment, exit int, voucherID string, flags ...string) report {
	d.T.Helper()
	result := d.MustRun(exit, append([]string{"reconcile", "--json", "--voucher", voucherID}, flags...)...)
	var output struct {
		Agree    bool
		Vouchers []report
	}
	rig.Check(d.T, json.Unmarshal([]byte(result.Stdout), &output))
	if output.Agree != (exit == 0) || len(output.Vouchers) != 1 || output.Vouchers[0].VoucherID != voucherID {
		d.T.Fatalf("with exit %d, reconcile printed:\n%s", exit, result)
	}
	return output.Vouchers[0]
}

// nextOrder is an order that follows a voucher's last event.
func nextOrder(last domain.Event, userID string) domain.Event {
	id := domain.ID(1000 + last.Version)
	return domain.Event{
		Type: domain.VoucherOrdered, VoucherID: last.VoucherID, Version: last.Version + 1, Remaining: last.Remaining - 1,
		At: last.At + 1_000_000, CommandID: id, OrderID: id, UserID: userID,
	}
}

// saleLines is the export of a sale that begins at 2025-11-11T00:00:00Z, takes an order a second and
// has 10 units left.
func saleLines(t testing.TB, voucherID string, orders int) []string {
	t.Helper()
	lines := []string{fmt.Sprintf(`{"format":1,"type":"VoucherCreated","voucher_id":%q,"version":1,"remaining":%d,"at":"2025-11-11T00:00:00Z",`+
		`"command_id":"1","terms":{"kind":"flash","title":"Sale","stock":%[2]d,"per_user_limit":1}}`, voucherID, orders+10)}
	event, err := eventstore.Decode([]byte(lines[0]))
	rig.Check(t, err)
	for i := range orders {
		event = nextOrder(event, fmt.Sprint("buyer", i))
		lines = append(lines, string(eventstore.Encode(&event)))
	}
	return append(lines, fmt.Sprintf(`{"end":true,"events":%d}`, len(lines)))
}

func writeLines(t testing.TB, lines []string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log.jsonl")
	rig.Check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(data)
}

// start runs a command in the background. Its output can be read once it has been waited for.
func start(d *rig.Deployment, args ...string) (*exec.Cmd, *strings.Builder) {
	d.T.Helper()
	command, output := rig.Command(d.T, d.Dir, slices.Concat(args, d.Flags())...), &strings.Builder{}
	command.Stdout, command.Stderr = output, output
	rig.Check(d.T, command.Start())
	return command, output
}

func exitOf(command *exec.Cmd) int {
	_ = command.Wait() // The status tells.
	return command.ProcessState.ExitCode()
}
