package resilience_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// sendRaw opens a connection and writes to it.
func sendRaw(t *testing.T, instance *rig.Instance, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addrOf(instance))
	rig.Check(t, err)
	_, err = io.WriteString(conn, text)
	rig.Check(t, err)
	return conn
}

func TestOversizedAndSlowRequests(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance := d.Serve()
	s := newSale(t, instance.Client, "sale", ampleStock)

	const create = "POST /v1/vouchers HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer " + rig.AdminKey + "\r\n"
	var slow []net.Conn
	for range 100 {
		for _, start := range []string{"", create, create + "Content-Length: 100\r\n\r\n{"} {
			conn := sendRaw(t, instance, start)
			defer conn.Close()
			slow = append(slow, conn)
		}
	}
	s.sell(20)

	const terms = `{"title":"Padded","stock":1}`
	for size, outcome := range map[int]string{64 << 10: "201", 64<<10 + 1: "too_large"} {
		request := rig.Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: rig.AdminKey, Body: terms + strings.Repeat(" ", size-len(terms))}
		rig.Retry(func() rig.Reply { return instance.Do(request) }).Want(t, outcome)
	}
	for size, outcome := range map[int]string{15 << 10: "200", 32 << 10: "431"} {
		instance.Do(rig.Request{Path: "/healthz", Header: map[string]string{"Cookie": strings.Repeat("a", size)}}).Want(t, outcome)
	}
	// The refusal must not wait for the rest of the body.
	for _, start := range []string{"Content-Length: 1000000000\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n3b9aca00\r\n"} {
		conn := sendRaw(t, instance, create+start+strings.Repeat(" ", 65<<10))
		defer conn.Close()
		status := make([]byte, len("HTTP/1.1 413"))
		rig.Check(t, conn.SetReadDeadline(time.Now().Add(promised)))
		if _, err := io.ReadFull(conn, status); err != nil || string(status) != "HTTP/1.1 413" {
			t.Errorf("%q: got %q, %v", start, status, err)
		}
	}

	giveUp := time.Now().Add(time.Minute)
	for i, conn := range slow {
		rig.Check(t, conn.SetReadDeadline(giveUp))
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("slow client %d is never dropped", i)
		}
	}
	s.verify(d)
}

func TestAFullQueueRefusesOnlyItsOwnVoucher(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance := d.Serve()
	gate, other := d.Redis(d.RedisURL), newSale(t, instance.Client, "other", 10)

	// An instance that is too busy to hear the lock's answer in time reloads without the lock, as it should.
	// Its voucher is then not stuck, so that attempt shows nothing.
	for attempt := range 5 {
		stuck := newSale(t, instance.Client, fmt.Sprint("stuck-", attempt), 10)
		isStuck := func() bool {
			gates, err := gate.Exists(t.Context(), rig.GateKey(stuck.id, "gate")).Result()
			rig.Check(t, err)
			return gates == 0
		}
		var isShown bool
		holdReloadLock(t, d, stuck.id, func() {
			if !fillQueue(t, instance, stuck.id, isStuck) {
				return
			}
			started := time.Now()
			reply := stuck.order("buyer-1")
			took := time.Since(started)
			if isShown = isStuck(); isShown {
				wantUnavailableReply(t, "an order on the full queue", reply, took)
				other.sell(5)
			}
		})
		stuck.sell(5)
		stuck.verify(d)
		if isShown {
			return
		}
	}
	t.Fatal("no voucher stayed stuck behind its reload lock")
}

// fillQueue sends reads until one is refused for a full queue. It reports false if the voucher comes unstuck first.
func fillQueue(t *testing.T, instance *rig.Instance, voucherID string, isStuck func() bool) bool {
	const queueLimit, wave = 10_000, 500
	var isFull atomic.Bool
	var probes sync.WaitGroup
	t.Cleanup(probes.Wait)
	for sent := 0; !isFull.Load(); sent += wave {
		if !isStuck() {
			return false
		}
		// Whenever a try for the lock times out, the queue sheds its expired commands and fills anew.
		if sent > 5*queueLimit {
			t.Fatalf("%d commands were sent, and none is refused", sent)
		}
		// A queued command does not leave with its client, so the test need not hold its connection.
		for n := range wave { // Equal reads would share one place.
			const read = "GET /v1/vouchers/%s/orders/%d HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer " + rig.ServiceKey + "\r\n\r\n"
			sendRaw(t, instance, fmt.Sprintf(read, voucherID, sent+n+1)).Close()
		}
		instance.Do(rig.Request{Path: "/healthz"}).Want(t, "200") // It has accepted the wave.
		probes.Go(func() {
			reply := instance.ReadOrder(voucherID, fmt.Sprint(10*queueLimit+sent))
			if reply.Status == 503 && strings.Contains(reply.Get("detail"), "too many commands") {
				isFull.Store(true)
			}
		})
	}
	return true
}

func TestMadeUpIDsLeaveNothingAndStarveNobody(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const clients, each = 32, 64
		instance := d.Serve()
		s := newSale(t, instance.Client, "sale", ampleStock)
		s.sell(1)
		var flood sync.WaitGroup
		defer flood.Wait()
		stop := s.crowd(s.insist)
		for client := range clients {
			flood.Go(func() {
				for i := range each {
					id := fmt.Sprintf("made-up-%d-%d", client, i)
					ask := func() rig.Reply { return instance.Voucher(id) }
					if i%2 == 1 {
						ask = func() rig.Reply { return instance.Order(id, "nobody") }
					}
					if reply := rig.Retry(ask); reply.Outcome() != "voucher_not_found" {
						t.Errorf("%s: got %s", id, reply)
						return
					}
				}
			})
		}
		before := s.sold()
		flood.Wait()
		if during := s.sold() - before; during < 20 {
			t.Errorf("%d orders were served beside %d made-up ids", during, clients*each)
		}
		stop()

		gate := d.Redis(d.RedisURL)
		testkit.Eventually(t, "the markers of made-up ids to expire", func() bool {
			keys, err := gate.Keys(t.Context(), "*made-up*").Result()
			return err == nil && len(keys) == 0
		})
		if watched, err := gate.ZRange(t.Context(), "voucherd:watched", 0, -1).Result(); err != nil || len(watched) != 1 {
			t.Errorf("the watch list has %d vouchers, want only the sale: %v", len(watched), err)
		}
		if events := len(d.Events("")); events != s.sold()+1 {
			t.Errorf("the log has %d events after %d orders", events, s.sold())
		}
		s.verify(d)
	})
}
