// Package receiver is a shop's webhook endpoint for tests. It checks every request with the library of the
// Standard Webhooks specification, and shares no code with the sender.
package receiver

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Secret is the one that a Receiver knows.
var Secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("the webhook secret of the tests"))

// Hook is one request.
type Hook struct {
	ID, Type  string
	Timestamp time.Time
	Data      json.RawMessage
	Event     Event         `json:"-"`
	Request   *http.Request `json:"-"`
}

// Event is what tests need of a hook's data.
type Event struct {
	Type    string
	At      time.Time
	Version int64
	Voucher string `json:"voucher_id"`
	Order   string `json:"order_id"`
	User    string `json:"user_id"`
	Ticket  string
}

// Answer returns the status for a hook, and may set headers or take its time. Zero breaks the connection.
type Answer func(Hook, http.Header) int

// Receiver accepts everything until it is given another Answer.
type Receiver struct {
	URL string

	t        testing.TB
	verifier *standardwebhooks.Webhook

	mu       sync.Mutex
	answer   Answer
	tries    int
	accepted []Hook
}

// New starts a receiver on loopback, which ends with the test.
func New(t testing.TB) *Receiver {
	verifier, err := standardwebhooks.NewWebhook(Secret)
	if err != nil {
		t.Fatal(err)
	}
	r := &Receiver{t: t, verifier: verifier, answer: Always(http.StatusNoContent)}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL + "/hooks"
	return r
}

// Always answers every hook alike.
func Always(status int) Answer { return func(Hook, http.Header) int { return status } }

// Flags are those of an instance that sends to the receiver.
func (r *Receiver) Flags(more ...string) []string {
	return append([]string{"--webhook-url", r.URL, "--webhook-secret", Secret}, more...)
}

// Answer holds from the next request on.
func (r *Receiver) Answer(answer Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Accepted returns the hooks that got a 2xx, in the order of their answers.
func (r *Receiver) Accepted() []Hook {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.accepted)
}

// Tries counts all requests.
func (r *Receiver) Tries() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tries
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil { // The sender has been killed.
		return
	}
	hook := r.check(request, body)
	r.mu.Lock()
	r.tries++
	answer := r.answer
	r.mu.Unlock()

	status := answer(hook, w.Header())
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	if status/100 == 2 {
		r.mu.Lock()
		r.accepted = append(r.accepted, hook)
		r.mu.Unlock()
	}
	w.WriteHeader(status)
}

func (r *Receiver) check(request *http.Request, body []byte) Hook {
	hook := Hook{ID: request.Header.Get(standardwebhooks.HeaderWebhookID), Request: request}
	if err := r.verifier.Verify(body, request.Header); err != nil {
		r.t.Errorf("the webhook %s is not genuine: %v", hook.ID, err)
	}
	isJSON := json.Unmarshal(body, &hook) == nil && json.Unmarshal(hook.Data, &hook.Event) == nil
	if !isJSON || hook.Type != hook.Event.Type || !hook.Timestamp.Equal(hook.Event.At) || request.Header.Get("Content-Type") != "application/json" {
		r.t.Errorf("the webhook %s has the body %s", hook.ID, body)
	}
	return hook
}

// OutOfOrder returns the first hook that came for the first time after a later event of its order or its ticket.
func OutOfOrder(hooks []Hook) (Hook, bool) {
	seen, latest := map[string]bool{}, map[[2]string]int64{}
	for _, hook := range hooks {
		lane := [2]string{hook.Event.Voucher, cmp.Or(hook.Event.Order, hook.Event.Ticket)}
		if !seen[hook.ID] && hook.Event.Version < latest[lane] {
			return hook, true
		}
		seen[hook.ID], latest[lane] = true, max(latest[lane], hook.Event.Version)
	}
	return Hook{}, false
}
