package drawcheck

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"voucherd/domain"
)

// The checks themselves are tested in e2e/draws, on the answers of the real service.
func TestNoServerKeepsTheVerifierForEver(t *testing.T) {
	for cause, serveTickets := range map[string]func(http.ResponseWriter){
		"lists more tickets": func(w http.ResponseWriter) {
			fmt.Fprintf(w, `{"items":[{"ticket":%q,"status":"waiting"}],"next":"more"}`, domain.NewTicket())
		},
		"a page is empty": func(w http.ResponseWriter) { fmt.Fprint(w, `{"items":[],"next":"more"}`) },
		"503":             func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/tickets") {
				serveTickets(w)
				return
			}
			fmt.Fprint(w, `{"status":"closed","source":"local","draw_at":"2030-01-01T00:00:00Z","closed_at":"2030-01-01T00:00:01Z","entries":3}`)
		}))
		t.Cleanup(server.Close)
		report, err := Verify(t.Context(), Config{URL: server.URL, VoucherID: "v", Patience: time.Millisecond})
		if got := fmt.Sprint(report, err); !strings.Contains(got, cause) {
			t.Errorf("got %s, want %q", got, cause)
		}
	}
}
