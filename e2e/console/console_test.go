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

	b := newBrowser(t, s.api.URL)
	b.step("signs in", s.signsIn)
	b.step("creates a voucher", s.createsAVoucher)
	b.step("watches it sell out", s.watchesItSellOut)
	b.step("pauses, restocks and resumes", s.pausesAndRestocks)
	b.step("reschedules, but not over another's change", s.reschedules)
	b.step("finds an order and downloads the CSV", s.findsOrders)
	b.step("works by keyboard and keeps a title as text", s.worksByKeyboard)
	b.step("pauses with Postgres down", s.pausesWithoutPostgres)
	b.step("shows a drift", s.showsADrift)
	b.step("shows a halt", s.showsAHalt)
	b.step("says when the server is gone", s.losesContact)
	b.step("is refused markup and inline styles", isRefusedInjection)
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

func pause(b *browser, press func()) {
	b.t.Helper()
	b.insist("the pause", press, func() bool { return b.text(status) == "Paused" && b.count("[aria-busy]") == 0 })
}

func (s *shop) signsIn(t *testing.T, b *browser) {
	b.open("/console/#key=outdated")
	b.see(".notice", "does not accept that key")
	b.press(rig.ServiceKey + kb.Enter)
	b.see(".notice", "That is not the admin key")
	b.review("sign-in")
	b.press(rig.AdminKey + kb.Enter)
	b.see("h1", "Vouchers")
	b.click("Sign out")
	b.see("h1", "Sign in")
	if kept := eval[int](b, `() => sessionStorage.length + localStorage.length`); kept != 0 {
		t.Fatal("the key outlives signing out")
	}

	b.open("/#key=" + strings.ReplaceAll(rig.AdminKey, "-", "%2D"))
	b.see(".empty", "No vouchers yet")
	if address := eval[string](b, `() => location.href`); address != s.api.URL+"/console/#/" {
		t.Fatalf("the address is %s", address)
	}
	b.review("empty")
	b.fill("open", "nothing")
	b.click("Open")
	b.see(".empty", "No such voucher")
}

func (s *shop) createsAVoucher(t *testing.T, b *browser) {
	b.click("Vouchers")
	b.click("New voucher")
	b.click("Price, payment and texts")
	b.fill("title", "Dinner for two", "id", "dinner", "stock", "40", "begins_at", "2020-12-25T10:00",
		"pay_value", "8000", "actual_value", "10000", "currency", "EUR", "pay_within", "soon")
	b.see("dialog", "Begins ("+viewerZone+")", "2020-12-25 02:00:00 UTC", "€80.00")
	b.saveInVain("Create voucher", "pay_within must be")
	b.review("create")
	b.fill("pay_within", "2h")
	b.save("Create voucher")

	b.see(status, "Open")
	b.see(stockLeft, "40 of 40")
	b.see(`[aria-label="Terms"]`, "25 Dec 2020, 10:00:00", "2020-12-25 02:00:00 UTC", "€80.00, worth €100.00")
	if v := s.voucher("dinner"); v.Get("pay_value") != "8000" || v.Get("pay_within") != "2h" || !strings.HasPrefix(v.Get("begins_at"), "2020-12-25T02:00:00") {
		t.Fatalf("created %s", v)
	}
}

