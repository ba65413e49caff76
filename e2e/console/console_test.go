// Package console_test drives the console in headless Chromium, against a real deployment.
package console_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	markupTitle = `<img src=x onerror=alert(1)>`
	formulaUser = "=1+1"

	status    = ".title .badge"
	stockLeft = `[data-figure="Stock left"]`
	stores    = `[aria-label="Stores"]`
)

// shop is the deployment behind the browser.
type shop struct {
	*rig.Deployment
	api      *rig.Instance
	postgres *testkit.Proxy
}

func TestConsole(t *testing.T) {
	s := &shop{Deployment: rig.New(t, rig.JetStream)}
	database, err := url.Parse(s.PostgresURL)
	rig.Check(t, err)
	s.postgres = testkit.NewProxy(t, database.Host)
	database.Host = s.postgres.Addr()
	s.api = s.Serve("--postgres", database.String(), "--reconcile-every", "1s")

	b := browser.Start(t, s.api.URL)
	b.Step("signs in", s.signsIn)
	b.Step("creates a voucher", s.createsAVoucher)
	b.Step("watches it sell out", s.watchesItSellOut)
	b.Step("pauses, restocks and resumes", s.pausesAndRestocks)
	b.Step("reschedules, but not over another's change", s.reschedules)
	b.Step("finds an order and downloads the CSV", s.findsOrders)
	b.Step("works by keyboard and keeps a title as text", s.worksByKeyboard)
	b.Step("pauses with Postgres down", s.pausesWithoutPostgres)
	b.Step("shows a drift", s.showsADrift)
	b.Step("shows a halt", s.showsAHalt)
	b.Step("says when the server is gone", s.losesContact)
	b.Step("is refused markup and inline styles", isRefusedInjection)
}

func (s *shop) order(t *testing.T, voucherID, userID, outcome string) rig.Reply {
	t.Helper()
	return rig.Retry(func() rig.Reply { return s.api.Order(voucherID, userID, "key-of-"+userID) }).Want(t, outcome)
}

func (s *shop) voucher(id string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.api.Voucher(id) })
}

func (s *shop) wantReason(t *testing.T, voucherID, reason string) {
	t.Helper()
	if !slices.ContainsFunc(s.Events(voucherID), func(e domain.Event) bool { return e.Reason == reason }) {
		t.Fatalf("no event of %s has the reason %q", voucherID, reason)
	}
}

func pause(b *browser.Tab, press func()) {
	b.T.Helper()
	insist(b, "the pause", press, func() bool { return b.Text(status) == "Paused" && b.Count("[aria-busy]") == 0 })
}

func (s *shop) signsIn(t *testing.T, b *browser.Tab) {
	b.Open("/console/#key=outdated")
	b.See(".notice", "does not accept that key")
	b.Press(rig.ServiceKey + kb.Enter)
	b.See(".notice", "That is not the admin key")
	b.Review("sign-in")
	b.Press(rig.AdminKey + kb.Enter)
	b.See("h1", "Vouchers")
	b.Click("Sign out")
	b.See("h1", "Sign in")
	if kept := browser.Eval[int](b, `() => sessionStorage.length + localStorage.length`); kept != 0 {
		t.Fatal("the key outlives signing out")
	}

	b.Open("/#key=" + strings.ReplaceAll(rig.AdminKey, "-", "%2D"))
	b.See(".empty", "No vouchers yet")
	if address := browser.Eval[string](b, `() => location.href`); address != s.api.URL+"/console/#/" {
		t.Fatalf("the address is %s", address)
	}
	b.Review("empty")
	b.Fill("open", "nothing")
	b.Click("Open")
	b.See(".empty", "No such voucher")
}

