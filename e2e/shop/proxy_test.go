package shop

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

// fault answers one request in the place of voucherd, to which it may pass the request.
type fault func(w http.ResponseWriter, r *http.Request, voucherd http.Handler)

// attempt is a request that the proxy has watched.
type attempt struct {
	idempotencyKey string
	at             time.Time
}

// proxy stands between the shop and voucherd.
type proxy struct {
	url string

	mu         sync.Mutex
	pathSuffix string
	faults     []fault
	attempts   []attempt
}

func startProxy(t *testing.T, voucherdURL string) *proxy {
	target, err := url.Parse(voucherdURL)
	rig.Check(t, err)
	voucherd := httputil.NewSingleHostReverseProxy(target)
	voucherd.Transport = rig.NewClient(t, voucherdURL).HTTP.Transport
	voucherd.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	p := &proxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.faultFor(r)(w, r, voucherd) }))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// disturb watches the requests whose path ends so, and gives the first of them one fault each.
func (p *proxy) disturb(pathSuffix string, faults ...fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pathSuffix, p.faults, p.attempts = pathSuffix, faults, nil
}

func (p *proxy) watched() []attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.attempts)
}

func (p *proxy) faultFor(r *http.Request) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pathSuffix == "" || !strings.HasSuffix(r.URL.Path, p.pathSuffix) {
		return passOn
	}
	p.attempts = append(p.attempts, attempt{idempotencyKey: r.Header.Get("Idempotency-Key"), at: time.Now()})
	if len(p.faults) == 0 {
		return passOn
	}
	next := p.faults[0]
	p.faults = p.faults[1:]
	return next
}

func passOn(w http.ResponseWriter, r *http.Request, voucherd http.Handler) { voucherd.ServeHTTP(w, r) }

func turnAway(status int, retryAfter string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

// breakOff ends the connection in the middle of a reply. Go's client would repeat by itself a
// request that got no reply at all.
func breakOff(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Length", "100")
	w.WriteHeader(http.StatusCreated)
}

// afterEffect lets voucherd carry out the request, and puts the fault in the place of its answer.
func afterEffect(answer fault) fault {
	return func(w http.ResponseWriter, r *http.Request, voucherd http.Handler) {
		voucherd.ServeHTTP(httptest.NewRecorder(), r)
		answer(w, r, voucherd)
	}
}