func (s *shop) watchesItSellOut(t *testing.T, b *browser) {
	// The rate shows only until the next report, so the page itself keeps watch.
	eval[bool](b, `() => {
		new MutationObserver(() => {
			window.sawRate ||= Number(document.querySelector('[data-figure="Orders a second"] b')?.textContent) > 0;
		}).observe(document.body, {childList: true, subtree: true});
		return true;
	}`)
	b.see(`[data-figure="Orders a second"]`, "second 0 ")
	first := s.order(t, "dinner", formulaUser, "201").Get("id")
	for _, step := range []string{"pay", "redeem"} {
		rig.Retry(func() rig.Reply { return s.api.Step("dinner", first, step, "<b>"+step+"</b>") }).Want(t, "200")
	}
	for i := range 39 {
		if s.order(t, "dinner", fmt.Sprint("buyer-", i), "201"); i == 23 {
			b.see(stockLeft, "15 of 40")
			b.see(stores, "Remaining 15 15 15")
		}
	}
	for i := range 3 {
		s.order(t, "dinner", fmt.Sprint("late-", i), "sold_out")
	}

	b.see(status, "Sold out")
	b.see(stockLeft, "left 0 of 40")
	b.see(stores, "In agreement", "Version 43 43 43", "Remaining 0 0 0", "Orders 40 – 40")
	b.see(`[data-figure="Projector lag"]`, "lag 0 ")
	// A retried order may have been refused twice.
	counted := rig.Retry(func() rig.Reply { return s.api.Do(rig.Request{Path: "/v1/vouchers/dinner/status", Key: rig.AdminKey}) })
	var refusals map[string]int
	if rig.Check(t, json.Unmarshal([]byte(counted.Get("refusals")), &refusals)); refusals["sold_out"] < 3 {
		t.Fatalf("the refusals are %v", refusals)
	}
	b.see(`[aria-label="Refusals"]`, fmt.Sprintf("Sold out 0 %d ", refusals["sold_out"]))
	if !eval[bool](b, `() => window.sawRate`) {
		t.Error("the orders a second never rose above 0")
	}
	if !eval[bool](b, `() => {
		const canvas = document.querySelector('.chart canvas');
		const plot = canvas.getContext('2d').getImageData(50, 0, canvas.width - 100, canvas.height - 40).data;
		return plot.some((blue, i) => i % 4 === 2 && plot[i + 1] > 200 && blue > plot[i - 2] + 100);
	}`) {
		t.Error("the chart has no blue line for the stock")
	}
	b.review("sold-out")
}

func (s *shop) pausesAndRestocks(t *testing.T, b *browser) {
	b.fill("pause_reason", "counting the tables")
	pause(b, func() { b.click("Pause sale") })
	s.order(t, "dinner", "hopeful", "paused")
	s.wantReason(t, "dinner", "counting the tables")

	b.click("Restock")
	b.fill("stock", "39")
	b.saveInVain("Restock", "must not be below the 40 units sold")
	b.fill("stock", "50", "reason", "ten more tables")
	b.see("dialog", "leaves 10 to sell")
	b.review("restock")
	b.save("Restock")
	b.see(stockLeft, "10 of 50")
	s.wantReason(t, "dinner", "ten more tables")

	b.click("Resume sale")
	b.save("Resume sale")
	b.see(status, "Open")
	s.order(t, "dinner", "hopeful", "201")
	b.see(stockLeft, "9 of 50")

	// As when a first attempt took effect and its answer was lost.
	b.click("Restock")
	b.fill("stock", "60")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"stock":60}`) }).Want(t, "200")
	b.save("Restock")
	b.see(stockLeft, "19 of 60")
}

func (s *shop) reschedules(t *testing.T, b *browser) {
	const begins = "2020-12-25T02:00:00.123456Z"
	b.click("Reschedule")
	b.fill("ends_at", "2099-01-01T07:30")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"subtitle":"Any evening","begins_at":"`+begins+`"}`) }).Want(t, "200")
	b.saveInVain("Reschedule", "has changed since you opened")
	if v := s.voucher("dinner"); v.Get("ends_at") != "null" {
		t.Fatalf("a stale form has made it %s", v)
	}

	b.click("Cancel")
	b.see(".heading", "Any evening")
	b.click("Reschedule")
	b.fill("ends_at", "2099-01-01T07:30")
	b.save("Reschedule")
	b.see(`[aria-label="Terms"]`, "1 Jan 2099, 07:30:00", "2098-12-31 23:30:00 UTC")
	if v := s.voucher("dinner"); v.Get("begins_at") != begins {
		t.Fatalf("the untouched begins_at has changed: %s", v)
	}
}

func (s *shop) findsOrders(t *testing.T, b *browser) {
	s.AwaitProjected("dinner")
	b.click("Orders")
	b.awaitCount("tbody tr", 41)
	b.fill("voucher_id", "dinner", "status", "refunded")
	b.click("Search")
	b.see(".empty", "No orders match")
	b.fill("status", "", "user_id", formulaUser)
	b.click("Search")
	b.awaitCount("tbody tr", 1)
	b.see(`[data-column="Buyer"]`, formulaUser)
	b.review("orders")

	id := s.order(t, "dinner", formulaUser, "201").Get("id")
	b.click("Download CSV")
	rows, err := csv.NewReader(bytes.NewReader(b.download("orders-dinner.csv"))).ReadAll()
	rig.Check(t, err)
	if want := []string{`="` + id + `"`, "dinner", "'" + formulaUser, "redeemed"}; len(rows) != 2 || !slices.Equal(rows[1][:4], want) {
		t.Fatalf("the CSV is %q, want one row that begins %q", rows, want)
	}

	b.fill("voucher_id", "", "order_id", id)
	b.click("Search")
	b.awaitCount(".heading form", 0)
	b.click(id)
	b.see(".timeline strong", "Ordered Paid Redeemed")
	b.see(".timeline", "Reference <b>pay</b>", "UTC")
	b.review("order")
}

