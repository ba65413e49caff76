package follow

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func page(t testing.TB, api *rig.Instance, query string) (events []string, next string) {
	t.Helper()
	var body struct {
		Items []json.RawMessage
		Next  string
	}
	reply := rig.Retry(func() rig.Reply { return api.Do(rig.Request{Path: "/v1/events?" + query, Key: rig.ServiceKey}) })
	if json.Unmarshal(reply.Body, &body) != nil || body.Items == nil || body.Next == "" || reply.Header.Get("Cache-Control") != "private, no-store" {
		t.Errorf("%s gives %s", query, reply)
	}
	for _, item := range body.Items {
		events = append(events, string(item))
	}
	return events, body.Next
}

// readAll sends the query again with each cursor, as a careless client would.
func readAll(t testing.TB, api *rig.Instance, query string) (all []string, cursor string) {
	t.Helper()
	for {
		events, next := page(t, api, query+"&cursor="+cursor)
		if next == cursor || t.Failed() {
			return all, next
		}
		all, cursor = append(all, events...), next
	}
}

func sameEvents(t testing.TB, what string, got, want []string) {
	t.Helper()
	rig.MustEqual(t, what, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestTheFeedHasTheLogAsItIsStored(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api, other := d.Serve(), d.Serve("--roles", "api")
		none, start := readAll(t, api, "")
		sameEvents(t, "an empty log", none, nil)
		create(api, "a")
		sell(t, api, "a", crowd("early", 20), "pay")
		d.Publish("a", []byte("not an event"))
		create(api, "b")
		sell(t, api, "b", crowd("late", 20), "pay")
		events := stored(d)

		for _, query := range []string{"", "limit=1", "limit=7", "limit=1000&since=2020-01-01T00:00:00Z", "since=0001-01-01T00:00:00Z"} {
			got, _ := readAll(t, api, query)
			sameEvents(t, query, got, events)
		}
		got, end := page(t, other, "cursor="+start)
		sameEvents(t, "on another instance", got, events)
		got, _ = readAll(t, api, "limit=3&types=orderpaid,VoucherCreated")
		sameEvents(t, "two types", got, slices.DeleteFunc(slices.Clone(events), func(e string) bool { return strings.Contains(e, "VoucherOrdered") }))

		var creation struct{ At string }
		rig.Check(t, json.Unmarshal([]byte(events[41]), &creation))
		got, _ = readAll(t, api, "limit=9&since="+creation.At)
		sameEvents(t, "since b was created", got, events[41:])
		got, _ = page(t, api, "since="+creation.At+"&cursor="+start)
		sameEvents(t, "a cursor beside since", got, events)

		_, future := readAll(t, api, "since=2999-01-01T00:00:00Z")
		sell(t, api, "a", []string{"last"})
		got, _ = page(t, api, "cursor="+end)
		sameEvents(t, "an order that was acknowledged a moment ago", got, stored(d)[len(events):])
		got, _ = page(t, api, "cursor="+future)
		sameEvents(t, "before the time has come", got, nil)
	})
}

func TestSinceFindsOldEventsThatWereImportedLately(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sample, err := filepath.Abs("../maintenance/testdata/format1/export.jsonl")
		rig.Check(t, err)
		d.MustRun(0, "log", "import", sample)
		got, _ := readAll(t, d.Serve(), "since="+url.QueryEscape("2025-11-11T11:00:00+08:00"))
		events := stored(d)
		first := slices.IndexFunc(events, func(event string) bool { return strings.Contains(event, `"at":"2025-11-11T03:`) })
		sameEvents(t, "events", got, events[first:])
	})
}

