package loadtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// flawedShop speaks just enough of the API, and has one flaw.
type flawedShop struct {
	flaw   string
	mu     sync.Mutex
	orders []reply
}

const shopStock = 5

func (s *flawedShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, body := http.StatusOK, reply{Version: 1, Remaining: max(0, shopStock-len(s.orders)), Items: []reply{{Version: 1}}}
	switch {
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/orders"):
		status, body = s.order(r.Header.Get("X-User-ID"))
	case r.URL.Path == "/v1/orders":
		body.Items = slices.Clone(s.orders)
		switch s.flaw {
		case "lost orders":
			body.Items[0].UserID = "somebody else"
		case "duplicate orders":
			body.Items[0].ID = body.Items[1].ID
		}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *flawedShop) order(user string) (int, reply) {
	if s.flaw == "stall" && user == userID(0) {
		time.Sleep(300 * time.Millisecond)
	}
	if at := slices.IndexFunc(s.orders, func(o reply) bool { return o.UserID == user }); at >= 0 {
		return http.StatusConflict, reply{Code: "already_ordered", OrderID: s.orders[at].ID}
	}
	if s.flaw == "buyers without an answer" && user == userID(7) {
		return http.StatusServiceUnavailable, reply{Code: "unavailable"}
	}
	if len(s.orders) >= shopStock+map[string]int{"oversold units": 1, "missing units": -1}[s.flaw] {
		return http.StatusConflict, reply{Code: "sold_out"}
	}
	order := reply{ID: fmt.Sprint(len(s.orders) + 1), UserID: user}
	s.orders = append(s.orders, order)
	switch {
	case s.flaw == "refused buyers who have an order" && len(s.orders) == 2:
		return http.StatusConflict, reply{Code: "sold_out"}
	case len(s.orders) == 3: // It took effect, and the buyer has to ask again.
		return http.StatusServiceUnavailable, reply{Code: "unavailable"}
	}
	return http.StatusCreated, order
}

func rehearse(t *testing.T, flaw string, config Config) *Result {
	t.Helper()
	server := httptest.NewServer(&flawedShop{flaw: flaw})
	defer server.Close()
	config.URLs, config.Stock, config.Users, config.Patience = []string{server.URL}, shopStock, 20, 2*time.Second
	result, err := Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestASoundSalePasses(t *testing.T) {
	result := rehearse(t, "", Config{Connections: 4})
	if !result.Passed || result.Accepted != shopStock || result.Refusals["sold_out"] != 15 || result.Retries != 1 {
		t.Fatalf("got %+v", result)
	}
}

func TestEachFlawFailsItsCheck(t *testing.T) {
	for _, flaw := range []string{
		"oversold units", "duplicate orders", "lost orders", "missing units", "refused buyers who have an order", "buyers without an answer",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			result := rehearse(t, flaw, Config{Connections: 4})
			var printed strings.Builder
			if err := result.Print(&printed); err != nil || result.Passed || !slices.Contains(result.Checks, Check{flaw, 1}) || !strings.Contains(printed.String(), "FAIL") {
				t.Fatalf("got %v:\n%s", err, &printed)
			}
		})
	}
}

func TestAtAFixedRateAStallCountsAgainstThoseItHeldUp(t *testing.T) {
	// All twenty were due within 20 ms, behind one who took 300.
	if median := rehearse(t, "stall", Config{Connections: 1, Rate: 1000}).LatencyMillis["p50"]; median < 280 {
		t.Fatalf("the median is %.0f ms", median)
	}
}
