// Package till drives the built voucherd as a shop's staff do: with their tokens, from a draft to the
// redemption of a code.
package till

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/referee"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	documentPath = "../../api/openapi.yaml"
	private      = "private, no-store"

	// Terms, as members of a JSON object.
	withCodes = `"codes":"generated"`
	free      = `"payment":"none"`
	ofShopA   = `"shop_id":"A"`
)

// shop is an instance as a careful client uses it: what is undecided is sent again, and every reply
// is checked against openapi.yaml.
type shop struct {
	*rig.Instance
	d *rig.Deployment
	t *testing.T
}

func serve(t *testing.T, d *rig.Deployment, flags ...string) shop {
	t.Helper()
	instance := d.Prepare(flags...)
	instance.HTTP.Transport = referee.New(t, documentPath, instance.HTTP.Transport)
	instance.Start()
	instance.AwaitReady()
	return shop{Instance: instance, d: d, t: t}
}

// serveBehindProxy returns the instance's way to Postgres too.
func serveBehindProxy(t *testing.T, d *rig.Deployment) (shop, *testkit.Proxy) {
	t.Helper()
	database, err := url.Parse(d.PostgresURL)
	rig.Check(t, err)
	proxy := testkit.NewProxy(t, database.Host)
	database.Host = proxy.Addr()
	return serve(t, d, "--postgres", database.String()), proxy
}

func takeDown(proxy *testkit.Proxy) {
	proxy.Refuse(true)
	proxy.Cut()
}

// run runs a subtest on the same instance.
func (s shop) run(name string, test func(*testing.T, shop)) {
	s.t.Run(name, func(t *testing.T) {
		d := *s.d
		d.T = t
		test(t, shop{Instance: s.Instance, d: &d, t: t})
	})
}

func (s shop) send(request rig.Request) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Do(request) })
}

func (s shop) get(path, key string) rig.Reply { return s.send(rig.Request{Path: path, Key: key}) }

func posting(path, key, body string) rig.Request {
	return rig.Request{Method: http.MethodPost, Path: path, Key: key, Body: body}
}

func (s shop) post(path, key, body string) rig.Reply { return s.send(posting(path, key, body)) }

func (s shop) patch(voucherID, body string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Patch(voucherID, body) })
}

func voucherPath(id string) string { return "/v1/vouchers/" + id }

// voucherBody has a title and a stock of 100, unless the terms give others.
func voucherBody(terms ...string) string {
	for _, usual := range []string{`"title":"100 for 80"`, `"stock":100`} {
		name, _, _ := strings.Cut(usual, ":")
		if !strings.Contains(strings.Join(terms, ","), name) {
			terms = append(slices.Clip(terms), usual)
		}
	}
	return "{" + strings.Join(terms, ",") + "}"
}

// create returns the id of a new voucher.
func (s shop) create(terms ...string) string {
	s.t.Helper()
	return s.createAs("v-"+rand.Text()[:10], terms...)
}

func (s shop) createAs(id string, terms ...string) string {
	s.t.Helper()
	reply := s.post("/v1/vouchers", rig.AdminKey, voucherBody(slices.Concat(terms, []string{term("id", id)})...))
	if reply.Status != http.StatusOK { // That answers a retry.
		reply.Want(s.t, "201")
	}
	return id
}

func term(name, value string) string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	return `"` + name + `":` + string(quoted)
}

// object takes names and values in turn.
func object(pairs ...string) string {
	var members []string
	for pair := range slices.Chunk(pairs, 2) {
		members = append(members, term(pair[0], pair[1]))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// fromNow is in whole seconds, in the API's form.
func fromNow(span time.Duration) string { return stamp(time.Now().Add(span).Truncate(time.Second)) }

func stamp(moment time.Time) string { return moment.UTC().Format(time.RFC3339Nano) }

func timeOf(t *testing.T, text string) time.Time {
	t.Helper()
	moment, err := time.Parse(time.RFC3339, text)
	rig.Check(t, err)
	return moment
}

type order struct{ voucherID, id, userID, code string }

func orderOf(reply rig.Reply) order {
	return order{voucherID: reply.Get("voucher_id"), id: reply.Get("id"), userID: reply.Get("user_id"), code: reply.Get("code")}
}

func (o order) path() string { return voucherPath(o.voucherID) + "/orders/" + o.id }

// buy is one wish to order, however often it has to be sent.
func (s shop) buy(voucherID, userID string) rig.Reply {
	key := rand.Text()
	return rig.Retry(func() rig.Reply { return s.Order(voucherID, userID, key) })
}

func (s shop) place(voucherID, userID string) order {
	s.t.Helper()
	return orderOf(s.buy(voucherID, userID).Want(s.t, "201"))
}

func (s shop) step(o order, step, reference string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Step(o.voucherID, o.id, step, reference) })
}

