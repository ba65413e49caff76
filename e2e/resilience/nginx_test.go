package resilience_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func startNginx(t *testing.T, first, second string) *rig.Client {
	t.Helper()
	// Under root the workers run as another user, for whom t.TempDir is out of reach.
	dir, err := os.MkdirTemp("", "nginx-") //nolint:usetesting // See above.
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, os.RemoveAll(dir)) })
	rig.Check(t, os.Chmod(dir, 0o711))
	server, err := devstack.StartNginx(t.Context(), dir, testkit.FreePort(t), first, second)
	rig.Check(t, err)
	return rig.NewClient(t, testkit.KillAtEnd(t, server).URL())
}

func addrOf(instance *rig.Instance) string { return strings.TrimPrefix(instance.URL, "http://") }

func TestInstancesRestartInTurnBehindNginx(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instances := []*rig.Instance{d.Serve(), d.Serve()}
	front := startNginx(t, addrOf(instances[0]), addrOf(instances[1]))
	s := newSale(t, front, "sale", ampleStock)

	// These buyers send no key, and never ask again unless an instance itself tells them to.
	stop := s.crowd(func(buyer string) rig.Reply {
		reply := s.note(buyer, front.Order(s.id, buyer))
		if id := reply.Header.Get("X-Request-Id"); reply.Outcome() == "unavailable" && id != "" {
			return rig.Retry(func() rig.Reply { return s.note(buyer, front.Order(s.id, buyer, id)) })
		}
		return reply
	})
	for _, killed := range []bool{false, true} {
		for _, instance := range instances {
			s.awaitMore(30)
			if killed {
				instance.Kill()
			} else if exit := instance.Stop(); exit != 0 {
				t.Errorf("an instance stopped with status %d", exit)
			}
			s.awaitMore(30)
			instance.Start()
			instance.AwaitReady()
		}
	}
	stop()
	s.verify(d)

	for _, instance := range instances {
		instance.Kill()
	}
	wantUnavailable(t, "with no instance", func() rig.Reply { return front.Order(s.id, "late") })
}

func TestNginxRepeatsOnlyWhatIsSafeAndCachesBriefly(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance := d.Serve()
	proxy := testkit.NewProxy(t, addrOf(instance))
	front := startNginx(t, proxy.Addr(), proxy.Addr())
	s := newSale(t, instance.Client, "sale", 100)
	losingReply := func(call func() rig.Reply) rig.Reply {
		lost := make(chan struct{}, 1)
		proxy.LoseNextReply(func([]byte) bool {
			select {
			case lost <- struct{}{}:
			default:
			}
			return true
		})
		reply := call()
		if len(lost) == 0 {
			t.Fatalf("no reply was lost before %s", reply)
		}
		return reply
	}

	order := s.note("keyless", losingReply(func() rig.Reply { return front.Order(s.id, "keyless") })).Want(t, "201").Get("id")
	losingReply(func() rig.Reply { return front.Step(s.id, order, "pay") }).Want(t, "200")
	losingReply(func() rig.Reply { return front.Step(s.id, order, "redeem") }).Want(t, "unavailable")
	losingReply(func() rig.Reply {
		return front.Do(rig.Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: rig.AdminKey, Body: `{"title":"No id","stock":1}`})
	}).Want(t, "unavailable")
	created := 0
	for _, event := range d.Events("") {
		if event.Version == 1 {
			created++
		}
	}
	if created != 2 {
		t.Errorf("the log has %d vouchers, want the sale and one more", created)
	}
	if own := s.insist("keyed"); front.Order(s.id, "keyed", "key-of-keyed").Get("id") != own.Get("id") {
		t.Error("nginx replaced a buyer's own key")
	}
	s.verify(d)

	testkit.Eventually(t, "nginx to answer from its cache", func() bool { return front.Voucher(s.id).Header.Get("X-Cache") == "HIT" })
	s.sell(1)
	remaining := fmt.Sprint(s.stock - s.sold())
	if live := front.Do(rig.Request{Path: "/v1/vouchers/sale", Key: rig.AdminKey}); live.Get("remaining") != remaining {
		t.Errorf("the operator read %s, want %s left", live, remaining)
	}
	testkit.Eventually(t, "a browser that revalidates to see the new stock", func() bool {
		polled := front.Do(rig.Request{Path: "/v1/vouchers/sale", Header: map[string]string{"If-None-Match": `"1"`}})
		return polled.Get("remaining") == remaining && polled.Header.Get("ETag") == `"1"`
	})
	front.Do(rig.Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: rig.AdminKey, Body: strings.Repeat(" ", 65<<10)}).Want(t, "too_large")
}

