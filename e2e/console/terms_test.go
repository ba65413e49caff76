package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func (s *shop) createsAVoucher(t *testing.T, b *browser.Tab) {
	b.Click("Vouchers")
	b.Click("New voucher")
	b.Fill("title", "Dinner for two", "id", "dinner", "stock", "40", "begins_at", "2020-12-25T10:00",
		"pay_value", "80", "actual_value", "100.00", "currency", "EUR", "pay_within", "soon")
	b.See("dialog", "Begins ("+browser.Zone+")", "2020-12-25 02:00:00 UTC")
	saveInVain(b, "Create voucher", "“Pay within” must be")
	b.See("dialog", "€80.00") // The refusal has opened the section of its field.
	rig.Equal(t, "the focus", b.Focused(), "pay_within")
	b.Review("create")
	b.Fill("pay_within", "2h")
	save(b, "Create voucher")

	b.See(status, "Open")
	b.See(stockLeft, "40 of 40")
	b.See(`[aria-label="Terms"]`, "25 Dec 2020, 10:00:00", "2020-12-25 02:00:00 UTC", "Price €80.00", "Worth €100.00")
	if v := s.voucher("dinner"); v.Get("pay_value") != "8000" || v.Get("pay_within") != "2h" || !strings.HasPrefix(v.Get("begins_at"), "2020-12-25T02:00:00") {
		t.Fatalf("created %s", v)
	}
}

func (s *shop) readsPrices(t *testing.T, b *browser.Tab) {
	const hint = "[name=pay_value] + small"
	b.Open("/console/")
	b.Click("New voucher")
	b.Click("Price and payment")
	for _, c := range []struct{ currency, typed, shown string }{
		{"EUR", "80", "€80.00"}, {"eur", "80,5", "€80.50"}, {"EUR", " €1.234,50 ", "€1,234.50"}, {"EUR", "1 234.50 eur", "€1,234.50"},
		{"EUR", "1,234", "€1,234.00"}, {"INR", "1,23,456.70", "₹123,456.70"}, {"CNY", "８０．００", "CN¥80.00"}, {"EUR", ".5", "€0.50"},
		{"HUF", "80.00", "HUF 80.00"}, {"COP", "80", "COP 80.00"}, {"JPY", "8000", "JP¥8,000"}, {"KWD", "1.234", "KWD 1.234"},
		{"EUR", "90071992547409.91", "€90,071,992,547,409.91"}, {"EUR", "90071992547409.92", "too large"},
		{"IDR", "80.000", "IDR has 2 decimals"}, {"JPY", "80.5", "JPY has no decimals"}, {"", "80", "Enter the currency"},
		{"EUR", "-1", "Write an amount"}, {"EUR", "1,2,3", "Write an amount"}, {"EUR", "8e3", "Write an amount"},
		{"EUR", "4€90", "Write an amount"}, {"EUR", "4 90", "Write an amount"}, {"USD", "99¢", "Write an amount"}, {"EUR", "$80", "Write an amount"},
	} {
		b.Fill("currency", c.currency, "pay_value", c.typed)
		if shown := b.Text(hint); !strings.Contains(shown, c.shown) {
			t.Errorf("%q in %q is shown as %q, want %q", c.typed, c.currency, shown, c.shown)
		}
	}

	// A bad field is brought out of its closed section.
	b.Fill("title", "Coffee", "id", "coffee", "stock", "3")
	b.Click("Price and payment")
	b.Click("Create voucher")
	b.See(hint, "Write an amount")
	rig.Equal(t, "the focus", b.Focused(), "pay_value")

	b.Fill("currency", "IDR", "pay_value", "80.00")
	save(b, "Create voucher")
	b.See(`[aria-label="Terms"]`, "Price IDR 80.00")
	rig.Equal(t, "pay_value", s.voucher("coffee").Get("pay_value"), "8000")

	// The typed price stays, and so is other minor units in another currency.
	b.Click("Edit")
	b.Fill("currency", "JPY")
	save(b, "Save")
	b.See(`[aria-label="Changes"]`, "Price: IDR 80.00 → JP¥80")
	rig.Equal(t, "pay_value", s.voucher("coffee").Get("pay_value"), "80")
}

func (s *shop) questionsOddInput(t *testing.T, b *browser.Tab) {
	b.Click("Reschedule")
	b.Fill("ends_at", "2021-01-01T00:00")
	saveInVain(b, "Reschedule", "The end is in the past")
	saveInVain(b, "Reschedule", "The end is in the past") // As in a double click.
	rig.Equal(t, "the end before it is confirmed", s.voucher("coffee").Get("ends_at"), "null")
	b.TabTo("meant")
	b.Press(" ")
	save(b, "Reschedule")
	b.See(status, "Ended")

	b.SetZone("Europe/Berlin")
	defer b.SetZone(browser.Zone)
	s.api.Create(`{"id":"twin","title":"Twin","stock":1}`)
	b.Open("/console/")
	b.Click("New voucher")
	b.Fill("title", "Twin", "id", "twin", "stock", "1", "begins_at", "2099-03-29T02:30")
	b.Click("Create voucher")
	b.See("dialog", "That time does not exist in Europe/Berlin")
	rig.Equal(t, "the focus", b.Focused(), "begins_at")

	b.Fill("begins_at", "")
	b.Click("Create voucher")
	b.See("dialog .notice", "exists already, so no new one was made")
	b.Fill("stock", "2")
	saveInVain(b, "Create voucher", "Another voucher has this id")

	b.Fill("id", "unheard")
	loseNextPost(b)
	b.Click("Create voucher")
	b.See("dialog .notice", "Not confirmed")
	testkit.Eventually(t, "the voucher", func() bool { return s.voucher("unheard").Status == 200 })
	b.Fill("stock", "3")
	saveInVain(b, "Create voucher", "your first try seems to have gone through")
	b.Click("Close")
}

func (s *shop) showsASlowSave(t *testing.T, b *browser.Tab) {
	b.Open("/console/#/vouchers/twin")
	b.Click("Restock")
	b.Fill("stock", "7")
	browser.Eval[bool](b, `() => {
		const send = window.fetch;
		window.fetch = (path, call) => {
			if (call.method !== 'PATCH') return send(path, call);
			window.fetch = send;
			return new Promise((_, reject) => (window.failTheSave = reject));
		};
		return true;
	}`)
	b.Click("Restock")
	b.See("dialog", "Saving…")
	b.Press(strings.Repeat(kb.Escape, 3))
	b.AwaitCount("dialog[open]", 1)
	browser.Eval[bool](b, `() => {
		[...document.querySelectorAll('dialog button')].find(e => e.textContent === 'Close').click();
		window.failTheSave(new TypeError('the connection is lost'));
		return true;
	}`)
	b.See("dialog[open] .notice", "Not confirmed", "may still take effect")
	b.Review("not-confirmed")
	save(b, "Restock")
	b.See(".toasts", "The stock has been changed")
	b.See(stockLeft, "7 of 7")
}