// paid returns an order whose payment has the reference pay-USER.
func (s shop) paid(voucherID, userID string) order {
	s.t.Helper()
	return orderOf(s.step(s.place(voucherID, userID), "pay", "pay-"+userID).Want(s.t, "200"))
}

func (s shop) read(o order) rig.Reply {
	s.t.Helper()
	return s.get(o.path(), rig.ServiceKey).Want(s.t, "200")
}

func (s shop) awaitStatus(o order, status string) {
	s.t.Helper()
	testkit.Eventually(s.t, "the order to be "+status, func() bool { return s.read(o).Get("status") == status })
}

// awaitVoucher waits, since a voucher's reply may lean on a check that is a second old.
func (s shop) awaitVoucher(id, field, want string) {
	s.t.Helper()
	testkit.Eventually(s.t, field+" to be "+want, func() bool { return s.get(voucherPath(id), rig.AdminKey).Get(field) == want })
}

func (s shop) check(key, code string) rig.Reply {
	return s.post("/v1/redemptions/check", key, object("code", code))
}

func (s shop) redeem(key, code, reference string) rig.Reply {
	return s.post("/v1/redemptions", key, object("code", code, "reference", reference))
}

func (s shop) undo(key string, o order, reference string) rig.Reply {
	return s.post(o.path()+"/unredeem", key, object("reference", reference, "reason", "wrong table"))
}

// item is an element of any list.
type item map[string]json.RawMessage

// get is like [rig.Reply.Get].
func (i item) get(field string) string {
	var text string
	if raw := i[field]; len(raw) == 0 || raw[0] != '"' || json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// list follows a list to its end.
func (s shop) list(path, key string) (items []item) {
	s.t.Helper()
	for next := path; ; {
		page := s.get(next, key).Want(s.t, "200")
		items = append(items, parse[[]item](s.t, page.Get("items"))...)
		if page.Get("next") == "null" {
			return items
		}
		next = path + "&cursor=" + page.Get("next")
	}
}

func (s shop) events(voucherID string) []item {
	s.t.Helper()
	return s.list(voucherPath(voucherID)+"/events?limit=1000", rig.AdminKey)
}

// column joins one field of all items with spaces.
func column(items []item, field string) string {
	values := make([]string, len(items))
	for n := range items {
		values[n] = items[n].get(field)
	}
	return strings.Join(values, " ")
}

func (s shop) history(o order) string {
	s.t.Helper()
	return column(s.list(o.path()+"/events", rig.ServiceKey), "type")
}

// wantStoresToAgree has the product's own audit compare the gate, the log and Postgres.
func (s shop) wantStoresToAgree() {
	s.t.Helper()
	s.d.MustRun(0, "reconcile")
}

// wantRefusal checks the code, and that the detail has every part.
func wantRefusal(t *testing.T, reply rig.Reply, code string, parts ...string) {
	t.Helper()
	isMissing := func(part string) bool { return !strings.Contains(reply.Get("detail"), part) }
	if reply.Outcome() != code || slices.ContainsFunc(parts, isMissing) {
		t.Errorf("got %s, want %s with %q", reply, code, parts)
	}
}

func buyer(n int) string { return fmt.Sprint("buyer-", n) }

// outcomes counts replies, as in "map[200:1 wrong_status:7]".
func outcomes(replies []rig.Reply) string {
	counts := map[string]int{}
	for _, reply := range replies {
		counts[reply.Outcome()]++
	}
	return fmt.Sprint(counts)
}