func TestNginxCachesADrawAndNeverAnEntry(t *testing.T) {
	t.Parallel()
	instance := rig.New(t, rig.JetStream).Serve()
	front := startNginx(t, addrOf(instance), addrOf(instance))
	front.Create(`{"id":"drop","title":"t","stock":1,"pay_within":"15m","draw_at":"2120-12-25T02:00:00Z"}`)
	wantOwnEntry := func(call func(voucherID, userID string) rig.Reply, buyer, status string) {
		t.Helper()
		reply := rig.Retry(func() rig.Reply { return call("drop", buyer) })
		if reply.Get("user_id") != buyer || reply.Get("status") != status || reply.Header.Get("Cache-Control") != "private, no-store" {
			t.Errorf("got %s with %v, want %s's, %s", reply, reply.Header, buyer, status)
		}
	}
	for _, buyer := range []string{"ann", "bob"} {
		wantOwnEntry(front.Enter, buyer, "waiting")
		wantOwnEntry(front.Entry, buyer, "waiting")
	}
	wantOwnEntry(front.Leave, "bob", "left")
	wantOwnEntry(front.Entry, "bob", "left")
	front.Do(rig.Request{Path: "/v1/vouchers/drop/entry", Header: map[string]string{"X-User-ID": "bob"}}).Want(t, "unauthenticated")

	for _, path := range []string{"/v1/vouchers/drop/draw", "/v1/vouchers/drop/draw/tickets"} {
		testkit.Eventually(t, path+" to come from the cache", func() bool { return front.Do(rig.Request{Path: path}).Header.Get("X-Cache") == "HIT" })
	}
}

func TestNginxLeavesOutASilentInstance(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	healthy := d.Serve()
	silent := testkit.NewProxy(t, addrOf(healthy))
	front := startNginx(t, addrOf(healthy), silent.Addr())
	s := newSale(t, front, "sale", ampleStock)

	silent.LoseReplies(true)
	testkit.Eventually(t, "an order to go unanswered", func() bool { return front.Order(s.id, "unlucky").Outcome() == "unavailable" })
	// In rotation it would get every other order. Left out, it is tried once in ten seconds.
	failed := 0
	for n := 0; n < 10 && failed < 2; n++ {
		if front.Order(s.id, fmt.Sprint("buyer-", n)).Outcome() != "201" {
			failed++
		}
	}
	if failed >= 2 {
		t.Error("orders still go to the silent instance")
	}
}

func TestNginxKeepsRequestIDsAndNeverCachesTheTime(t *testing.T) {
	t.Parallel()
	instance := rig.New(t, rig.JetStream).Serve()
	front := startNginx(t, addrOf(instance), addrOf(instance))
	newSale(t, front, "sale", 1)
	wantKept := func(path, id string) rig.Reply {
		t.Helper()
		reply := front.Do(rig.Request{Path: path, Header: map[string]string{"X-Request-ID": id}})
		if got := reply.Header.Values("X-Request-ID"); len(got) != 1 || got[0] != id || reply.Status >= 400 && reply.Get("request_id") != id {
			t.Errorf("%s with the id %s: got %q, %s", path, id, got, reply)
		}
		return reply
	}

	wantKept("/v1/orders", "trace-1").Want(t, "unauthenticated")
	instance.AwaitLogs(t, `"request_id":"trace-1"`)
	wantKept("/v1/vouchers/none", "trace-2").Want(t, "voucher_not_found")
	testkit.Eventually(t, "an answer from the cache", func() bool { return wantKept("/v1/vouchers/sale", rand.Text()).Header.Get("X-Cache") == "HIT" })

	for range 3 {
		asked := time.Now().Truncate(time.Microsecond)
		reply := wantKept("/v1/time", "trace-3").Want(t, "200")
		told, err := time.Parse(time.RFC3339Nano, reply.Get("server_time"))
		if err != nil || told.Before(asked) || told.After(time.Now()) || reply.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("asked at %s: got %s, %v", asked, reply, reply.Header)
		}
	}

	instance.Kill()
	wantKept("/v1/time", "trace-4").Want(t, "unavailable")
}
