package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// audit holds the stores to what the clients were told. It needs a running projector, and runs its
// commands with the binary of d.
func (s *sale) audit(d *rig.Deployment) {
	s.t.Helper()
	events := d.Events(saleID)
	s.auditOrderEvents(events)
	s.auditChanges(events)
	d.MustRun(0, "log", "verify")

	d.AwaitProjected(saleID)
	s.auditOrderRows(d)
	d.MustRun(0, "reconcile", "--deep")

	projected := allRows(d)
	d.MustRun(0, "replay")
	sameLines(s.t, "rows after a replay", allRows(d), projected)
}

func (s *sale) auditOrderEvents(events []domain.Event) {
	s.t.Helper()
	var got, want []string
	for _, e := range events {
		if e.Type == domain.VoucherOrdered {
			got = append(got, fmt.Sprintf("%s of %s: key %q, pay by %s", e.OrderID, e.UserID, e.IdempotencyKey, e.PayBy))
		} else if e.OrderID != 0 {
			_, status := e.Type.Transition()
			got = append(got, fmt.Sprintf("%s of %s: %s, reference %q", e.OrderID, e.UserID, status, e.Reference))
		}
	}
	for _, o := range s.orders {
		if o.payBy == "" || o.payBy == "null" {
			s.t.Errorf("%s was told no pay_by", o.userID)
		}
		want = append(want, fmt.Sprintf("%s of %s: key %q, pay by %s", o.id, o.userID, keyOf(o.userID), o.payBy))
		if o.status != domain.Unpaid {
			want = append(want, fmt.Sprintf("%s of %s: %s, reference %q", o.id, o.userID, o.status, o.reference))
		}
	}
	sameLines(s.t, "order events", got, want)
}

func (s *sale) auditChanges(events []domain.Event) {
	s.t.Helper()
	created := *events[0].Terms
	var reasons []string
	for _, e := range events {
		if e.Type != domain.VoucherChanged {
			continue
		}
		reasons = append(reasons, e.Reason)
		want := created
		want.Subtitle, want.Stock = e.Terms.Subtitle, e.Terms.Stock
		rig.MustEqual(s.t, "the terms that "+e.Reason+" did not change", *e.Terms, want)
	}
	// A change has no idempotency key, so one that was retried may be there twice.
	slices.Sort(reasons)
	sameLines(s.t, "reasons", slices.Compact(reasons), s.reasons)
}

func (s *sale) auditOrderRows(d *rig.Deployment) {
	s.t.Helper()
	var want []string
	for _, o := range s.orders {
		want = append(want, fmt.Sprintf("%s of %s: %s %s", o.id, o.userID, o.status, o.reference))
	}
	got := query(d, `SELECT format('%s of %s: %s %s', id, user_id, status, coalesce(payment_reference, closing_reference)) FROM voucherd.orders`)
	sameLines(s.t, "order rows", got, want)
}

// auditNewColumns checks the columns that the release does not have, whichever version wrote the rows.
func auditNewColumns(t *testing.T, d *rig.Deployment) {
	t.Helper()
	d.AwaitProjected(saleID)
	events := d.Events(saleID)
	byOrder := map[domain.ID]string{}
	for _, e := range events {
		if e.OrderID != 0 {
			byOrder[e.OrderID] = fmt.Sprintf("%s A 8000 CNY %d", e.OrderID, e.At)
		}
	}
	got := query(d, `SELECT concat_ws(' ', id, shop_id, amount, currency, (extract(epoch FROM updated_at) * 1000000)::bigint) FROM voucherd.orders`)
	sameLines(t, "new columns of orders", got, slices.Collect(maps.Values(byOrder)))

	testkit.Eventually(t, "the projector to fill in when the voucher was created", func() bool {
		return query(d, `SELECT (extract(epoch FROM created_at) * 1000000)::bigint FROM voucherd.vouchers`)[0] == fmt.Sprintf("%d", events[0].At)
	})
}

// allRows is every column of every projected row.
func allRows(d *rig.Deployment) []string {
	d.T.Helper()
	rows := query(d, `SELECT v::text FROM voucherd.vouchers v UNION ALL SELECT o::text FROM voucherd.orders o
		UNION ALL SELECT s::text FROM voucherd.stalled s`)
	if query(d, `SELECT to_regclass('voucherd.sales') IS NULL`)[0] == "true" { // The release has no such table.
		return rows
	}
	return append(rows, query(d, `SELECT m::text FROM voucherd.sales m`)...)
}

func query(d *rig.Deployment, text string) (values []string) {
	d.T.Helper()
	db := d.DB()
	defer db.Close()
	rig.Check(d.T, db.Select(&values, text))
	return values
}

// wantKeysRemembered repeats every order, whichever version took it, and expects the same one back.
func (s *sale) wantKeysRemembered(api *rig.Instance) {
	s.t.Helper()
	for _, told := range s.orders {
		again := order(api, saleID, told.userID).Want(s.t, "201")
		rig.MustEqual(s.t, "the order behind "+keyOf(told.userID), again.Get("id"), told.id)
		rig.MustEqual(s.t, "its status", again.Get("status"), string(told.status))
	}
}
