package console_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

// cafe is a deployment in which the staff of one shop work.
type cafe struct {
	shop
	hooks *receiver.Receiver
}

func TestRoles(t *testing.T) {
	t.Parallel()
	s := &cafe{shop: shop{Deployment: rig.New(t, rig.RedisStreams)}, hooks: receiver.New(t)}
	s.api = s.Serve(s.hooks.Flags()...)
	s.api.Create(`{"id":"theirs","shop_id":"bakery","title":"A loaf","stock":5,"payment":"none","codes":"generated"}`)

	b := browser.Start(t, s.api.URL)
	b.Step("each role is offered its own sections", s.offersSections)
	b.Step("a merchant drafts a voucher and publishes it", s.draftsAndPublishes)
	b.Step("a cashier redeems a code and undoes that", s.redeems)
	b.Step("a cashier is told why a code is refused", s.refusesCodes)
	b.Step("a redemption that is not confirmed counts once", s.retriesARedemption)
	b.Step("a redemption outlives the page that sent it", s.leavesMidway)
	b.Step("support cancels, refunds and undoes", s.supports)
	b.Step("a merchant settles", s.settles)
	b.Step("a merchant sees a waiting list and a draw", s.showsLists)
	b.Step("a merchant finds, voids and archives vouchers", s.findsVouchers)
	b.Step("an operator sees a webhook fail", s.showsWebhooks)
}

func (s *cafe) signIn(b *browser.Tab, role, name, shopID string) {
	b.T.Helper()
	b.Open("/console/#key=" + url.QueryEscape(s.StaffToken(role, name, shopID)))
	b.See(".who", fmt.Sprintf("%s (%s)", name, role))
}

// paid returns the order of a buyer, with its code.
func (s *cafe) paid(t *testing.T, voucherID, userID string) rig.Reply {
	t.Helper()
	id := s.order(t, voucherID, userID, "201").Get("id")
	return rig.Retry(func() rig.Reply { return s.api.Step(voucherID, id, "pay", "payment of "+userID) }).Want(t, "200")
}

func (s *cafe) statusOf(order rig.Reply) string {
	return rig.Retry(func() rig.Reply { return s.api.ReadOrder(order.Get("voucher_id"), order.Get("id")) }).Get("status")
}

func (s *cafe) offersSections(t *testing.T, b *browser.Tab) {
	for _, c := range []struct{ role, shopID, sections string }{
		{"merchant", "cafe", "Vouchers Orders Till Settlement"},
		{"support", "cafe", "Vouchers Orders Settlement"},
		{"viewer", "", "Vouchers Orders Settlement Health"},
		{"till", "cafe", "Till"},
	} {
		s.signIn(b, c.role, "sam", c.shopID)
		rig.Equal(t, "the sections of "+c.role, b.Text("nav a"), c.sections)
		rig.Equal(t, c.role+" is offered a new voucher", strings.Contains(b.Text("button"), "New voucher"), c.role == "merchant")
	}
	b.Open("/console/#/orders")
	b.See(".empty", "Your role has no such page")

	for _, c := range []struct{ role, shopID string }{{"viewer", ""}, {"merchant", "cafe"}} {
		s.signIn(b, c.role, "sam", c.shopID)
		b.Open("/console/#/vouchers/theirs")
		b.See("h1", "A loaf")
		rig.Equal(t, "the buttons of "+c.role, b.Text("main button"), "")
	}
}

func (s *cafe) draftsAndPublishes(t *testing.T, b *browser.Tab) {
	s.signIn(b, "merchant", "mei", "cafe")
	b.Click("New voucher")
	for _, section := range []string{"Price and payment", "Using it at a till", "Who may buy: limit, group, waiting list and draw", "Texts and private notes"} {
		b.Click(section)
	}
	b.Click("Add a note")
	b.Fill("title", "A large latte", "id", "latte", "stock", "100", "visibility", "hidden", "currency", "EUR", "pay_value", "3,50", "actual_value", "4.90",
		"pay_within", "15m", "codes", "generated", "use_from", "2020-01-01T08:00", "use_by", "2099-01-01T08:00", "valid_for", "30d", "per_user_limit", "2",
		"group", "gold", "waitlist", "true", "subtitle", "With any milk", "rules", "Not on Sundays.", "metadata", "sku", "metadata_text", "L-16")
	b.Review("merchant-new")
	save(b, "Create voucher")
	b.See(status, "Draft")
	created := s.api.Do(rig.Request{Path: "/v1/vouchers/latte", Key: rig.AdminKey})
	for name, want := range map[string]string{
		"shop_id": "cafe", "pay_value": "350", "actual_value": "490", "codes": "generated", "valid_for": "720h", "per_user_limit": "2", "group": "gold",
		"waitlist": "true", "use_from": "2020-01-01T00:00:00Z", "use_by": "2099-01-01T00:00:00Z", "metadata": `{"sku":"L-16"}`,
	} {
		rig.Equal(t, name, created.Get(name), want)
	}
	s.voucher("latte").Want(t, "voucher_not_found")
	b.See(`[aria-label="Terms"]`, "Valid for 30 days from payment", "Private notes sku: L-16")
	b.Review("merchant-draft")

	b.Click("Edit")
	b.Fill("group", "", "waitlist", "", "reason", "for everybody")
	b.Review("merchant-edit")
	save(b, "Save")
	b.Click("Publish")
	save(b, "Publish")
	b.See(status, "Open")
	b.See(`[aria-label="Changes"]`, "Changed by mei (merchant) Visibility: Hidden → Public", "Group: gold → Everybody Waiting list: Yes → No Reason: for everybody")
}

