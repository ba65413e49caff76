package maintenance

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"voucherd/internal/testkit/rig"
)

// The queries name their columns, so that a migration may add others.
const (
	format2VouchersQuery = `SELECT (id, shop_id, pay_value, paused, remaining, unpaid, paid, redeemed, lapsed, orders, version,
		metadata::jsonb ->> 'sku', visibility, codes, payment, use_from, use_by, valid_for, voided_by)::text FROM voucherd.vouchers ORDER BY id`
	format2Vouchers = `(dinner,7,8000,t,3,0,1,2,0,4,200000007,"<券> ""7""",unlisted,generated,"","2026-01-01 00:00:00+00","3000-01-01 00:00:00+00",,merchant:noodle-bar)
(taster,7,0,f,4,0,0,0,1,2,200000001,,"",generated,none,,,00:00:01,"")`

	format2OrdersQuery = `SELECT (user_id, status, version, shop_id, amount, currency, code, redeemed_by, closing_reference,
		undos::jsonb -> 0 ->> 'reference', valid_until, lapsed_at, updated_at)::text FROM voucherd.orders ORDER BY id`
	format2Orders = `(ann,paid,6,7,8000,CNY,MXZ3-FBKQ-87PW-G2DA,,,receipt-1,,,"2026-12-26 17:01:46.738624+00")
(bob,redeemed,200000001,7,8000,CNY,1G92-AMQB-3T7B-5J24,till:till-3,receipt-3,receipt-2,,,"2026-12-26 17:01:48.20614+00")
(cy,refunded,5,7,0,"",54NG-6XTF-J7QF-MAKR,,refund-1,,"2026-12-26 17:01:47.754946+00","2026-12-26 17:01:47.805212+00","2026-12-26 17:01:47.811815+00")
(dee,lapsed,200000001,7,0,"",K920-44SM-ZXFR-SYV7,,,,"2026-12-26 17:01:49.214315+00","2026-12-26 17:01:49.232812+00","2026-12-26 17:01:49.232812+00")
(eve,redeemed,200000004,7,8000,CNY,6135-MGNY-Q1DQ-KKBF,till:till-3,receipt-4,,,,"2026-12-26 17:01:49.735612+00")
(小明,cancelled,200000007,7,8000,CNY,,,void,,,,"2026-12-26 17:01:50.135427+00")`
)

func importFormat2(d *rig.Deployment) string {
	d.T.Helper()
	file, err := filepath.Abs("testdata/format2/export.jsonl")
	rig.Check(d.T, err)
	rig.Mentions(d.T, d.MustRun(0, "log", "import", file).Stdout, "23 events of 2 vouchers")
	return file
}

func wantFormat2Rows(d *rig.Deployment) {
	d.T.Helper()
	db := d.DB()
	db.SetMaxOpenConns(1)
	execute(d.T, db, `SET timezone = 'UTC'`)
	rig.MustEqual(d.T, "vouchers", query(d.T, db, format2VouchersQuery), format2Vouchers)
	rig.MustEqual(d.T, "orders", query(d.T, db, format2OrdersQuery), format2Orders)
}

func TestAnExportOfFormat2StillLoads(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		file := importFormat2(d)
		rig.Mentions(t, d.MustRun(0, "log", "verify").Stdout, "23 events of 2 vouchers")
		d.MustRun(0, "replay")
		wantFormat2Rows(d)
		rig.MustEqual(t, "the export", readFile(t, d.ExportLog()), readFile(t, file))
	})
}

func TestADatabaseOfFormat2StillOpens(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	execute(t, d.DB(), readFile(t, "testdata/format2/postgres.sql"))
	importFormat2(d)

	api := serve(d, "--roles", "api") // Without a projector, the rows can only be the dump's.
	wantFormat2Rows(d)
	d.MustRun(0, "reconcile", "--deep")
	redeem := func(code, reference string) rig.Reply {
		body := fmt.Sprintf(`{"code":%q,"reference":%q}`, code, reference)
		request := rig.Request{Method: http.MethodPost, Path: "/v1/redemptions", Key: d.StaffToken("till", "till-3", "7"), Body: body}
		return rig.Retry(func() rig.Reply { return api.Do(request) })
	}
	redeem("MXZ3-FBKQ-87PW-G2DA", "receipt-1").Want(t, "redemption_undone")
	redeem("1G92-AMQB-3T7B-5J24", "receipt-3").Want(t, "200") // The till's retry.
	redeem("1G92-AMQB-3T7B-5J24", "receipt-5").Want(t, "wrong_status")
	redeem("K920-44SM-ZXFR-SYV7", "receipt-5").Want(t, "wrong_status")
	rig.MustEqual(t, "the buyer of the unspent code", redeem("MXZ3-FBKQ-87PW-G2DA", "receipt-5").Want(t, "200").Get("user_id"), "ann")

	serve(d)
	d.AwaitProjected("dinner")
	d.MustRun(0, "reconcile", "--deep")
}
