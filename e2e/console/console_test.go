// Package console_test drives the console in headless Chromium, against a real deployment.
package console_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/domain"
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
	api, reconciler *rig.Instance
	postgres        *testkit.Proxy
	// forgedAt is the log position of the event that halts the sale.
	forgedAt string
}

func TestConsole(t *testing.T) {
	t.Parallel()
	s := &shop{Deployment: rig.New(t, rig.JetStream)}
	database, err := url.Parse(s.PostgresURL)
	rig.Check(t, err)
	s.postgres = testkit.NewProxy(t, database.Host)
	database.Host = s.postgres.Addr()
	s.api = s.Serve("--postgres", database.String(), "--reconcile-every", "off")
	s.reconciler = s.Serve("--roles", "reconciler", "--reconcile-every", "1s")

	b := browser.Start(t, s.api.URL)
	b.Step("signs in", s.signsIn)
	b.Step("creates a voucher", s.createsAVoucher)
	b.Step("watches it sell out", s.watchesItSellOut)
	b.Step("pauses, restocks and resumes", s.pausesAndRestocks)
	b.Step("reschedules, but not over another's change", s.reschedules)
	b.Step("finds an order and downloads the CSV", s.findsOrders)
	b.Step("works by keyboard and keeps a title as text", s.worksByKeyboard)
	b.Step("stays paused while Enter is held", s.staysPaused)
	b.Step("reads prices as people write them", s.readsPrices)
	b.Step("questions odd times and a taken id", s.questionsOddInput)
	b.Step("shows the result of a slow save", s.showsASlowSave)
	b.Step("says what works while Redis is down", s.ridesOutRedis)
	b.Step("pauses with Postgres down", s.pausesWithoutPostgres)
	b.Step("shows a drift", s.showsADrift)
	b.Step("shows a halt", s.showsAHalt)
	b.Step("clears a repaired halt without a new pass", s.clearsARepairedHalt)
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

func (s *shop) signsIn(t *testing.T, b *browser.Tab) {
	b.Open("/console/#key=outdated")
	b.See(".notice", "does not accept that key")
	b.Press(rig.Token(t, "a buyer") + kb.Enter)
	testkit.Eventually(t, "the refused token to be selected", func() bool {
		return browser.Eval[bool](b, `() => document.activeElement.value !== '' && document.activeElement.selectionStart === 0`)
	})
	b.See(".notice", "does not accept that key")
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
