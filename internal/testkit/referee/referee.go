// Package referee holds the replies that a test gets to openapi.yaml.
package referee

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"voucherd/internal/testkit/rig"
)

// Referee is a transport that fails the test on a reply that the document does not describe.
type Referee struct {
	// OnExchange, if set, is told the operation and the document's objection to the request.
	OnExchange func(route *routers.Route, status int, objection error)

	t      testing.TB
	next   http.RoundTripper
	router routers.Router
}

// New judges the replies that next brings by the document at the given path.
func New(t testing.TB, documentPath string, next http.RoundTripper) *Referee {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromFile(documentPath)
	rig.Check(t, err)
	// The router would match the relative server against whole URLs, find no route, and so let every reply pass.
	document.Servers = nil
	router, err := legacy.NewRouter(document)
	rig.Check(t, err)
	return &Referee{t: t, next: next, router: router}
}

// RoundTrip lets a route pass that the document lacks.
func (r *Referee) RoundTrip(request *http.Request) (*http.Response, error) {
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
	if r.OnExchange != nil {
		if sent.Request.Body = http.NoBody; request.ContentLength > 0 {
			sent.Request.Body, _ = request.GetBody() // It is a string.
		}
		sent.Request.Header.Set("Content-Type", "application/json")
		r.OnExchange(route, response.StatusCode, openapi3filter.ValidateRequest(request.Context(), sent))
	}
	return response, nil
}
