package shop

import (
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

// fromCodeToTill has the cashiers that the demo prints scan the code, while the buyer's tab shows its order.
func fromCodeToTill(d *demo, buyer *browser.Tab, code string) {
	scanned := scanQR(buyer)
	till := browser.Start(buyer.T, d.api.URL)
	scan := func(till *browser.Tab, cashier, text string) {
		till.Open("/console/#key=" + url.QueryEscape(d.staffToken(cashier)))
		till.See("h1", "Till")
		till.Press(text + kb.Enter)
	}
	till.Step("another shop's cashier is refused", func(t *testing.T, till *browser.Tab) {
		for _, text := range []string{code, scanned} {
			scan(till, "Cashier of Starlight Cinema", text)
			till.SeeAtTill("Unknown code")
			rig.Equal(t, "what the till offers", till.Text(".goods, .ticket button"), "")
		}
	})
	till.Step("the café's cashier redeems it", func(t *testing.T, till *browser.Tab) {
		scan(till, "Cashier of Corner Café", scanned)
		till.SeeAtTill("Valid")
		till.See(".goods", "Brunch for two")
		till.Click("Redeem")
		till.SeeAtTill("Redeemed")
	})
	buyer.Step("the buyer sees it used", func(t *testing.T, b *browser.Tab) {
		b.See("#order", "Used")
		b.AwaitCount(".qr, .code", 0)
	})
	till.Step("the cashier undoes that", func(t *testing.T, till *browser.Tab) {
		till.Click("Undo redemption")
		till.AwaitCount("dialog", 1)
		till.Click("Undo redemption")
		till.SeeAtTill("Valid")
	})
	buyer.Step("the buyer has the same code again", func(t *testing.T, b *browser.Tab) {
		b.See("#order", "Ready to use", code)
	})
}
