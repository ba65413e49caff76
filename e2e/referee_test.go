package e2e

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"voucherd/internal/testkit/rig"
)

const documentPath = "../api/openapi.yaml"

var documentRouter = sync.OnceValues(func() (routers.Router, error) {
	document, err := openapi3.NewLoader().LoadFromFile(documentPath)
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(document)
})

// referee fails the test on a reply that openapi.yaml does not describe.
type referee struct {
	t      testing.TB
	next   http.RoundTripper
	router routers.Router
	// onExchange, if set, is told the operation and the document's objection to the request.
	onExchange func(route *routers.Route, status int, objection error)
}

func newReferee(t testing.TB, next http.RoundTripper) *referee {
	t.Helper()
	router, err := documentRouter()
	rig.Check(t, err)
	return &referee{t: t, next: next, router: router}
}

func (r *referee) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	route, parameters, unlisted := r.router.FindRoute(request)
	if err != nil || unlisted != nil {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))

	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	sent := &openapi3filter.RequestValidationInput{Request: request.Clone(request.Context()), PathParams: parameters, Route: route, Options: options}
	received := &openapi3filter.ResponseValidationInput{RequestValidationInput: sent, Status: response.StatusCode, Header: response.Header, Options: options}
	if err := openapi3filter.ValidateResponse(request.Context(), received.SetBodyBytes(body)); err != nil {
		r.t.Errorf("%s %s: %d %.500s\nis not as documented: %.1000v", request.Method, request.URL.Path, response.StatusCode, body, err)
	}
	if r.onExchange != nil {
		if sent.Request.Body = http.NoBody; request.ContentLength > 0 {
			sent.Request.Body, _ = request.GetBody() // It is a string.
		}
		sent.Request.Header.Set("Content-Type", "application/json")
		r.onExchange(route, response.StatusCode, openapi3filter.ValidateRequest(request.Context(), sent))
	}
	return response, nil
}