func TestACursorOfAnotherLogHasExpired(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := d.Serve()
		create(api, "kept")
		_, kept := readAll(t, api, "")
		export := d.ExportLog()
		restoreOlder := d.BackUpLogFolder()
		create(api, "lost")
		_, lost := readAll(t, api, "")
		restoreOlder()
		create(api, "instead") // On JetStream, it has the position of the lost event.
		testkit.Eventually(t, "the lost event's cursor to expire", func() bool { return get(api, "/v1/events?cursor="+lost).Status == 410 })
		page(t, api, "cursor="+kept)

		elsewhere := rig.New(t, d.Broker)
		elsewhere.MustRun(0, "log", "import", export)
		rig.Mentions(t, get(elsewhere.Serve(), "/v1/events?cursor="+kept).Want(t, "cursor_expired").Get("detail"), "since")
	})
}

func TestTheFeedNamesABadParameter(t *testing.T) {
	api := rig.AnyBroker(t).Serve()
	for _, query := range []string{
		"cursor=abc", "cursor=ZTox", "cursor=Zjo6Ojo", "since=yesterday", "since=2026-12-25T10:00", "types=OrderEaten",
		"wait=16s", "wait=10", "wait=-1s", "limit=0", "type=OrderPaid",
	} {
		name, _, _ := strings.Cut(query, "=")
		rig.Mentions(t, get(api, "/v1/events?"+query).Want(t, "invalid_request").Get("detail"), name)
	}
}

func TestAWaitEndsWithItsTimeOrWithTheInstance(t *testing.T) {
	api := rig.AnyBroker(t).Serve()
	create(api, "sale")
	_, end := readAll(t, api, "")
	began := time.Now()
	events, next := page(t, api, "wait=12s&cursor="+end) // Longer than the server's time for a request.
	if len(events) > 0 || next != end || time.Since(began) < 12*time.Second {
		t.Fatalf("%d events and the cursor %s after %s", len(events), next, time.Since(began))
	}

	var waiting sync.WaitGroup
	waiting.Go(func() {
		for api.Do(rig.Request{Path: "/v1/events?wait=15s&cursor=" + end, Key: rig.ServiceKey}).Status == 200 {
			continue // Until the instance has gone.
		}
	})
	page(t, api, "wait=1s&cursor="+end)
	rig.MustEqual(t, "exit", api.Stop(), 0)
	waiting.Wait()
	rig.MustEqual(t, "it had to cut a request off", strings.Contains(api.Logs(), "still busy"), false)
}

func TestAThousandWaitingReadersCostTheBrokerNoMoreThanAFew(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const readers = 1000
		broker, err := url.Parse(d.LogURL)
		rig.Check(t, err)
		proxy := testkit.NewProxy(t, broker.Host)
		d.LogURL = strings.Replace(d.LogURL, broker.Host, proxy.Addr(), 1)
		api := d.Serve("--roles", "api")
		create(api, "sale")
		_, end := readAll(t, api, "")

		// Counting bytes, since a client may send many requests in one write.
		var sent atomic.Int64
		proxy.OnRequest(func(request []byte) { sent.Add(int64(len(request))) })
		bytesASecond := func(count int, buyer string) float64 {
			sent.Store(0)
			began := time.Now()
			var waiting sync.WaitGroup
			cursors := make([]string, count)
			for n := range count {
				waiting.Go(func() {
					var events []string
					for cursors[n] = end; len(events) == 0 && !t.Failed(); {
						events, cursors[n] = page(t, api, "wait=15s&cursor="+cursors[n])
					}
					if len(events) != 1 || !strings.Contains(events[0], buyer) {
						t.Errorf("a reader got %v", events)
					}
				})
			}
			page(t, api, "wait=3s&cursor="+end)
			sell(t, api, "sale", []string{buyer})
			waiting.Wait()
			end = cursors[0]
			return float64(sent.Load()) / time.Since(began).Seconds()
		}
		few, many := bytesASecond(3, "ann"), bytesASecond(readers, "bob")
		t.Logf("the broker got %.0f bytes a second for 3 readers, and %.0f for %d", few, many, readers)
		// Arrivals share a look every 10 ms, and those who wait one every 100 ms.
		if many > 10*few {
			t.Fatalf("%d readers cost over ten times what three do", readers)
		}
	})
}
