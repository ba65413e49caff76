// Package lists drives the built voucherd as buyers and shops use waiting lists and groups.
package lists

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/referee"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	documentPath = "../../api/openapi.yaml"

	// Terms, as members of a JSON object.
	withList = `"waitlist":true,"pay_within":"1h"`
	withDraw = `"draw_at":"2120-12-25T02:00:00Z","pay_within":"1h"`
)

// shop is an instance as a careful client uses it: what is undecided is sent again, and every reply
// is checked against openapi.yaml.
type shop struct {
	*rig.Client
	d *rig.Deployment
	t *testing.T
}

func serve(t *testing.T, d *rig.Deployment, flags ...string) shop {
	t.Helper()
	instance := d.Serve(flags...)
	instance.HTTP.Transport = referee.New(t, documentPath, instance.HTTP.Transport)
	return shop{Client: instance.Client, d: d, t: t}
}

// runAll runs subtests at once on one instance. They mostly wait, so they do not count against -parallel.
func (s shop) runAll(tests map[string]func(*testing.T, shop)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() {
			s.t.Run(name, func(t *testing.T) {
				d, client := *s.d, rig.NewClient(t, s.URL)
				d.T, client.HTTP = t, s.HTTP
				test(t, shop{Client: client, d: &d, t: t})
			})
		})
	}
	running.Wait()
}

func (s shop) send(request rig.Request) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Do(request) })
}

// sale is one voucher of a shop.
type sale struct {
	shop
	id string
}

func (s shop) create(stock int, terms ...string) sale {
	s.t.Helper()
	id := "v-" + rand.Text()[:10]
	s.Create(fmt.Sprintf(`{"id":%q,"title":"t","stock":%d,%s}`, id, stock, strings.Join(terms, ",")))
	return sale{s, id}
}

func (s sale) path() string { return "/v1/vouchers/" + s.id }

func (s sale) patch(body string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.Patch(s.id, body) })
}

func (s sale) change(body string) rig.Reply {
	s.t.Helper()
	return s.patch(body).Want(s.t, "200")
}

// buy is one wish to order, however often it has to be sent.
func (s sale) buy(buyer string) rig.Reply {
	key := rand.Text()
	return rig.Retry(func() rig.Reply { return s.Order(s.id, buyer, key) })
}

func (s sale) step(orderID, step string) rig.Reply {
	s.t.Helper()
	return rig.Retry(func() rig.Reply { return s.Step(s.id, orderID, step, step) }).Want(s.t, "200")
}

func (s sale) order(orderID string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.ReadOrder(s.id, orderID) })
}

func (s sale) onEntry(method, buyer string) rig.Request {
	return rig.Request{Method: method, Path: s.path() + "/entry", Key: rig.ServiceKey, Header: map[string]string{"X-User-ID": buyer}}
}

func (s sale) enter(buyer string) rig.Reply { return s.send(s.onEntry(http.MethodPost, buyer)) }
func (s sale) entry(buyer string) rig.Reply { return s.send(s.onEntry(http.MethodGet, buyer)) }
func (s sale) leave(buyer string) rig.Reply { return s.send(s.onEntry(http.MethodDelete, buyer)) }

// wantNewEntry takes a 200 only after an undecided try, which may have made the entry.
func (s sale) wantNewEntry(request rig.Request) rig.Reply {
	s.t.Helper()
	reply := s.Do(request)
	if !reply.Undecided() {
		return reply.Want(s.t, "201")
	}
	if reply = s.send(request); reply.Status == http.StatusOK {
		return reply
	}
	return reply.Want(s.t, "201")
}

// join enters buyers in turn, and returns the last one's entry.
func (s sale) join(buyers ...string) (last rig.Reply) {
	s.t.Helper()
	for _, buyer := range buyers {
		last = s.wantNewEntry(s.onEntry(http.MethodPost, buyer))
	}
	return last
}

// wantQueue checks that these buyers wait, in this order and from the first position on.
func (s sale) wantQueue(buyers ...string) {
	s.t.Helper()
	for ahead, buyer := range buyers {
		rig.WantFields(s.t, s.entry(buyer), "status", "waiting", "position", fmt.Sprint(ahead+1), "order_id", "")
	}
}

// awaitWin returns the id of the order.
func (s sale) awaitWin(buyer string) string {
	s.t.Helper()
	var entry rig.Reply
	testkit.Eventually(s.t, buyer+" to win", func() bool {
		entry = s.entry(buyer)
		return entry.Get("status") == "won"
	})
	rig.WantFields(s.t, entry, "position", "null")
	return entry.Get("order_id")
}

// awaitServing returns once the server has had its chance to serve this list, by seeing it serve a newer one.
func (s sale) awaitServing() {
	s.t.Helper()
	s.d.AwaitProjected(s.id)
	newer := s.create(1, withList)
	newer.join("witness")
	newer.awaitWin("witness")
}

// awaitVoucher waits, since a voucher's reply may lean on a check that is a second old.
func (s sale) awaitVoucher(field, want string) {
	s.t.Helper()
	testkit.Eventually(s.t, field+" to be "+want, func() bool {
		return s.send(rig.Request{Path: s.path(), Key: rig.AdminKey}).Get(field) == want
	})
}

// item is an event or a ticket.
type item struct {
	Type, Ticket, Status, Actor string
	User                        string `json:"user_id"`
}

// list follows a list to its end. The path must have a query.
func (s shop) list(path, key string) (items []item) {
	s.t.Helper()
	for next := path; ; {
		reply := s.send(rig.Request{Path: next, Key: key}).Want(s.t, "200")
		var page []item
		rig.Check(s.t, json.Unmarshal([]byte(reply.Get("items")), &page))
		items = append(items, page...)
		if reply.Get("next") == "null" {
			return items
		}
		next = path + "&cursor=" + reply.Get("next")
	}
}

// winners lists the buyers whom the log has as served, in its order.
func (s sale) winners() string {
	s.t.Helper()
	var buyers []string
	for _, event := range s.list(s.path()+"/events?limit=1000", rig.AdminKey) {
		if event.Type == "VoucherOrdered" && event.Ticket != "" {
			buyers = append(buyers, event.User)
			rig.Equal(s.t, "who has served "+event.User, event.Actor, "system")
		}
	}
	return strings.Join(buyers, " ")
}

// wantInvalid wants a 400 whose detail has every part.
func wantInvalid(t *testing.T, reply rig.Reply, parts ...string) {
	t.Helper()
	isMissing := func(part string) bool { return !strings.Contains(reply.Get("detail"), part) }
	if reply.Outcome() != "invalid_request" || slices.ContainsFunc(parts, isMissing) {
		t.Errorf("got %s, want a 400 with %q", reply, parts)
	}
}