func (s *shop) createsAVoucher(t *testing.T, b *browser.Tab) {
	b.Click("Vouchers")
	b.Click("New voucher")
	b.Click("Price, payment and texts")
	b.Fill("title", "Dinner for two", "id", "dinner", "stock", "40", "begins_at", "2020-12-25T10:00",
		"pay_value", "8000", "actual_value", "10000", "currency", "EUR", "pay_within", "soon")
	b.See("dialog", "Begins ("+browser.Zone+")", "2020-12-25 02:00:00 UTC", "€80.00")
	saveInVain(b, "Create voucher", "pay_within must be")
	b.Review("create")
	b.Fill("pay_within", "2h")
	save(b, "Create voucher")

	b.See(status, "Open")
	b.See(stockLeft, "40 of 40")
	b.See(`[aria-label="Terms"]`, "25 Dec 2020, 10:00:00", "2020-12-25 02:00:00 UTC", "€80.00, worth €100.00")
	if v := s.voucher("dinner"); v.Get("pay_value") != "8000" || v.Get("pay_within") != "2h" || !strings.HasPrefix(v.Get("begins_at"), "2020-12-25T02:00:00") {
		t.Fatalf("created %s", v)
	}
}

func (s *shop) watchesItSellOut(t *testing.T, b *browser.Tab) {
	// The rate shows only until the next report, so the page itself keeps watch.
	browser.Eval[bool](b, `() => {
		new MutationObserver(() => {
			window.sawRate ||= Number(document.querySelector('[data-figure="Orders a second"] b')?.textContent) > 0;
		}).observe(document.body, {childList: true, subtree: true});
		return true;
	}`)
	b.See(`[data-figure="Orders a second"]`, "second 0 ")
	first := s.order(t, "dinner", formulaUser, "201").Get("id")
	for _, step := range []string{"pay", "redeem"} {
		rig.Retry(func() rig.Reply { return s.api.Step("dinner", first, step, "<b>"+step+"</b>") }).Want(t, "200")
	}
	for i := range 39 {
		if s.order(t, "dinner", fmt.Sprint("buyer-", i), "201"); i == 23 {
			b.See(stockLeft, "15 of 40")
			b.See(stores, "Remaining 15 15 15")
		}
	}
	for i := range 3 {
		s.order(t, "dinner", fmt.Sprint("late-", i), "sold_out")
	}

	b.See(status, "Sold out")
	b.See(stockLeft, "left 0 of 40")
	b.See(stores, "In agreement", "Version 43 43 43", "Remaining 0 0 0", "Orders 40 – 40")
	b.See(`[data-figure="Projector lag"]`, "lag 0 ")
	// A retried order may have been refused twice.
	counted := rig.Retry(func() rig.Reply { return s.api.Do(rig.Request{Path: "/v1/vouchers/dinner/status", Key: rig.AdminKey}) })
	var refusals map[string]int
	if rig.Check(t, json.Unmarshal([]byte(counted.Get("refusals")), &refusals)); refusals["sold_out"] < 3 {
		t.Fatalf("the refusals are %v", refusals)
	}
	b.See(`[aria-label="Refusals"]`, fmt.Sprintf("Sold out 0 %d ", refusals["sold_out"]))
	if !browser.Eval[bool](b, `() => window.sawRate`) {
		t.Error("the orders a second never rose above 0")
	}
	if !browser.Eval[bool](b, `() => {
		const canvas = document.querySelector('.chart canvas');
		const plot = canvas.getContext('2d').getImageData(50, 0, canvas.width - 100, canvas.height - 40).data;
		return plot.some((blue, i) => i % 4 === 2 && plot[i + 1] > 200 && blue > plot[i - 2] + 100);
	}`) {
		t.Error("the chart has no blue line for the stock")
	}
	b.Review("sold-out")
}

