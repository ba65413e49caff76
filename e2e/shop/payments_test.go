package shop

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// createCake makes a voucher of the café that costs five euros.
func (d *demo) createCake(id string, payWithin time.Duration) {
	d.api.Create(fmt.Sprintf(`{"id":%q,"shop_id":"cafe","title":"Cake","stock":10,"pay_value":500,"currency":"EUR","codes":"generated","pay_within":%q}`, id, payWithin))
}

var paymentRow = regexp.MustCompile(`>([^<]+)</span>\s+<span class="hint detail">order (\d+) · callbacks answered: (\d+)`)

// awaitPayments waits until the provider has these payments for an order, newest first, such as "Kept after 2 callbacks".
func (d *demo) awaitPayments(orderPath string, want ...string) {
	d.t.Helper()
	watcher := d.visitor()
	testkit.Eventually(d.t, fmt.Sprintf("the payments %q", want), func() bool {
		var got []string
		for _, row := range paymentRow.FindAllStringSubmatch(watcher.get("/backstage").html, -1) {
			if row[2] == path.Base(orderPath) {
				got = append(got, fmt.Sprintf("%s after %s callbacks", row[1], row[3]))
			}
		}
		return strings.Join(got, ", ") == strings.Join(want, ", ")
	})
}

func TestALateCallbackForAnExpiredOrderIsGivenBack(t *testing.T) {
	d := startDemo(t)
	ann := d.signIn("Ann")
	// A busy machine may miss a short payment session, and then gets a longer one.
	var order string
	for payWithin, paid := 4*time.Second, false; !paid; payWithin *= 2 {
		if payWithin > time.Minute {
			t.Fatal("no payment was taken")
		}
		cake := "cake-" + payWithin.String()
		d.createCake(cake, payWithin)
		order = ann.buy(cake)
		paid = strings.Contains(ann.post(ann.startPayment(order), "callback", "late").html, "our payment of €5.00")
	}

	ann.await(order, "Not paid in time", "Your payment of €5.00 has been given back")
	d.awaitPayments(order, "€5.00 given back after 1 callbacks")
	rig.WantFields(t, d.readOrder(order), "status", "expired", "code", "")
}

func TestEachPaymentBuysItsOrderOrGoesBackOnce(t *testing.T) {
	base := startDemo(t)
	base.createCake("cake", time.Hour)
	withOrder := func(name string, test func(t *testing.T, d *demo, buyer *visitor, order string)) {
		t.Run(name, func(t *testing.T) {
			d := *base
			d.t = t
			buyer := d.signIn(name)
			test(t, &d, buyer, buyer.buy("cake"))
		})
	}

	withOrder("a doubled callback", func(t *testing.T, d *demo, buyer *visitor, order string) {
		payment := buyer.pay(buyer.startPayment(order), "twice")
		d.awaitPayments(order, "Kept after 2 callbacks")
		rig.WantFields(t, d.readOrder(order), "status", "paid", "payment_reference", payment)
	})
	withOrder("a second payment", func(t *testing.T, d *demo, buyer *visitor, order string) {
		firstTab, secondTab := buyer.startPayment(order), buyer.startPayment(order)
		first := buyer.pay(firstTab, "once")
		buyer.await(order, "Ready to use")
		buyer.pay(secondTab, "twice")
		d.awaitPayments(order, "€5.00 given back after 2 callbacks", "Kept after 1 callbacks")
		rig.WantFields(t, d.readOrder(order), "status", "paid", "payment_reference", first)
	})
	withOrder("a payment for a cancelled order", func(t *testing.T, d *demo, buyer *visitor, order string) {
		session := buyer.startPayment(order)
		buyer.press(order + "/cancel")
		buyer.pay(session, "twice")
		d.awaitPayments(order, "€5.00 given back after 2 callbacks")
		rig.WantFields(t, d.readOrder(order), "status", "cancelled")
	})
	withOrder("a callback during an outage", func(t *testing.T, d *demo, buyer *visitor, order string) {
		d.proxy.disturb("/pay", turnAway(http.StatusServiceUnavailable, "3600"))
		payment := buyer.pay(buyer.startPayment(order), "once")
		d.awaitPayments(order, "Kept after 1 callbacks")
		rig.WantFields(t, d.readOrder(order), "status", "paid", "payment_reference", payment)
	})
	withOrder("a refund by support", func(t *testing.T, d *demo, buyer *visitor, order string) {
		buyer.pay(buyer.startPayment(order), "once")
		buyer.await(order, "Ready to use")
		refund := rig.Request{Method: http.MethodPost, Path: "/v1" + order + "/refund", Key: d.staffToken("Support of Corner Café")}
		rig.Retry(func() rig.Reply { return d.api.Do(refund) }).Want(t, "200")
		buyer.await(order, "Refunded", "Your payment of €5.00 has been given back")
		d.awaitPayments(order, "€5.00 given back after 1 callbacks")
	})
	withOrder("an unsigned callback", func(t *testing.T, d *demo, _ *visitor, order string) {
		body := `{"payment_id":"pay_1","voucher_id":"cake","order_id":"` + path.Base(order) + `"}`
		rig.NewClient(t, d.shopURL).Do(rig.Request{Method: http.MethodPost, Path: "/callbacks/payment", Body: body}).Want(t, "401")
		rig.WantFields(t, d.readOrder(order), "status", "unpaid")
	})
}
