package referee

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"voucherd/internal/testkit/rig"
)

// objectionCounter counts what would fail a test.
type objectionCounter struct {
	testing.TB
	objections int
}

func (c *objectionCounter) Errorf(string, ...any) { c.objections++ }

// A referee that finds no routes lets everything pass, and no other test would fail for that reason.
func TestRefereeObjectsOnlyToAnUndocumentedReply(t *testing.T) {
	const header = `"format":1,"voucher_id":"xmas","version":2,"remaining":9,"at":"2026-12-25T02:00:00Z","command_id":"7"`
	for name, test := range map[string]struct {
		event      string
		objections int
	}{
		"a payment":                   {header + `,"type":"OrderPaid","order_id":"6","user_id":"ann"`, 0},
		"a payment without its order": {header + `,"type":"OrderPaid"`, 1},
		"an unknown type":             {header + `,"type":"OrderGifted","order_id":"6","user_id":"ann"`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, `{"items":[{`+test.event+`}],"next":null}`)
			}))
			defer server.Close()
			counter := &objectionCounter{TB: t}
			client := http.Client{Transport: New(counter, "../../../api/openapi.yaml", server.Client().Transport)}

			response, err := client.Get(server.URL + "/v1/vouchers/xmas/events")
			rig.Check(t, err)
			rig.Check(t, response.Body.Close())
			if counter.objections != test.objections {
				t.Errorf("got %d objections, want %d", counter.objections, test.objections)
			}
		})
	}
}
