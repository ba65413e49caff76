package e2e

import (
	"bytes"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// A copy without a message id is what the broker lets through once its dedupe window has passed.
func deliveredAgain(t *testing.T, p pair) {
	p.a.flash("again", 10)
	orders := map[string]string{p.a.win(t, "again", "alice"): "alice"}
	p.AwaitProjected("again")
	p.Publish("again", eventstore.Encode(&p.Events("again")[1]))
	orders[p.b.win(t, "again", "bob")] = "bob"
	wantBooks(t, p.Deployment, "again", orders, 8, p.a, p.b)
	p.FlushGate()
	rig.Equal(t, "remaining after a reload", p.a.voucher("again").Get("remaining"), "8")
}

func longOrderID(t *testing.T, p pair) {
	const id domain.ID = 636507967185264641 // A double makes ...640 of it.
	p.a.flash("long-id", 10)
	p.Publish("long-id", eventstore.Encode(&domain.Event{
		Type: domain.VoucherOrdered, VoucherID: "long-id", Version: 2, Remaining: 9, At: p.Events("long-id")[0].At, CommandID: id, OrderID: id, UserID: "alice",
	}))
	p.FlushGate()

	refusal := p.a.buy("long-id", "alice").Want(t, "already_ordered")
	node := exec.CommandContext(t.Context(), "node", "-e", `process.stdout.write(String(JSON.parse(process.argv[1]).order_id))`, string(refusal.Body))
	fromJavaScript, err := node.Output()
	rig.Check(t, err)
	rig.Equal(t, "the id in JavaScript", string(fromJavaScript), id.String())

	p.b.order("long-id", (id-1).String()).Want(t, "order_not_found")
	rig.Equal(t, "the id after Lua", p.b.step("long-id", id.String(), "pay").Want(t, "200").Get("id"), id.String())
	rig.Equal(t, "the id in the event that Lua made", p.Events("long-id")[2].OrderID, id)
	wantBooks(t, p.Deployment, "long-id", map[string]string{id.String(): "alice"}, 9, p.a)
}

// logThrough returns the flag that sends an instance to the log by way of a proxy.
func logThrough(d *rig.Deployment, proxy *testkit.Proxy) []string {
	if d.Broker == rig.RedisStreams {
		return []string{"--log-redis", "redis://" + proxy.Addr()}
	}
	return []string{"--nats", "nats://" + proxy.Addr()}
}

// holdOrders keeps appends of orders from the log until release is called or the test ends.
func holdOrders(t *testing.T, proxy *testkit.Proxy) (held *atomic.Int32, release func()) {
	held, released := new(atomic.Int32), make(chan struct{})
	proxy.OnRequest(func(request []byte) {
		if bytes.Contains(request, []byte(domain.VoucherOrdered)) {
			held.Add(1)
			select {
			case <-released:
			case <-t.Context().Done():
			}
		}
	})
	return held, sync.OnceFunc(func() { close(released) })
}

func TestKilledBetweenScriptAndAppend(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		proxy := testkit.NewProxy(t, d.Log.Addr())
		held, _ := holdOrders(t, proxy)
		strand := func(voucherID string) {
			victim := serve(d, append(logThrough(d, proxy), "--roles", "api")...)
			victim.flash(voucherID, 2)
			held.Store(0)
			var ordering sync.WaitGroup
			ordering.Go(func() {
				for held.Load() == 0 && t.Context().Err() == nil {
					rig.Equal(t, "the first answer is undecided", victim.Order(voucherID, "alice", "k").Undecided(), true)
				}
			})
			testkit.Eventually(t, "the append to set out", func() bool { return held.Load() > 0 })
			victim.Kill()
			ordering.Wait()
			rig.Equal(t, "chunks in the outbox", d.Redis(d.RedisURL).LLen(t.Context(), rig.GateKey(voucherID, "outbox")).Val(), 1)
			rig.Equal(t, "events in the log", len(d.Events(voucherID)), 1)
		}
		strand("retried")
		strand("abandoned")

		heir := serve(d, "--reconcile-every", "off")
		id := heir.buyWithKey("retried", "alice", "k").Want(t, "201").Get("id")
		wantBooks(t, d, "retried", map[string]string{id: "alice"}, 1, heir)

		serve(d, "--roles", "reconciler", "--reconcile-every", "100ms")
		testkit.Eventually(t, "the abandoned order to reach the log", func() bool { return len(d.Events("abandoned")) == 2 })
		orders := map[string]string{d.Events("abandoned")[1].OrderID.String(): "alice", heir.win(t, "abandoned", "bob"): "bob"}
		heir.buy("abandoned", "carol").Want(t, "sold_out")
		wantBooks(t, d, "abandoned", orders, 0, heir)
	})
}

func TestLostReplyHasOneEffect(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		gate, log := testkit.NewProxy(t, d.Gate.Addr()), testkit.NewProxy(t, d.Log.Addr())
		s := serve(d, append(logThrough(d, log), "--redis", "redis://"+gate.Addr())...)
		// With a limit above one and no key, only the command's own id can prevent a second order.
		s.flash("v", 10, `"per_user_limit":5`)
		orders := map[string]string{s.win(t, "v", "warm"): "warm"}
		for user, proxy := range map[string]*testkit.Proxy{"lost-by-gate": gate, "lost-by-log": log} {
			var sprung atomic.Bool
			proxy.LoseNextReply(func(request []byte) bool {
				matches := bytes.Contains(request, []byte(user))
				sprung.CompareAndSwap(false, matches)
				return matches
			})
			reply := s.Order("v", user)
			for reply.Undecided() && !sprung.Load() {
				reply = s.Order("v", user)
			}
			rig.Equal(t, "a reply was lost", sprung.Load(), true)
			id := reply.Get("id")
			if reply.Undecided() {
				// Reconnecting to the log may outlast the request; the order has to be there all the same.
				rig.Equal(t, "the undecided order is the log's", user, "lost-by-log")
				testkit.Eventually(t, "the order to be logged", func() bool { return len(d.Events("v")) == len(orders)+2 })
				id = d.Events("v")[len(orders)+1].OrderID.String()
			}
			orders[id] = user
			rig.Equal(t, "the buyer", s.order("v", id).Get("user_id"), user)
		}
		wantBooks(t, d, "v", orders, 7, s)
	})
}
