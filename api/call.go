package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"

	"voucherd/domain"
)

// readTimeout bounds a look-up in Postgres or the log, so that a 503 comes within five seconds.
const readTimeout = 4 * time.Second

// call is one request.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	id     string
	caller caller
	// cutShort is the error that ended a page early. It is only logged.
	cutShort error
}

// handle wraps a handler with what every route needs: a request id, authorisation, metrics and logging.
func (s *server) handle(operation string, needed *permission, handler func(*call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		c := &call{w: w, r: r, id: s.ids.forRequest(r)}
		w.Header()["X-Request-Id"] = []string{c.id}
		outcome := "ok"
		var p *problem
		if err := s.run(c, needed, handler); err != nil {
			p = problemOf(err)
			p.write(c)
			outcome = p.code
		}
		took := time.Since(started)
		s.Metrics.Observe(operation, outcome, took)
		s.logAnswer(c, operation, p, took)
	}
}

func (s *server) run(c *call, needed *permission, handler func(*call) error) (err error) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			panic(cause)
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if needed != mayIgnoreCaller {
		if c.caller, err = s.callers.authorise(c.r, needed); err != nil {
			return err
		}
	}
	return handler(c)
}

var jsonType, noStore, private = []string{"application/json"}, []string{"no-store"}, []string{"private, no-store"}

// send writes a JSON body. Unless the handler has set Cache-Control, the reply is no-store, and for
// a caller with a key or token it is private too.
func (c *call) send(status int, body []byte) {
	header := c.w.Header()
	header["Content-Type"] = jsonType
	if c.r.Method == http.MethodPost { // Every POST needs a key or token.
		c.keepPrivate()
	}
	c.forbidCaching(header)
	c.w.WriteHeader(status)
	_, _ = c.w.Write(append(body, '\n')) // A client that has gone needs no answer.
}

// forbidCaching sets no-store, unless the handler has set Cache-Control. It skips a POST: no cache keeps
// a refused one, and those are most of the answers in a sale.
func (c *call) forbidCaching(header http.Header) {
	switch {
	case c.r.Method == http.MethodPost, header["Cache-Control"] != nil:
	case c.caller.role == anyone:
		header["Cache-Control"] = noStore
	default:
		c.keepPrivate()
	}
}

// keepPrivate marks a reply that shows more than the public may see.
func (c *call) keepPrivate() { c.w.Header()["Cache-Control"] = private }

func sendJSON[T any](c *call, status int, value T) error {
	body, err := json.Marshal(value)
	if err == nil {
		c.send(status, body)
	}
	return err
}

// readFromStore bounds a read from the named store, and makes its failure a 503. A problem
// that the read returns is passed on.
func readFromStore[T any](c *call, store string, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(c.r.Context(), readTimeout)
	defer cancel()
	value, err := read(ctx)
	if _, refused := errors.AsType[*problem](err); err == nil || refused {
		return value, err
	}
	return value, &problem{code: codeUnavailable, detail: store + " is not available", cause: err}
}

const readModel, eventLog = "the read model (Postgres)", "the log"

// voucherID reads the id from the path. A malformed one is a 404, like an unknown one.
func (c *call) voucherID() (string, error) {
	id := chi.URLParam(c.r, "voucher")
	if err := domain.CheckVoucherID("a voucher's id", id); err != nil {
		return "", &problem{code: string(domain.VoucherNotFound), detail: "there is no such voucher: " + err.Error()}
	}
	return id, nil
}

func (c *call) orderID() (domain.ID, error) {
	id, err := domain.ParseID(chi.URLParam(c.r, "order"))
	if err != nil {
		return 0, &problem{code: string(domain.OrderNotFound), detail: "there is no such order: " + err.Error()}
	}
	return id, nil
}

// requestIDs names requests, for finding an error reply in the logs.
type requestIDs struct {
	prefix string
	count  atomic.Uint64
}

func (ids *requestIDs) init() { ids.prefix = rand.Text()[:8] + "-" }

// forRequest returns the id that a proxy has given, if it is plain text, or else a new one.
func (ids *requestIDs) forRequest(r *http.Request) string {
	if given := r.Header["X-Request-Id"]; len(given) == 1 && domain.CheckVoucherID("id", given[0]) == nil {
		return given[0]
	}
	return string(strconv.AppendUint(append(make([]byte, 0, 32), ids.prefix...), ids.count.Add(1), 36))
}
