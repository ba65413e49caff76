package shop

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func TestThePagesCopeWithAFailingProxy(t *testing.T) {
	d := startDemo(t)
	b := browser.Start(t, d.shopURL)
	// With a limit of one, voucherd would refuse a second order even without the key.
	d.api.Create(`{"id":"coffee","shop_id":"cafe","title":"A coffee","stock":10,"per_user_limit":5}`)
	wantOnePress := func(t *testing.T, attempts int, remaining string) []attempt {
		t.Helper()
		watched := d.proxy.watched()
		if len(watched) < attempts || watched[0].idempotencyKey == "" {
			t.Fatalf("the shop has sent %v, want at least %d attempts with a key", watched, attempts)
		}
		for _, repeat := range watched[1:] {
			rig.Equal(t, "the key of a retry", repeat.idempotencyKey, watched[0].idempotencyKey)
		}
		rig.WantFields(t, d.api.Voucher("coffee"), "remaining", remaining)
		return watched
	}

	b.Step("the shop retries with one key, and waits as it is told", func(t *testing.T, b *browser.Tab) {
		signIn(b, "Ann")
		d.proxy.disturb("/coffee/orders",
			turnAway(http.StatusTooManyRequests, "2"), afterEffect(breakOff), turnAway(http.StatusServiceUnavailable, "0"))
		b.Open("/vouchers/coffee")
		b.Click("Buy now")
		b.See("#order", "Waiting for payment")
		attempts := wantOnePress(t, 4, "9")
		if waited := attempts[1].at.Sub(attempts[0].at); waited < 2*time.Second {
			t.Errorf("the shop came back after %s, and Retry-After said 2s", waited)
		}
	})
	b.Step("an outage that lasts leaves the retry to the buyer", func(t *testing.T, b *browser.Tab) {
		d.proxy.disturb("/coffee/orders", afterEffect(turnAway(http.StatusServiceUnavailable, "3600")))
		b.Open("/vouchers/coffee")
		b.Click("Buy now")
		b.See("main", "One moment", "Your order may have gone through")
		b.Review("undecided")
		wantOnlyFault(b, "status of 503")
		b.Click("Try again")
		b.See("#order", "Waiting for payment")
		wantOnePress(t, 2, "8")
	})
	b.Step("a double click is one order", func(t *testing.T, b *browser.Tab) {
		d.proxy.disturb("/coffee/orders")
		press := d.signIn("Bob").buyButton("coffee")
		first := press()
		rig.Equal(t, "the second click's order", press().path, first.path)
		wantOnePress(t, 2, "7")
	})
	b.Step("the countdown goes by voucherd's clock", func(t *testing.T, b *browser.Tab) {
		d.proxy.disturb("/v1/time", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			fmt.Fprintf(w, `{"server_time":%q}`, time.Now().Add(-5*time.Hour).Format(time.RFC3339))
		})
		b.Open("/vouchers/" + d.voucherID("brunch"))
		b.See(".clock", "Opens in 6:")
	})
}
