package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func lastUnitExpires(t *testing.T, p pair) {
	p.a.flash("last", 1, `"pay_within":"2s"`)
	late := p.a.win(t, "last", "alice")
	p.b.awaitStatus(t, "last", late, "expired")
	next := p.b.win(t, "last", "bob")
	rig.Equal(t, "order_status", p.a.step("last", late, "pay", "too-late").Want(t, "wrong_status").Get("order_status"), "expired")

	var history []string
	for _, event := range p.Events("last")[1:4] {
		history = append(history, fmt.Sprint(event.Type, " ", event.OrderID, " ", event.Remaining))
	}
	rig.Equal(t, "history", strings.Join(history, ", "), fmt.Sprintf("VoucherOrdered %s 0, OrderExpired %[1]s 1, VoucherOrdered %s 0", late, next))
}

func cancelRacesExpiry(t *testing.T, p pair) {
	const count = 40
	p.a.flash("cancel-expiry", count, `"pay_within":"1s"`)
	orders := make([]rig.Reply, count)
	cancels := rig.AtOnce(count, func(n int) rig.Reply {
		orders[n] = p.a.buy("cancel-expiry", buyer(n))
		// The cancellations are spread from just before pay_by to past the next sweep.
		payBy, _ := time.Parse(time.RFC3339Nano, orders[n].Get("pay_by"))
		time.Sleep(time.Until(payBy.Add(time.Duration(n-count/3) * 20 * time.Millisecond)))
		return p.either(n).step("cancel-expiry", orders[n].Get("id"), "cancel")
	})
	later := laterSteps(p.Events("cancel-expiry"))
	for n, reply := range cancels {
		want := "OrderCancelled"
		if reply.Outcome() != "200" {
			rig.Equal(t, "order_status", reply.Want(t, "wrong_status").Get("order_status"), "expired")
			want = "OrderExpired"
		}
		rig.Equal(t, "the order's later events", later[orders[n].Get("id")], want)
	}
	wantBooks(t, p.Deployment, "cancel-expiry", winners(orders), count, p.a, p.b)
}

func payRacesCancel(t *testing.T, p pair) {
	const count = 30
	p.a.flash("pay-cancel", count)
	orders := rig.AtOnce(count, func(n int) rig.Reply { return p.a.buy("pay-cancel", buyer(n)) })
	steps := rig.AtOnce(2*count, func(n int) rig.Reply {
		return p.either(n+n/2).step("pay-cancel", orders[n/2].Get("id"), []string{"pay", "cancel"}[n%2])
	})
	later, cancelled := laterSteps(p.Events("pay-cancel")), 0
	for n, order := range orders {
		won, lost, want := steps[2*n], steps[2*n+1], "OrderPaid"
		if lost.Outcome() == "200" {
			won, lost, want = lost, won, "OrderCancelled"
			cancelled++
		}
		rig.Equal(t, "what the loser is told", lost.Want(t, "wrong_status").Get("order_status"), won.Want(t, "200").Get("status"))
		rig.Equal(t, "the order's later events", later[order.Get("id")], want)
	}
	wantBooks(t, p.Deployment, "pay-cancel", winners(orders), cancelled, p.a, p.b)
}

// laterSteps joins, for each order, the types of its events after the first.
func laterSteps(events []domain.Event) map[string]string {
	steps := map[string]string{}
	for _, event := range events {
		if event.Type != domain.VoucherOrdered {
			steps[event.OrderID.String()] += string(event.Type)
		}
	}
	return steps
}