func (s *shop) pausesAndRestocks(t *testing.T, b *browser.Tab) {
	b.Fill("pause_reason", "counting the tables")
	pause(b, func() { b.Click("Pause sale") })
	s.order(t, "dinner", "hopeful", "paused")
	s.wantReason(t, "dinner", "counting the tables")

	b.Click("Restock")
	b.Fill("stock", "39")
	saveInVain(b, "Restock", "must not be below the 40 units sold")
	b.Fill("stock", "50", "reason", "ten more tables")
	b.See("dialog", "leaves 10 to sell")
	b.Review("restock")
	save(b, "Restock")
	b.See(stockLeft, "10 of 50")
	s.wantReason(t, "dinner", "ten more tables")

	b.Click("Resume sale")
	save(b, "Resume sale")
	b.See(status, "Open")
	s.order(t, "dinner", "hopeful", "201")
	b.See(stockLeft, "9 of 50")

	// As when a first attempt took effect and its answer was lost.
	b.Click("Restock")
	b.Fill("stock", "60")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"stock":60}`) }).Want(t, "200")
	save(b, "Restock")
	b.See(stockLeft, "19 of 60")
}

func (s *shop) reschedules(t *testing.T, b *browser.Tab) {
	const begins = "2020-12-25T02:00:00.123456Z"
	b.Click("Reschedule")
	b.Fill("ends_at", "2099-01-01T07:30")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"subtitle":"Any evening","begins_at":"`+begins+`"}`) }).Want(t, "200")
	saveInVain(b, "Reschedule", "has changed since you opened")
	if v := s.voucher("dinner"); v.Get("ends_at") != "null" {
		t.Fatalf("a stale form has made it %s", v)
	}

	b.Click("Cancel")
	b.See(".heading", "Any evening")
	b.Click("Reschedule")
	b.Fill("ends_at", "2099-01-01T07:30")
	save(b, "Reschedule")
	b.See(`[aria-label="Terms"]`, "1 Jan 2099, 07:30:00", "2098-12-31 23:30:00 UTC")
	if v := s.voucher("dinner"); v.Get("begins_at") != begins {
		t.Fatalf("the untouched begins_at has changed: %s", v)
	}
}

func (s *shop) findsOrders(t *testing.T, b *browser.Tab) {
	s.AwaitProjected("dinner")
	b.Click("Orders")
	b.AwaitCount("tbody tr", 41)
	b.Fill("voucher_id", "dinner", "status", "refunded")
	b.Click("Search")
	b.See(".empty", "No orders match")
	b.Fill("status", "", "user_id", formulaUser)
	b.Click("Search")
	b.AwaitCount("tbody tr", 1)
	b.See(`[data-column="Buyer"]`, formulaUser)
	b.Review("orders")

	id := s.order(t, "dinner", formulaUser, "201").Get("id")
	b.Click("Download CSV")
	rows, err := csv.NewReader(bytes.NewReader(b.Download("orders-dinner.csv"))).ReadAll()
	rig.Check(t, err)
	if want := []string{`="` + id + `"`, "dinner", "'" + formulaUser, "redeemed"}; len(rows) != 2 || !slices.Equal(rows[1][:4], want) {
		t.Fatalf("the CSV is %q, want one row that begins %q", rows, want)
	}

	b.Fill("voucher_id", "", "order_id", id)
	b.Click("Search")
	b.AwaitCount(".heading form", 0)
	b.Click(id)
	b.See(".timeline strong", "Ordered Paid Redeemed")
	b.See(".timeline", "Reference <b>pay</b>", "UTC")
	b.Review("order")
}