func (s *cafe) supports(t *testing.T, b *browser.Tab) {
	s.signIn(b, "support", "sue", "cafe")
	take := func(order rig.Reply, step, before, after string) {
		b.Open("/console/#/vouchers/latte/orders/" + order.Get("id"))
		b.Click(step)
		b.Press(kb.Enter)
		b.Review("support-" + after)
		b.Click("Close")
		rig.Equal(t, "the order before "+step+" is confirmed", s.statusOf(order), before)
		b.Click(step)
		save(b, step)
		b.AwaitCount(fmt.Sprintf(".facts [data-status=%s]", after), 1)
		rig.Equal(t, "the order after "+step, s.statusOf(order), after)
	}
	take(s.order(t, "latte", "dan", "201"), "Cancel order", "unpaid", "cancelled")

	order := s.paid(t, "latte", "eve")
	rig.Retry(func() rig.Reply { return s.api.Step("latte", order.Get("id"), "redeem", "receipt-9") }).Want(t, "200")
	take(order, "Undo redemption", "redeemed", "paid")
	take(order, "Refund order", "paid", "refunded")
	b.See(".timeline", "Paid by the shop's backend", "Redemption undone by sue (support)", "Refunded by sue (support)")
	rig.Equal(t, "the steps that are left", b.Text("main button"), "")
	rig.Equal(t, "the page shows the code", strings.Contains(b.Text("body"), order.Get("code")), false)
	b.Review("support-order")
}

func (s *cafe) settles(t *testing.T, b *browser.Tab) {
	s.paid(t, "latte", "gil")
	s.AwaitProjected("latte")
	s.signIn(b, "merchant", "mei", "cafe")
	b.Click("Settlement")
	// From the day before, in case the month has turned meanwhile.
	from := browser.Eval[string](b, `() => new Date(Date.now() - 86_400_000).toISOString().slice(0, 10)`)
	b.Fill("from", from)
	to := browser.Eval[string](b, `() => document.querySelector('[name=to]').value`)
	b.Click("Download CSV")
	rows, err := csv.NewReader(bytes.NewReader(b.Download("settlement-" + from + "-to-" + to + ".csv"))).ReadAll()
	rig.Check(t, err)
	if len(rows) < 2 || slices.ContainsFunc(rows[1:], func(row []string) bool { return row[1] != "cafe" }) {
		t.Errorf("the CSV is %q", rows)
	}
	b.See(`[aria-label="Total in EUR"]`, "Paid €21.00 6 orders", "Refunded €7.00 2 orders", "Paid less refunds €14.00", "Redeemed €10.50 3 orders")
	b.Review("merchant-settlement")
}

func (s *cafe) showsLists(t *testing.T, b *browser.Tab) {
	s.api.Create(`{"id":"table","shop_id":"cafe","title":"A table by the window","stock":1,"pay_within":"1h","waitlist":true}`)
	s.api.Create(`{"id":"tasting","shop_id":"cafe","title":"Coffee tasting","stock":2,"pay_within":"1h","draw_at":"2099-01-01T00:00:00Z"}`)
	s.order(t, "table", "first", "201")
	for i := range 5 {
		for _, id := range []string{"table", "tasting"} {
			rig.Equal(t, "the entry", rig.Retry(func() rig.Reply { return s.api.Enter(id, fmt.Sprint("buyer-", i)) }).Get("status"), "waiting")
		}
	}
	b.Open("/console/#/vouchers/table")
	b.See(`[aria-label="Waiting list"]`, "Buyers waiting 5")
	b.Review("merchant-list")

	b.Open("/console/#/vouchers/tasting")
	b.See(`[aria-label="Draw"]`, "Taking entries", "Tickets in the draw 5")
	s.api.DrawSoon("tasting")
	b.See(`[aria-label="Draw"]`, "Drawn", "Buyers waiting 3", "voucherd draw verify --url "+s.api.URL+" tasting")
	b.AwaitCount(`.chart[aria-label*="2 ordered"]`, 1)
	b.Review("merchant-draw")
}

func (s *cafe) findsVouchers(t *testing.T, b *browser.Tab) {
	b.Open("/console/#/vouchers/table")
	b.Click("Void sale")
	save(b, "Void sale")
	b.See(status, "Voided")
	b.Open("/console/#/vouchers/tasting")
	b.Click("Archive")
	save(b, "Archive")
	b.See(status, "Archived")
	s.api.Create(`{"id":"brunch","shop_id":"cafe","title":"Brunch for two","stock":40,"begins_at":"2099-01-01T00:00:00Z"}`)
	s.AwaitProjected("brunch")

	b.Click("Vouchers")
	const ids = "tbody .id"
	b.See(ids, "table latte brunch tasting early")
	rig.Equal(t, "the list has another shop's voucher", strings.Contains(b.Text(ids), "theirs"), false)
	b.Review("merchant-vouchers")
	for _, c := range []struct{ text, status, want string }{{" WINDOW ", "", "table"}, {"", "hidden", "tasting"}, {"latte", "scheduled", ""}} {
		b.Fill("q", c.text, "status", c.status)
		b.Click("Search")
		testkit.Eventually(t, fmt.Sprintf("the search %+v", c), func() bool { return b.Count(".loading") == 0 && b.Text(ids) == c.want })
	}
}

func (s *cafe) showsWebhooks(t *testing.T, b *browser.Tab) {
	b.Open("/console/#key=" + rig.AdminKey)
	b.Click("Health")
	b.See(`[aria-label="Webhooks"]`, s.hooks.URL, "Delivering")
	s.hooks.Answer(receiver.Always(http.StatusInternalServerError))
	s.order(t, "latte", "unheard", "201")
	b.See(`[aria-label="Webhooks"]`, "Failing", "500")
	b.See(".lights", "Webhooks in trouble")
	b.Review("health")
}
