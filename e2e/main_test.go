// Package e2e drives the built voucherd through its public surface, on real servers.
package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/referee"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const documentPath = "../api/openapi.yaml"

// shop is an instance as a careful client uses it: what is undecided is sent again, and every reply
// is checked against openapi.yaml.
type shop struct{ *rig.Instance }

func serve(d *rig.Deployment, flags ...string) shop {
	d.T.Helper()
	return start(d, d.Prepare(flags...))
}

func start(d *rig.Deployment, instance *rig.Instance) shop {
	d.T.Helper()
	instance.HTTP.Transport = referee.New(d.T, documentPath, instance.HTTP.Transport)
	instance.Start()
	instance.AwaitReady()
	return shop{instance}
}

func (s shop) send(request rig.Request) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Do(request) })
}

func (s shop) get(path, key string) rig.Reply { return s.send(rig.Request{Path: path, Key: key}) }

func (s shop) post(path, key, body string) rig.Reply {
	return s.send(rig.Request{Method: http.MethodPost, Path: path, Key: key, Body: body})
}

// flash creates a voucher, with any further fields such as `"paused":true`.
func (s shop) flash(id string, stock int, fields ...string) rig.Reply {
	return s.Create(fmt.Sprintf(`{"id":%q,%s"title":"100 for 80","stock":%d}`, id, strings.Join(append(fields, ""), ","), stock))
}

func (s shop) voucher(id string) rig.Reply { return s.get("/v1/vouchers/"+id, "") }

func (s shop) patch(id, body string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Patch(id, body) })
}

// buy is one wish to order, however often it has to be sent.
func (s shop) buy(voucherID, userID string) rig.Reply {
	return s.buyWithKey(voucherID, userID, rand.Text())
}

func (s shop) buyWithKey(voucherID, userID, key string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Order(voucherID, userID, key) })
}

// win returns the id of an order that has to succeed.
func (s shop) win(t *testing.T, voucherID, userID string) string {
	t.Helper()
	return s.buy(voucherID, userID).Want(t, "201").Get("id")
}

func (s shop) order(voucherID, orderID string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.ReadOrder(voucherID, orderID) })
}

func (s shop) step(voucherID, orderID, step string, reference ...string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Step(voucherID, orderID, step, reference...) })
}

func (s shop) awaitStatus(t *testing.T, voucherID, orderID, status string) {
	t.Helper()
	testkit.Eventually(t, "the order to be "+status, func() bool { return s.order(voucherID, orderID).Get("status") == status })
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func parse[T any](t testing.TB, data []byte) (value T) {
	t.Helper()
	rig.Check(t, json.Unmarshal(data, &value))
	return value
}

func buyer(n int) string { return fmt.Sprint("buyer-", n) }

func wantOutcomes(t *testing.T, replies []rig.Reply, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for _, reply := range replies {
		got[reply.Outcome()]++
	}
	if !maps.Equal(got, want) {
		t.Errorf("outcomes: got %v, want %v", got, want)
	}
}

// winners maps the ids of the orders that were confirmed to their buyers.
func winners(replies []rig.Reply) map[string]string {
	orders := map[string]string{}
	for _, reply := range replies {
		if reply.Status == http.StatusCreated {
			orders[reply.Get("id")] = reply.Get("user_id")
		}
	}
	return orders
}

// wantBooks checks that the log and Postgres have exactly these orders, and that they and the
// instances agree on what is left.
func wantBooks(t *testing.T, d *rig.Deployment, voucherID string, orders map[string]string, remaining int, shops ...shop) {
	t.Helper()
	logged, history := map[string]string{}, domain.History{}
	for _, event := range d.Events(voucherID) {
		if !history.Holds(&event) {
			rig.Check(t, history.Apply(&event))
		}
		if event.Type == domain.VoucherOrdered {
			logged[event.OrderID.String()] = event.UserID
		}
	}
	rig.Equal(t, "remaining in the log", int(history.Remaining), remaining)

	d.AwaitProjected(voucherID)
	db := d.DB()
	defer db.Close()
	var rows []struct{ ID, Buyer string }
	rig.Check(t, db.Select(&rows, `SELECT id, user_id AS buyer FROM voucherd.orders WHERE voucher_id = $1`, voucherID))
	projected := map[string]string{}
	for _, row := range rows {
		projected[row.ID] = row.Buyer
	}
	if !maps.Equal(logged, orders) || !maps.Equal(projected, orders) {
		t.Errorf("buyers were told\n%v\nthe log has\n%v\nand Postgres\n%v", orders, logged, projected)
	}
	var left int
	rig.Check(t, db.Get(&left, `SELECT remaining FROM voucherd.vouchers WHERE id = $1`, voucherID))
	rig.Equal(t, "remaining in Postgres", left, remaining)
	for _, s := range shops {
		// A voucher's reply may lean on a check that is a second old.
		testkit.Eventually(t, fmt.Sprint("remaining to be ", remaining), func() bool { return s.voucher(voucherID).Get("remaining") == fmt.Sprint(remaining) })
	}
}