func (s *shop) worksByKeyboard(t *testing.T, b *browser.Tab) {
	b.Open("/console/")
	b.See("table", "Dinner for two", "19 of 60 left")
	b.TabTo("New voucher")
	b.Press(kb.Enter)
	b.AwaitCount("dialog", 1)
	b.Press(kb.Escape)
	b.AwaitCount("dialog", 0)
	b.Press(kb.Enter)
	b.AwaitCount("dialog", 1)
	b.Press(markupTitle)
	b.TabTo("stock")
	b.Press("5" + kb.Tab + "markup")
	insist(b, "the dialog to close", func() { b.Press(kb.Enter) }, dialogIsClosed(b))
	b.See("h1", markupTitle)
	b.TabTo("Pause sale")
	pause(b, func() { b.Press(kb.Enter) })
	s.order(t, "markup", "alice", "paused")

	b.TabTo("Vouchers")
	b.Press(kb.Enter)
	b.See("table", markupTitle, "Paused")
	b.TabTo(markupTitle)
	rig.Retry(func() rig.Reply { return s.api.Patch("markup", `{"stock":6}`) }).Want(t, "200")
	b.See("table", "6 of 6 left")
	if focused := b.Focused(); focused != markupTitle {
		t.Errorf("a refresh has moved the focus to %.40q", focused)
	}
	if b.Count("main img") != 0 {
		t.Error("the title has become an image")
	}
	b.Review("list")
}

func (s *shop) pausesWithoutPostgres(t *testing.T, b *browser.Tab) {
	s.postgres.Refuse(true)
	s.postgres.Cut()
	b.See(".notice", "Postgres is down", "The list cannot be read")
	b.Review("postgres-down")
	b.Fill("open", "dinner")
	b.Click("Open")
	b.See(stores, "Not checked", "Unreachable")
	pause(b, func() { b.Click("Pause sale") })
	s.order(t, "dinner", "too-late", "paused")

	s.postgres.Refuse(false)
	b.See(stores, "In agreement")
	b.AwaitCount(".notice", 0)
}

func (s *shop) showsADrift(t *testing.T, b *browser.Tab) {
	_, err := s.DB().Exec(`DELETE FROM voucherd.orders WHERE user_id = 'buyer-0'`)
	rig.Check(t, err)
	b.See(".alarm", "Drift", "40 order rows", "voucherd reconcile --voucher dinner --repair")
	b.Review("drift")
	s.MustRun(0, "reconcile", "--voucher", "dinner", "--repair")
	b.AwaitCount(".alarm", 0)
}

func (s *shop) showsAHalt(t *testing.T, b *browser.Tab) {
	events := s.Events("dinner")
	forged := events[1]
	forged.Version, forged.At = int64(len(events))+1, events[len(events)-1].At
	s.Publish("dinner", eventstore.Encode(&forged)) // Its remaining does not follow.
	b.See(".alarm", "Halted: dinner", "voucherd reconcile --voucher dinner")
	b.See(status, "Halted")
	b.See(stores, "State Halted")
	b.Review("halted")

	b.Click("Vouchers")
	b.See("body > div > .alarm", "Halted: dinner", "What to do")
	b.See("table", "Halted")
	if title := browser.Eval[string](b, `() => document.title`); !strings.Contains(title, "Alarm") {
		t.Errorf("the tab's title is %q", title)
	}
	b.Review("halted-list")
}

func (s *shop) losesContact(t *testing.T, b *browser.Tab) {
	s.api.Kill()
	b.See(".alarm", "lost contact")
	b.Review("no-contact")
	s.api.Start()
	b.See("table", "Dinner for two")
}

// isRefusedInjection also shows that the other steps would have noticed a breach of the policy.
func isRefusedInjection(t *testing.T, b *browser.Tab) {
	browser.Eval[bool](b, `() => {
		try { document.createElement('p').innerHTML = '<i>x</i>'; } catch { window.refusedMarkup = true; }
		document.body.setAttribute('style', 'display: none');
		return true;
	}`)
	if !browser.Eval[bool](b, `() => window.refusedMarkup === true && document.body.checkVisibility()`) {
		t.Error("the page has taken markup or an inline style")
	}
	var seen string
	testkit.Eventually(t, "both breaches to be noticed", func() bool {
		seen += strings.Join(b.TakeFaults(), "\n")
		return strings.Contains(seen, "TrustedHTML") && strings.Contains(seen, "style-src")
	})
}
