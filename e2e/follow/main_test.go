// Package follow tests, on the built binary, how other programs follow the log: by webhooks and by the feed.
package follow

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func create(api *rig.Instance, voucherID string) {
	api.Create(fmt.Sprintf(`{"id":%q,"title":"Sale <1>","stock":100000}`, voucherID))
}

// sell gives each buyer an order that takes the steps.
func sell(t testing.TB, api *rig.Instance, voucherID string, buyers []string, steps ...string) {
	t.Helper()
	var sellers sync.WaitGroup
	for some := range slices.Chunk(buyers, len(buyers)/50+1) {
		sellers.Go(func() {
			for _, buyer := range some {
				reply := rig.Retry(func() rig.Reply { return api.Order(voucherID, buyer, "key") })
				for _, step := range steps {
					reply = rig.Retry(func() rig.Reply { return api.Step(voucherID, reply.Get("id"), step, step) })
				}
				if reply.Status/100 != 2 {
					t.Errorf("%s got %s", buyer, reply)
				}
			}
		})
	}
	sellers.Wait()
}

func crowd(name string, count int) (buyers []string) {
	for i := range count {
		buyers = append(buyers, fmt.Sprint(name, "-", i))
	}
	return buyers
}

func get(api *rig.Instance, path string) rig.Reply {
	return rig.Retry(func() rig.Reply { return api.Do(rig.Request{Path: path, Key: rig.AdminKey}) })
}

// stored returns every event of the log, as the export has it.
func stored(d *rig.Deployment) []string {
	d.T.Helper()
	data, err := os.ReadFile(d.ExportLog())
	rig.Check(d.T, err)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return lines[:len(lines)-1]
}

// endpoint is an item of the status's webhooks.
type endpoint struct {
	Endpoint, Name, State string
	Lag, Parked, Failures int
	LastError             string `json:"last_error"`
}

// awaitEndpoint returns the status of the endpoint on a receiver's port, once it is as wanted.
func awaitEndpoint(t *testing.T, api *rig.Instance, r *receiver.Receiver, what string, isReady func(endpoint) bool) (found endpoint) {
	t.Helper()
	testkit.Eventually(t, "the endpoint to be "+what, func() bool {
		var endpoints []endpoint
		rig.Check(t, json.Unmarshal([]byte(get(api, "/v1/status").Want(t, "200").Get("webhooks")), &endpoints))
		at := slices.IndexFunc(endpoints, func(e endpoint) bool { return strings.HasPrefix(e.Endpoint, r.URL) })
		if at >= 0 {
			found = endpoints[at]
		}
		return at >= 0 && isReady(found)
	})
	return found
}

func awaitState(t *testing.T, api *rig.Instance, r *receiver.Receiver, state string) endpoint {
	t.Helper()
	return awaitEndpoint(t, api, r, state, func(e endpoint) bool { return e.State == state })
}

// awaitRest waits until all that was accepted is written down, so that nothing needs to be sent twice.
func awaitRest(t *testing.T, api *rig.Instance, r *receiver.Receiver) {
	t.Helper()
	awaitEndpoint(t, api, r, "at rest", func(e endpoint) bool { return e.State == "ok" && e.Lag == 0 })
}

// awaitEvents waits until the receiver has just these events, and returns how many it has had again.
func awaitEvents(t *testing.T, api *rig.Instance, r *receiver.Receiver, events []string) (repeats int) {
	t.Helper()
	counts := map[string]int{}
	testkit.Eventually(t, fmt.Sprint(len(events), " events"), func() bool {
		clear(counts)
		for _, hook := range r.Accepted() {
			counts[string(hook.Data)]++
		}
		return !slices.ContainsFunc(events, func(event string) bool { return counts[event] == 0 })
	})
	awaitRest(t, api, r)
	ids := map[string]bool{}
	for _, hook := range r.Accepted() {
		ids[hook.ID] = true
	}
	rig.MustEqual(t, "different webhook-ids", len(ids), len(events))
	return len(r.Accepted()) - len(events)
}

func wantInOrder(t *testing.T, r *receiver.Receiver) {
	t.Helper()
	if hook, found := receiver.OutOfOrder(r.Accepted()); found {
		t.Fatalf("%s came after a later event of its order", hook.Data)
	}
}

// refusing answers 500 to one buyer's orders.
func refusing(buyer string) receiver.Answer {
	return func(hook receiver.Hook, _ http.Header) int {
		if hook.Event.User == buyer && hook.Type == "VoucherOrdered" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	}
}

func awaitMetric(t *testing.T, api *rig.Instance, line string) {
	t.Helper()
	testkit.Eventually(t, line, func() bool { return strings.Contains(string(get(api, "/metrics").Body), "\nvoucherd_"+line+"\n") })
}