func (s *shop) worksByKeyboard(t *testing.T, b *browser) {
	b.open("/console/")
	b.see("table", "Dinner for two", "19 of 60 left")
	b.tabTo("New voucher")
	b.press(kb.Enter)
	b.awaitCount("dialog", 1)
	b.press(kb.Escape)
	b.awaitCount("dialog", 0)
	b.press(kb.Enter)
	b.awaitCount("dialog", 1)
	b.press(markupTitle)
	b.tabTo("stock")
	b.press("5" + kb.Tab + "markup")
	b.insist("the dialog to close", func() { b.press(kb.Enter) }, b.dialogIsClosed)
	b.see("h1", markupTitle)
	b.tabTo("Pause sale")
	pause(b, func() { b.press(kb.Enter) })
	s.order(t, "markup", "alice", "paused")

	b.tabTo("Vouchers")
	b.press(kb.Enter)
	b.see("table", markupTitle, "Paused")
	b.tabTo(markupTitle)
	rig.Retry(func() rig.Reply { return s.api.Patch("markup", `{"stock":6}`) }).Want(t, "200")
	b.see("table", "6 of 6 left")
	if focused := b.focused(); focused != markupTitle {
		t.Errorf("a refresh has moved the focus to %.40q", focused)
	}
	if b.count("main img") != 0 {
		t.Error("the title has become an image")
	}
	b.review("list")
}

func (s *shop) pausesWithoutPostgres(t *testing.T, b *browser) {
	s.postgres.Refuse(true)
	s.postgres.Cut()
	b.see(".notice", "Postgres is down", "The list cannot be read")
	b.review("postgres-down")
	b.fill("open", "dinner")
	b.click("Open")
	b.see(stores, "Not checked", "Unreachable")
	pause(b, func() { b.click("Pause sale") })
	s.order(t, "dinner", "too-late", "paused")

	s.postgres.Refuse(false)
	b.see(stores, "In agreement")
	b.awaitCount(".notice", 0)
}

func (s *shop) showsADrift(t *testing.T, b *browser) {
	_, err := s.DB().Exec(`DELETE FROM voucherd.orders WHERE user_id = 'buyer-0'`)
	rig.Check(t, err)
	b.see(".alarm", "Drift", "40 order rows", "voucherd reconcile --voucher dinner --repair")
	b.review("drift")
	s.MustRun(0, "reconcile", "--voucher", "dinner", "--repair")
	b.awaitCount(".alarm", 0)
}

func (s *shop) showsAHalt(t *testing.T, b *browser) {
	events := s.Events("dinner")
	forged := events[1]
	forged.Version, forged.At = int64(len(events))+1, events[len(events)-1].At
	s.Publish("dinner", eventstore.Encode(&forged)) // Its remaining does not follow.
	b.see(".alarm", "Halted: dinner", "voucherd reconcile --voucher dinner")
	b.see(status, "Halted")
	b.see(stores, "State Halted")
	b.review("halted")

	b.click("Vouchers")
	b.see("body > div > .alarm", "Halted: dinner", "What to do")
	b.see("table", "Halted")
	if title := eval[string](b, `() => document.title`); !strings.Contains(title, "Alarm") {
		t.Errorf("the tab's title is %q", title)
	}
	b.review("halted-list")
}

func (s *shop) losesContact(t *testing.T, b *browser) {
	s.api.Kill()
	b.see(".alarm", "lost contact")
	b.review("no-contact")
	s.api.Start()
	b.see("table", "Dinner for two")
}

// isRefusedInjection also shows that the other steps would have noticed a breach of the policy.
func isRefusedInjection(t *testing.T, b *browser) {
	eval[bool](b, `() => {
		try { document.createElement('p').innerHTML = '<i>x</i>'; } catch { window.refusedMarkup = true; }
		document.body.setAttribute('style', 'display: none');
		return true;
	}`)
	if !eval[bool](b, `() => window.refusedMarkup === true && document.body.checkVisibility()`) {
		t.Error("the page has taken markup or an inline style")
	}
	var seen string
	testkit.Eventually(t, "both breaches to be noticed", func() bool {
		seen += strings.Join(b.faults.take(), "\n")
		return strings.Contains(seen, "TrustedHTML") && strings.Contains(seen, "style-src")
	})
}
