package bench

import (
	"net/http"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// millionOrders are a year's orders of 1,000 vouchers in 200 shops, one every 30 seconds. The first shop has stopped
// selling, and its first orders were refunded last: those are what a walk from the newest order reaches last.
const millionOrders = `INSERT INTO voucherd.orders (id, voucher_id, user_id, status, version, created_at, paid_at, updated_at, shop_id, payment_reference, code)
	SELECT i, 'v' || i / 1000, 'u' || i % 300000, CASE WHEN i <= 200 THEN 'refunded' WHEN i % 3 = 0 THEN 'paid' ELSE 'redeemed' END, 1, at, at,
		CASE WHEN i <= 200 THEN timestamptz '2026-12-31Z' ELSE at END, CASE WHEN i < 5000 THEN 'first' ELSE 's' || i / 1000 % 199 END, 'p' || i, md5(i::text)
	FROM generate_series(1, 1000000) AS i, LATERAL (SELECT timestamptz '2026-01-01Z' + i * interval '30 s' AS at) AS t;
	ANALYZE voucherd.orders`

var filteredLists = []string{
	"/v1/orders?shop_id=first",
	"/v1/orders?shop_id=s7",
	"/v1/orders?shop_id=s7&status=refunded,lapsed",
	"/v1/orders?shop_id=first&updated_since=2026-12-30T00:00:00Z",
	"/v1/orders?shop_id=s7&updated_since=2026-12-01T00:00:00Z",
	"/v1/orders?payment_reference=p7",
	"/v1/orders?updated_since=2026-12-30T00:00:00Z",
	"/v1/orders?updated_since=2026-12-01T00:00:00Z",
	"/v1/orders?updated_since=2026-01-01T00:00:00Z",
	"/v1/orders?status=refunded,lapsed",
	"/v1/orders?status=paid,redeemed",
	"/v1/users/u7/orders?expand=voucher",
}

// measureFilters asks for each list and for a code, and lets Postgres count how often it has read the whole table.
func measureFilters(b *testing.B, f figures) {
	d := newDeployment(b, rig.JetStream)
	d.Serve().Stop() // It makes the tables.
	db := d.DB()
	db.SetMaxOpenConns(1)
	db.MustExec(millionOrders)
	// A connection reports its counts at the latest when it ends.
	sequentialScans := func() (count float64) {
		testkit.Eventually(b, "the other connections to end", func() bool {
			var others int
			rig.Check(b, db.Get(&others, `SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`))
			return others == 0
		})
		rig.Check(b, db.Get(&count, `SELECT seq_scan FROM pg_stat_user_tables WHERE relid = 'voucherd.orders'::regclass`))
		return count
	}
	before := sequentialScans()

	i := d.Serve()
	var slowest float64
	timed := func(request rig.Request, outcome string) {
		var timings []float64
		for range 9 {
			started := time.Now()
			i.Do(request).Want(b, outcome)
			timings = append(timings, time.Since(started).Seconds()*1000)
		}
		b.Logf("%6.1f ms %s", median(timings), request.Path)
		slowest = max(slowest, median(timings))
	}
	timed(rig.Request{Method: http.MethodPost, Path: "/v1/redemptions/check", Key: rig.ServiceKey, Body: `{"code":"0000-0000-0000-0000"}`}, "code_not_found")
	for _, path := range filteredLists {
		timed(rig.Request{Path: path, Key: rig.ServiceKey}, "200")
	}
	i.Stop()
	f.add(b, "filters", scans, sequentialScans()-before)
	f.add(b, "filters", millis, slowest)
}
