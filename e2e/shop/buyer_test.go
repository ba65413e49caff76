package shop

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image/png"
	"path"
	"strings"
	"testing"
	"time"

	qr "github.com/piglig/go-qr"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

// signIn leaves the tab on the first page, as a new buyer.
func signIn(b *browser.Tab, name string) {
	b.T.Helper()
	b.Open("/login")
	b.Fill("name", name)
	b.Click("Continue")
	b.See("h1", "Good things")
	b.See(".account", name)
}

func pathOf(b *browser.Tab) string { return browser.Eval[string](b, `() => location.pathname`) }

// scanQR decodes the picture that the page shows.
func scanQR(b *browser.Tab) string {
	b.T.Helper()
	encoded := browser.Eval[string](b, `async () => {
		const picture = document.querySelector('.qr');
		await picture.decode();
		const canvas = Object.assign(document.createElement('canvas'), {width: picture.width, height: picture.height});
		canvas.getContext('2d').drawImage(picture, 0, 0, picture.width, picture.height);
		return canvas.toDataURL().split(',')[1];
	}`)
	file, err := base64.StdEncoding.DecodeString(encoded)
	rig.Check(b.T, err)
	picture, err := png.Decode(bytes.NewReader(file))
	rig.Check(b.T, err)
	text, err := qr.Decode(picture)
	rig.Check(b.T, err)
	return text
}

// readCode returns the code on an order's page, which has to be voucherd's and to be in the picture too.
func readCode(d *demo, b *browser.Tab, voucherID string) string {
	b.T.Helper()
	code := b.Text(".code")
	rig.WantFields(b.T, d.readOrder(pathOf(b)), "status", "paid", "voucher_id", voucherID, "code", code)
	rig.Equal(b.T, "the QR picture", scanQR(b), voucherID+":"+code)
	return code
}

// fromCountdownToCode has Ann wait for the café's flash sale, buy and pay. It leaves the tab on her
// order's page, and returns the code.
func fromCountdownToCode(d *demo, b *browser.Tab) (code string) {
	brunch := d.voucherID("brunch")
	b.Step("the countdown runs", func(t *testing.T, b *browser.Tab) {
		b.Open("/")
		b.See("#offers", "Opens in 1:", "Draw in 2:", "1 left")
		b.Review("offers")
		b.Click("Brunch for two")
		b.See(".clock", "Opens in 1:")
		before := b.Text(".clock")
		testkit.Eventually(t, "the countdown to move", func() bool { return b.Text(".clock") < before })
	})
	b.Step("signing in leads back to the sale", func(t *testing.T, b *browser.Tab) {
		b.Click("Sign in to take part")
		b.Fill("name", "Ann")
		b.Review("login")
		b.Click("Continue")
		b.See("#offer button:disabled", "Not open yet")
		b.See(".clock", "Opens in 1:")
		b.Review("countdown")
	})
	b.Step("the sale opens without a reload", func(t *testing.T, b *browser.Tab) {
		d.patch(brunch, fmt.Sprintf(`{"begins_at":%q}`, time.Now().Add(time.Second).Format(time.RFC3339Nano)))
		b.See("main", "Buy now", "50 of 50 left")
		b.Review("open")
		b.Click("Buy now")
		b.See("#order", "Waiting for payment", "Time left to pay 3:")
		b.Review("unpaid")
	})
	b.Step("paying gives the code", func(t *testing.T, b *browser.Tab) {
		b.Click("Pay €19.00")
		b.See("main", "€19.00 for Brunch for two", "This session ends in 3:")
		b.Review("provider")
		b.Click("Pay")
		b.See("#order", "Ready to use", "You have paid €19.00")
		code = readCode(d, b, brunch)
		b.Review("paid")
	})
	return code
}

func TestAVoucherGetsFromCountdownToTill(t *testing.T) {
	d := startDemo(t)
	b := browser.Start(t, d.shopURL)
	code := fromCountdownToCode(d, b)
	brunch, orderPath := d.voucherID("brunch"), pathOf(b)

	b.Step("the code is under My vouchers", func(t *testing.T, b *browser.Tab) {
		b.Click("My vouchers")
		b.See("#orders", "Brunch for two", code)
		rig.Equal(t, "the QR picture", scanQR(b), brunch+":"+code)
		b.Review("mine")
	})
	b.Step("the webhooks are shown without the code", func(t *testing.T, b *browser.Tab) {
		b.Click("Backstage")
		b.See("#webhooks", "VoucherCreated", "VoucherOrdered", "OrderPaid")
		b.See("#payments", "€19.00 for Brunch for two Kept")
		rig.Equal(t, "the code is backstage", strings.Contains(b.Text("body"), code), false)
		b.Review("backstage")
	})
	b.Step("a second press leads to the same order", func(t *testing.T, b *browser.Tab) {
		b.Open("/vouchers/" + brunch)
		b.Click("Buy now")
		b.See(".code", code)
	})
	fromCodeToTill(d, b, code)
	b.Step("a name stays text", func(t *testing.T, b *browser.Tab) {
		b.Click("Sign out")
		b.See(".account", "Sign in")
		signIn(b, `<img src=x onerror=alert(1)> & "Bob"`)
		rig.Equal(t, "pictures in the name", b.Count(".account img"), 0)
		b.Click("My vouchers")
		b.See("#orders", "You have none yet")
		b.Review("mine-empty")
	})
	b.Step("a refund shows on the order's page", func(t *testing.T, b *browser.Tab) {
		b.Open("/vouchers/" + brunch)
		b.Click("Buy now")
		b.Click("Pay €19.00")
		b.Click("Pay, confirm twice")
		b.See("#order", "Ready to use")
		orderID := path.Base(pathOf(b))
		rig.Retry(func() rig.Reply { return d.api.Step(brunch, orderID, "refund") }).Want(t, "200")
		b.See("#order", "Refunded", "Your payment of €19.00 has been given back")
		b.Review("refunded")
	})
	b.Step("another buyer's order is not found", func(t *testing.T, b *browser.Tab) {
		b.Open(orderPath)
		b.See("h1", "Not found")
		b.Review("not-found")
		wantOnlyFault(b, "status of 404")
	})
}

// wantOnlyFault expects the one error status that Chromium logs for a page.
func wantOnlyFault(b *browser.Tab, text string) {
	b.T.Helper()
	var faults []string
	testkit.Eventually(b.T, "the browser to log a "+text, func() bool {
		faults = append(faults, b.TakeFaults()...)
		return len(faults) > 0
	})
	if len(faults) != 1 || !strings.Contains(faults[0], text) {
		b.T.Errorf("the browser has logged %q, want only a %s", faults, text)
	}
}
