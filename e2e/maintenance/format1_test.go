package maintenance

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

// The queries name their columns, so that a migration may add others.
const (
	format1VouchersQuery = `SELECT (id, kind, shop_id, title, subtitle, replace(rules, E'\n', '|'), pay_value, actual_value, currency,
		stock, per_user_limit, begins_at, ends_at, pay_within, paused, remaining, unpaid, paid, redeemed, orders,
		terms_version, version, command_id, updated_at)::text FROM voucherd.vouchers ORDER BY id`
	format1Vouchers = `(coffee,ordinary,"",Coffee,"","",0,0,"",,,,,,f,,1,0,0,1,1,2,522000000000000008,"2025-11-11 02:00:05+00")
(singles-day,flash,7,"100 for 80 代金券","Every day","One a table.|No ""change"" given.",8000,10000,CNY,8,2,"2025-11-11 02:00:00+00","2025-11-11 05:00:00+00",00:15:00,t,6,0,1,1,5,14,14,522000000000000016,"2025-11-11 03:20:00+00")`

	format1OrdersQuery = `SELECT (id, voucher_id, user_id, status, version, created_at, pay_by, paid_at,
		cancelled_at, expired_at, redeemed_at, refunded_at, payment_reference, closing_reference)::text FROM voucherd.orders ORDER BY id`
	format1Orders = `(522000000000000003,singles-day,ann,redeemed,12,"2025-11-11 02:00:00.012345+00","2025-11-11 02:15:00.012345+00","2025-11-11 02:01:00+00",,,"2025-11-11 03:00:00+00",,pay-1,till-4)
(522000000000000004,singles-day,ann,refunded,13,"2025-11-11 02:00:01+00","2025-11-11 02:15:01+00","2025-11-11 02:02:00+00",,,,"2025-11-11 03:10:00+00",,refund-1)
(522000000000000005,singles-day,bob,cancelled,10,"2025-11-11 02:00:02+00","2025-11-11 02:15:02+00",,"2025-11-11 02:04:00+00",,,,,"changed mind")
(522000000000000006,singles-day,小明,expired,11,"2025-11-11 02:00:03+00","2025-11-11 02:15:03+00",,,"2025-11-11 02:15:04+00",,,,)
(522000000000000007,singles-day,o'neil,paid,9,"2025-11-11 02:00:04+00","2025-11-11 02:15:04+00","2025-11-11 02:03:00+00",,,,,pay-3,)
(522000000000000008,coffee,bob,unpaid,2,"2025-11-11 02:00:05+00",,,,,,,,)`
)

func importFormat1(d *rig.Deployment) string {
	d.T.Helper()
	file, err := filepath.Abs("testdata/format1/export.jsonl")
	rig.Check(d.T, err)
	rig.Mentions(d.T, d.MustRun(0, "log", "import", file).Stdout, "16 events of 2 vouchers")
	return file
}

func wantFormat1Rows(d *rig.Deployment) {
	d.T.Helper()
	db := d.DB()
	db.SetMaxOpenConns(1)
	execute(d.T, db, `SET timezone = 'UTC'`)
	rig.MustEqual(d.T, "vouchers", query(d.T, db, format1VouchersQuery), format1Vouchers)
	rig.MustEqual(d.T, "orders", query(d.T, db, format1OrdersQuery), format1Orders)
}

func TestAnExportOfFormat1StillLoads(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		file := importFormat1(d)
		rig.Mentions(t, d.MustRun(0, "log", "verify").Stdout, "16 events of 2 vouchers")
		d.MustRun(0, "replay")
		wantFormat1Rows(d)
		rig.MustEqual(t, "the export", readFile(t, d.ExportLog()), readFile(t, file))
	})
}

func TestADatabaseOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	execute(t, d.DB(), readFile(t, "testdata/format1/postgres.sql"))
	importFormat1(d)

	api := serve(d, "--roles", "api") // Without a projector, the rows can only be the dump's.
	var list struct{ Items []struct{ ID, Status string } }
	rig.Check(t, json.Unmarshal(get(api, "/v1/orders?user_id=ann").Want(t, "200").Body, &list))
	var listed []string
	for _, item := range list.Items {
		listed = append(listed, item.ID, item.Status)
	}
	rig.MustEqual(t, "Ann's orders", strings.Join(listed, " "), "522000000000000004 refunded 522000000000000003 redeemed")
	wantFormat1Rows(d)
	rig.MustEqual(t, "verdict", reconcile(d, 0, "singles-day", "--deep").Verdict, "ok")

	api = serve(d)
	wantRemaining(t, api, "singles-day", 6)
	again := rig.Retry(func() rig.Reply { return api.Order("coffee", "bob", "cart-2") })
	rig.MustEqual(t, "the order behind a stored key", again.Want(t, "201").Get("id"), "522000000000000008")
	step(t, api, "coffee", "522000000000000008", "pay")
	d.AwaitProjected("coffee")
	d.MustRun(0, "reconcile", "--deep")
}