// lifecycles are the paths of one order. A line is a step with its reference or buyer, then the answer
// and the units left of one.
var lifecycles = map[string][]string{
	"redeemed": {
		"redeem r1 -> wrong_status unpaid 0", "refund -> wrong_status unpaid 0",
		"pay p1 -> 200 paid 0", "pay p1 -> 200 paid 0", "pay p2 -> 200 paid 0", "cancel -> wrong_status paid 0",
		"redeem r1 -> 200 redeemed 0", "redeem r1 -> 200 redeemed 0", "redeem r2 -> wrong_status redeemed 0", "redeem -> wrong_status redeemed 0",
		"pay p1 -> 200 redeemed 0", "pay p2 -> wrong_status redeemed 0", "refund -> wrong_status redeemed 0",
		"repeat -> 201 redeemed 0", "buy alice -> already_ordered 0", "buy bob -> sold_out 0",
	},
	"refunded": {
		"pay p1 -> 200 paid 0", "refund f1 -> 200 refunded 1", "refund -> 200 refunded 1", "redeem r1 -> wrong_status refunded 1",
		"pay p1 -> 200 refunded 1", "pay -> wrong_status refunded 1", "repeat -> 201 refunded 1", "buy alice -> 201 unpaid 0",
	},
	"cancelled": {
		"cancel -> 200 cancelled 1", "cancel -> 200 cancelled 1", "pay p1 -> wrong_status cancelled 1",
		"repeat -> 201 cancelled 1", "buy alice -> 201 unpaid 0", "cancel -> 200 cancelled 0",
	},
	"expired": {
		"lapse -> 200 expired 1", "pay p1 -> wrong_status expired 1", "cancel -> wrong_status expired 1", "repeat -> 201 expired 1",
	},
}

func lifecycleWithFlushes(t *testing.T, p pair) {
	for name, lines := range lifecycles {
		walk(t, p, name, lines, func() {})
		walk(t, p, name+"-flushed", lines, p.FlushGate)
	}
}

func walk(t *testing.T, p pair, voucherID string, lines []string, between func()) {
	payWithin := `"pay_within":"1h"`
	if strings.HasPrefix(lines[0], "lapse") {
		payWithin = `"pay_within":"1s"`
	}
	p.a.flash(voucherID, 1, payWithin)
	between()
	id := p.b.buyWithKey(voucherID, "alice", "first").Want(t, "201").Get("id")
	for n, line := range lines {
		between()
		action, want, _ := strings.Cut(line, " -> ")
		s, words := p.either(n), strings.Fields(action)
		var reply rig.Reply
		switch words[0] {
		case "buy":
			reply = s.buy(voucherID, words[1])
		case "repeat":
			reply = s.buyWithKey(voucherID, "alice", "first")
			rig.Equal(t, "the repeated order", reply.Get("id"), id)
		case "lapse":
			// Only the log is watched, since a read of the order would reload the gate.
			testkit.Eventually(t, "the order to expire", func() bool { return len(p.Events(voucherID)) == 3 })
			reply = s.order(voucherID, id)
		default:
			reply = s.step(voucherID, id, words[0], words[1:]...)
		}
		status := reply.Get("order_status")
		if reply.Get("code") == "" {
			status = reply.Get("status")
			between()
			if read := p.either(n+1).order(voucherID, reply.Get("id")); string(read.Body) != string(reply.Body) {
				t.Errorf("%s, %s: answered %s and then read %s", voucherID, action, reply, read)
			}
		}
		between()
		got := fmt.Sprint(reply.Outcome(), " ", status, " ", s.voucher(voucherID).Get("remaining"))
		rig.Equal(t, voucherID+", "+action, strings.Join(strings.Fields(got), " "), want)
	}
}

func TestLatePaymentIsRefusedWithoutASweep(t *testing.T) {
	d := rig.AnyBroker(t)
	s := serve(d, "--roles", "api") // Without a projector, no sweep finds the order.
	s.flash("v", 1, `"pay_within":"1s"`)
	order := s.buy("v", "alice").Want(t, "201")
	payBy := moment(t, order, "pay_by")
	rig.Equal(t, "the time to pay", payBy.Sub(moment(t, order, "created_at")), time.Second)
	testkit.Eventually(t, "pay_by to pass", func() bool { return moment(t, s.voucher("v"), "server_time").After(payBy) })

	rig.Equal(t, "order_status", s.step("v", order.Get("id"), "pay").Want(t, "wrong_status").Get("order_status"), "expired")
	rig.Equal(t, "the order's later events", laterSteps(d.Events("v"))[order.Get("id")], "OrderExpired")
	s.win(t, "v", "alice")
}
