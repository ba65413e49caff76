package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/internal/staff"
)

// Client calls the API. Only the methods that say so fail the test, so the others are safe in any
// goroutine.
type Client struct {
	URL  string
	HTTP *http.Client
	t    testing.TB
}

// NewClient returns a client whose connections end with the test.
func NewClient(t testing.TB, url string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	return &Client{URL: url, HTTP: &http.Client{Transport: transport, Timeout: 30 * time.Second}, t: t}
}

// Request is one call. Method defaults to GET, and Key goes into Authorization.
type Request struct {
	Method, Path, Key, Body string
	Header                  map[string]string
}

// Reply is an answer. Status is 0 and Err is set if there was none.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	Err    error
	fields map[string]json.RawMessage
}

// Do sends a request once.
func (c *Client) Do(request Request) Reply {
	outgoing, err := http.NewRequest(cmp.Or(request.Method, http.MethodGet), c.URL+request.Path, strings.NewReader(request.Body))
	if err != nil {
		return Reply{Err: err}
	}
	if request.Key != "" {
		outgoing.Header.Set("Authorization", "Bearer "+request.Key)
	}
	for name, value := range request.Header {
		outgoing.Header.Set(name, value)
	}
	response, err := c.HTTP.Do(outgoing)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header}
	if reply.Body, err = io.ReadAll(response.Body); err != nil {
		return Reply{Err: err}
	}
	_ = json.Unmarshal(reply.Body, &reply.fields) // Not every reply is JSON.
	return reply
}

// Get returns a field of the body: a string's text, or any other value as JSON.
func (r Reply) Get(field string) string {
	var text string
	if raw := r.fields[field]; len(raw) == 0 || raw[0] != '"' || json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// Outcome is an error's code, or else the status, such as "201".
func (r Reply) Outcome() string {
	if r.Status < http.StatusBadRequest { // An order has a field code too.
		return fmt.Sprint(r.Status)
	}
	return cmp.Or(r.Get("code"), fmt.Sprint(r.Status))
}

// Undecided says whether a client should send the request again.
func (r Reply) Undecided() bool { return r.Err != nil || r.Outcome() == "unavailable" }

func (r Reply) String() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return fmt.Sprintf("%d %s", r.Status, r.Body)
}

// Want fails the test unless the reply has the given Outcome.
func (r Reply) Want(t testing.TB, outcome string) Reply {
	t.Helper()
	if r.Outcome() != outcome {
		t.Fatalf("got %s, want %s", r, outcome)
	}
	return r
}

// Retry repeats a call, for up to a minute, until it is decided.
func Retry(call func() Reply) Reply {
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if reply := call(); !reply.Undecided() || time.Now().After(giveUp) {
			return reply
		}
	}
}

// AtOnce makes so many calls concurrently, and returns their replies in the order of n.
func AtOnce(count int, call func(n int) Reply) []Reply {
	replies := make([]Reply, count)
	var calls sync.WaitGroup
	for n := range replies {
		calls.Go(func() { replies[n] = call(n) })
	}
	calls.Wait()
	return replies
}

// Create makes a voucher from a body, and fails the test if it cannot.
func (c *Client) Create(body string) Reply {
	c.t.Helper()
	reply := Retry(func() Reply {
		return c.Do(Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: AdminKey, Body: body})
	})
	if reply.Status != http.StatusCreated && reply.Status != http.StatusOK {
		c.t.Fatalf("create %s: %s", body, reply)
	}
	return reply
}

// Voucher reads a voucher live.
func (c *Client) Voucher(id string) Reply { return c.Do(Request{Path: "/v1/vouchers/" + id}) }

// Patch changes a voucher.
func (c *Client) Patch(id, body string) Reply {
	return c.Do(Request{Method: http.MethodPatch, Path: "/v1/vouchers/" + id, Key: AdminKey, Body: body})
}

// Order orders with the service key, and with an idempotency key if one is given.
func (c *Client) Order(voucherID, userID string, idempotencyKey ...string) Reply {
	header := map[string]string{"X-User-ID": userID}
	for _, key := range idempotencyKey {
		header["Idempotency-Key"] = key
	}
	return c.Do(Request{Method: http.MethodPost, Path: "/v1/vouchers/" + voucherID + "/orders", Key: ServiceKey, Header: header})
}

// ReadOrder reads an order live.
func (c *Client) ReadOrder(voucherID, orderID string) Reply {
	return c.Do(Request{Path: "/v1/vouchers/" + voucherID + "/orders/" + orderID, Key: ServiceKey})
}

// Step pays, cancels, redeems or refunds, with a reference if one is given.
func (c *Client) Step(voucherID, orderID, step string, reference ...string) Reply {
	request := Request{Method: http.MethodPost, Path: "/v1/vouchers/" + voucherID + "/orders/" + orderID + "/" + step, Key: ServiceKey}
	for _, text := range reference {
		quoted, _ := json.Marshal(text) // A string always encodes.
		request.Body = `{"reference":` + string(quoted) + `}`
	}
	return c.Do(request)
}

// Token is a buyer's HS256 token, good for an hour.
func Token(t testing.TB, userID string) string {
	t.Helper()
	claims := jwt.RegisteredClaims{Subject: userID, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(JWTSecret))
	Check(t, err)
	return token
}

// StaffToken is good for an hour. An empty shop is left out.
func (d *Deployment) StaffToken(role, name, shopID string) string {
	d.T.Helper()
	token, err := staff.Member{Role: role, Name: name, ShopID: shopID}.Sign(StaffSecret, time.Now().Add(time.Hour))
	Check(d.T, err)
	return token
}
