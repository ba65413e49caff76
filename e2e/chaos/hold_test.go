package chaos

import (
	"bytes"
	"context"
	"sync"
	"time"

	"voucherd/internal/pause"
)

// holdLimit is below the two seconds after which an instance gives up on a call to a store. It ends
// every wait here, because a fault can keep what is waited for from happening.
const holdLimit = 1200 * time.Millisecond

// intercept shows each request on the route to the hooks, which may block it, until stop is called.
func (r *route) intercept(hooks ...func(request []byte)) (stop func()) {
	set := func(hook func([]byte)) {
		for _, proxy := range r.proxies {
			proxy.OnRequest(hook)
		}
	}
	set(func(request []byte) {
		for _, hook := range hooks {
			hook(request)
		}
	})
	return func() { set(nil) }
}

// hold keeps back the requests to a store that contain a text, until it is released.
type hold struct {
	text              []byte
	arrived, released chan struct{}
	noteArrival       func()
}

func newHold(text string) *hold {
	h := &hold{text: []byte(text), arrived: make(chan struct{}), released: make(chan struct{})}
	h.noteArrival = sync.OnceFunc(func() { close(h.arrived) })
	return h
}

func (h *hold) apply(request []byte) {
	if bytes.Contains(request, h.text) {
		h.noteArrival()
		<-h.released
	}
}

func (h *hold) release() { close(h.released) }

func (h *hold) awaitRequest(ctx context.Context) {
	select {
	case <-h.arrived:
	case <-time.After(holdLimit):
	case <-ctx.Done():
	}
}

// holdUntil waits for a condition, and reports whether it came true. It gives up at once if no
// request is being held.
func (h *hold) holdUntil(ctx context.Context, condition func() bool) bool {
	select {
	case <-h.arrived:
	default:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	for pause.For(ctx, 20*time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}
