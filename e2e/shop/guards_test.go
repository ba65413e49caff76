package shop

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestAnOrderIsItsBuyersAlone(t *testing.T) {
	d := startDemo(t)
	d.createCake("cake", time.Hour)
	ann, bob := d.signIn("Ann"), d.signIn("Bob")
	order := ann.buy("cake")

	rig.Equal(t, "Bob cancels Ann's order", bob.press(order+"/cancel").status, http.StatusNotFound)
	rig.Equal(t, "Bob pays Ann's order", bob.press(order+"/pay").status, http.StatusNotFound)
	rig.Equal(t, "the picture of an unpaid order", ann.get(order+"/qr.png").status, http.StatusNotFound)

	fromAnotherSite := rig.NewClient(t, d.shopURL)
	fromAnotherSite.HTTP = ann.http
	cancel := rig.Request{Method: http.MethodPost, Path: order + "/cancel", Header: map[string]string{"Sec-Fetch-Site": "cross-site"}}
	fromAnotherSite.Do(cancel).Want(t, "403")

	ann.pay(ann.startPayment(order), "once")
	ann.await(order, "Ready to use")
	code := d.readOrder(order).Get("code")
	d.signIn(" ANN ").await("/mine", code)
	for _, path := range []string{order, order + "/qr.png"} {
		rig.Equal(t, "Bob reads "+path, bob.get(path).status, http.StatusNotFound)
		rig.Equal(t, "where a stranger is led from "+path, d.visitor().get(path).path, "/login")
	}
	rig.Mentions(t, bob.get("/mine").html, "You have none yet")
	rig.Equal(t, "voucherd knows Ann's name", strings.Contains(d.readOrder(order).Get("user_id"), "ann"), false)

	rig.Mentions(t, bob.post("/login", "name", " ").html, "A name has 1 to 40 characters")
	rig.Mentions(t, bob.post("/vouchers/cake/buy", "idempotency_key", "a\nb").html, "no valid idempotency_key")
	rig.Equal(t, "a voucher whose id cannot be", bob.get("/vouchers/no%20such").status, http.StatusNotFound)
}

func TestASecondStartHasANewCountdown(t *testing.T) {
	d := startDemo(t)
	first := d.voucherID("brunch")
	d.patch(first, `{"begins_at":null}`)
	d.api.Create(`{"id":"own","shop_id":"cafe","title":"A merchant's own","stock":1}`)
	d.visitor().await("/", "/vouchers/own", "/vouchers/sofa", "/vouchers/premiere")

	d.stopShop()
	d.startShop()
	var offers string
	testkit.Eventually(t, "the new vouchers to take the place of the old", func() bool {
		offers = d.visitor().get("/").html
		return !strings.Contains(offers, first) && strings.Count(offers, "<article") == 4
	})
	rig.Mentions(t, offers, "Opens in", "/vouchers/own")
}

func TestTheShopSaysWhichSecretItLacks(t *testing.T) {
	t.Parallel()
	shop := shopCommand(t)
	shop.Env = append(shop.Env, "VOUCHERD_JWT_SECRET=")
	output, _ := shop.CombinedOutput() // The status is checked below.
	rig.Equal(t, "the exit status", shop.ProcessState.ExitCode(), 1)
	rig.Mentions(t, string(output), "set VOUCHERD_JWT_SECRET")
}
