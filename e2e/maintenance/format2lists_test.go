package maintenance

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// The queries name their columns, so that a migration may add others.
const (
	listVouchersQuery = `SELECT (id, buyer_group, waitlist, draw_at, beacon_chain, beacon_key, beacon_genesis, beacon_period, draw_closed_at, draw_entries,
		draw_digest, draw_randomness, draw_round, draw_signature, waiting, entries_made, remaining, version)::text FROM voucherd.vouchers ORDER BY id`
	listEntriesQuery = `SELECT (voucher_id, user_id, ticket, status, in_draw, order_id, version, updated_at)::text
		FROM voucherd.entries ORDER BY voucher_id, version`
	listOrdersQuery = `SELECT (voucher_id, user_id, id, status, amount, currency, code, version)::text FROM voucherd.orders ORDER BY voucher_id, id`
)

const listSample = "testdata/format2-lists/"

func importLists(d *rig.Deployment) string {
	d.T.Helper()
	file, err := filepath.Abs(listSample + "export.jsonl")
	rig.Check(d.T, err)
	rig.Mentions(d.T, d.MustRun(0, "log", "import", file).Stdout, "60 events of 5 vouchers")
	return file
}

func wantStoredText(t testing.TB, name, got string) {
	t.Helper()
	rig.MustEqual(t, name, got+"\n", readFile(t, listSample+name))
}

func wantListRows(d *rig.Deployment) {
	d.T.Helper()
	db := d.DB()
	db.SetMaxOpenConns(1)
	execute(d.T, db, `SET timezone = 'UTC'`)
	wantStoredText(d.T, "rows.txt", query(d.T, db, listVouchersQuery)+"\n"+query(d.T, db, listEntriesQuery)+"\n"+query(d.T, db, listOrdersQuery))
}

// listAnswers is what the API says of each voucher, its draw, its tickets and each buyer's entry. It names
// the fields, so that a release may add others.
func listAnswers(api *rig.Instance) string {
	var lines []string
	describe := func(what string, reply rig.Reply, fields string) {
		line := what + ": " + reply.Outcome()
		for _, field := range strings.Fields(fields) {
			if value := reply.Get(field); value != "" && reply.Outcome() == "200" {
				line += " " + field + "=" + value
			}
		}
		lines = append(lines, line)
	}
	for _, id := range strings.Fields("boots concert sneakers tasting unwanted") {
		path := "/v1/vouchers/" + id
		describe(id, get(api, path), "status remaining waiting group waitlist draw_at")
		describe(id+" draw", get(api, path+"/draw"), "status source closed_at entries entries_digest randomness chain round signature")
		tickets := get(api, path+"/draw/tickets")
		var page []struct{ Ticket, Status string }
		_ = json.Unmarshal([]byte(tickets.Get("items")), &page) // A voucher without a draw has none.
		lines = append(lines, fmt.Sprint(id, " tickets: ", tickets.Outcome(), " ", page))
		for _, buyer := range strings.Fields("ann bob cy dee eve fay 小明") {
			entry := rig.Retry(func() rig.Reply { return api.Entry(id, buyer) })
			if entry.Outcome() != "entry_not_found" {
				describe(id+" "+buyer, entry, "ticket status position order_id")
			}
		}
	}
	return strings.Join(lines, "\n")
}

func TestAnExportWithListsAndDrawsStillLoads(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		file := importLists(d)
		rig.Mentions(t, d.MustRun(0, "log", "verify").Stdout, "60 events of 5 vouchers", "tickets and randomness: 4.")
		d.MustRun(0, "replay")
		wantListRows(d)
		wantStoredText(t, "answers.txt", listAnswers(serve(d, "--roles", "api")))
		d.MustRun(0, "reconcile", "--deep")
		rig.MustEqual(t, "the export", readFile(t, d.ExportLog()), readFile(t, file))
	})
}

func TestADatabaseWithListsAndDrawsStillOpens(t *testing.T) {
	d := rig.AnyBroker(t)
	execute(t, d.DB(), readFile(t, listSample+"postgres.sql"))
	importLists(d)

	api := serve(d, "--roles", "api") // Without a projector, the rows can only be the dump's.
	wantListRows(d)
	wantStoredText(t, "answers.txt", listAnswers(api))
	d.MustRun(0, "reconcile", "--deep")

	api = serve(d)
	for voucherID, first := range map[string]string{"boots": "eve", "concert": "bob", "sneakers": "eve"} {
		rig.Retry(func() rig.Reply { return api.Patch(voucherID, `{"stock":3}`) }).Want(t, "200")
		testkit.Eventually(t, first+" to win the new unit of "+voucherID, func() bool { return api.Entry(voucherID, first).Get("status") == "won" })
		d.AwaitProjected(voucherID)
	}
	d.MustRun(0, "reconcile", "--deep")
}
