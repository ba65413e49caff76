package till

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestFreeVouchers(t *testing.T) {
	s := serve(t, rig.AnyBroker(t))
	s.run("the order is paid at once", paysAFreeOrder)
	s.run("the limit and the key hold", limitsFreeOrders)
	s.run("a closed sale gives none", closesAFreeSale)
	s.wantStoresToAgree()
}

func paysAFreeOrder(t *testing.T, s shop) {
	reply := s.post(voucherPath(s.create(free, withCodes, `"pay_within":"1s"`))+"/orders", rig.Token(t, "ann"), "").Want(t, "201")
	rig.WantFields(t, reply, "status", "paid", "paid_at", reply.Get("created_at"), "pay_by", "null")
	o := orderOf(reply)
	s.step(o, "pay", "p-1").Want(t, "200")
	s.step(o, "cancel", "").Want(t, "wrong_status")
	s.redeem(rig.ServiceKey, o.code, "r-1").Want(t, "200")
	rig.Equal(t, "history", s.history(o), "VoucherOrdered OrderPaid OrderRedeemed")
}

func limitsFreeOrders(t *testing.T, s shop) {
	id := s.create(free, withCodes, `"per_user_limit":2`)
	retries := rig.AtOnce(4, func(int) rig.Reply { return rig.Retry(func() rig.Reply { return s.Order(id, "ann", "the key") }) })
	for _, reply := range retries {
		rig.Equal(t, "the order of a retry", orderOf(reply.Want(t, "201")), orderOf(retries[0]))
	}
	rig.Equal(t, "further orders", outcomes(rig.AtOnce(4, func(int) rig.Reply { return s.buy(id, "ann") })), "map[201:1 already_ordered:3]")
	s.step(orderOf(retries[0]), "refund", "").Want(t, "200")
	s.place(id, "ann")
}

func closesAFreeSale(t *testing.T, s shop) {
	for terms, refusal := range map[string]string{
		`"paused":true`:                      "paused",
		`"stock":0`:                          "sold_out",
		`"visibility":"hidden"`:              "voucher_not_found",
		`"begins_at":"2099-01-01T00:00:00Z"`: "not_started",
		`"ends_at":"2020-01-01T00:00:00Z"`:   "ended",
	} {
		s.buy(s.create(free, terms), "ann").Want(t, refusal)
	}
}

func TestAKilledInstanceLeavesNoFreeOrderUnpaid(t *testing.T) {
	const stock, buyers, killAfter = 60, 100, 10
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		victim, survivor := serve(t, d), serve(t, d)
		id := survivor.create(free, withCodes, `"stock":60`)
		answered := make(chan struct{}, buyers)
		var killer sync.WaitGroup
		killer.Go(func() {
			for range killAfter {
				<-answered
			}
			victim.Kill()
		})
		replies := rig.AtOnce(buyers, func(n int) rig.Reply {
			reply := victim.Order(id, buyer(n), "the key")
			answered <- struct{}{}
			if reply.Undecided() {
				return rig.Retry(func() rig.Reply { return survivor.Order(id, buyer(n), "the key") })
			}
			return reply
		})
		killer.Wait()

		rig.Equal(t, "outcomes", outcomes(replies), "map[201:60 sold_out:40]")
		for _, reply := range replies {
			if reply.Status == http.StatusCreated {
				rig.WantFields(t, reply, "status", "paid", "code", survivor.read(orderOf(reply)).Get("code"))
			}
		}
		rig.Equal(t, "the log", column(survivor.events(id), "type"), "VoucherCreated"+strings.Repeat(" VoucherOrdered OrderPaid", stock))
		survivor.wantStoresToAgree()
	})
}

// Each free order is two events, so a full batch of them is more than one append takes.
func TestARushOnAFreeVoucherIsServed(t *testing.T) {
	const buyers = 1500
	d := rig.AnyBroker(t)
	gate, err := url.Parse(d.RedisURL)
	rig.Check(t, err)
	proxy := testkit.NewProxy(t, gate.Host)
	gate.Host = proxy.Addr()
	s := serve(t, d, "--redis", gate.String())
	id := s.create(free, withCodes, `"stock":1400`)

	proxy.Delay(150 * time.Millisecond) // The buyers queue up behind each call.
	rig.Equal(t, "outcomes", outcomes(rig.AtOnce(buyers, func(n int) rig.Reply { return s.buy(id, buyer(n)) })), "map[201:1400 sold_out:100]")
	proxy.Delay(0)
	s.wantStoresToAgree()
}
