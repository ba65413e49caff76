package api

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"voucherd/domain"
)

func loadDocument(t *testing.T) *openapi3.T {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		t.Fatal(err)
	}
	if err := document.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return document
}

// failingSales answers every command with one error.
type failingSales struct {
	Sales
	err error
}

func (f failingSales) Execute(string, domain.Command) (domain.Answer, error) {
	return domain.Answer{}, f.err
}

type noMetrics struct{ Metrics }

func (noMetrics) Observe(string, string, time.Duration) {}

func newTestHandler(t *testing.T, config Config) http.Handler {
	t.Helper()
	config.Metrics, config.Logger, config.Auth.AdminKey = noMetrics{}, zerolog.Nop(), "admin"
	handler, err := NewHandler(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

func TestDocumentListsExactlyTheRoutes(t *testing.T) {
	documented := map[string]bool{}
	for path, item := range loadDocument(t).Paths.Map() {
		for method := range item.Operations() {
			documented[method+" "+path] = true
		}
	}
	err := chi.Walk(newTestHandler(t, Config{}).(chi.Routes), func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		isPage := path == "/" || strings.HasPrefix(path, "/console")
		if method != http.MethodHead && !isPage && !documented[method+" "+path] {
			t.Errorf("%s %s is not documented", method, path)
		}
		delete(documented, method+" "+path)
		return nil
	})
	if err != nil || len(documented) > 0 {
		t.Errorf("documented and not served: %v, %v", documented, err)
	}
}

func TestDocumentListsExactlyTheErrors(t *testing.T) {
	document := loadDocument(t)
	documented := map[string]int{}
	note := func(status int, response *openapi3.ResponseRef) {
		for _, code := range response.Value.Content["application/problem+json"].Schema.Value.AllOf[1].Value.Properties["code"].Value.Enum {
			documented[code.(string)] = status
		}
	}
	note(http.StatusMethodNotAllowed, document.Components.Responses["MethodNotAllowed"])
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			for text, response := range operation.Responses.Map() {
				if status, _ := strconv.Atoi(text); status >= http.StatusBadRequest {
					note(status, response)
				}
			}
		}
	}
	if !maps.Equal(documented, statusOf) {
		t.Errorf("the document has\n%v\nand the table\n%v", documented, statusOf)
	}
}

// The end-to-end tests validate every reply that a healthy deployment can be made to give.
func TestFailuresMatchTheDocument(t *testing.T) {
	document := loadDocument(t)
	item := document.Paths.Value("/v1/vouchers/{voucher}")
	for _, test := range []struct {
		code  string
		sales Sales
	}{
		{codeInternal, failingSales{err: errors.New("a secret cause")}},
		{codeInternal, nil}, // It panics.
		{codeHalted, failingSales{err: domain.Errorf(domain.ErrHalted, "it is halted")}},
		{codeUnavailable, failingSales{err: domain.Errorf(domain.ErrUnavailable, "it is down")}},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, "/v1/vouchers/xmas", nil), httptest.NewRecorder()
		newTestHandler(t, Config{Sales: test.sales}).ServeHTTP(reply, request)
		body := reply.Body.String()
		if !strings.Contains(body, `"code":"`+test.code+`"`) || strings.Contains(body, "secret") || strings.Contains(body, "goroutine") {
			t.Errorf("want %s without its cause, got %s", test.code, body)
		}
		input := &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: &routers.Route{Spec: document, PathItem: item, Operation: item.Get}},
			Status:                 reply.Code, Header: reply.Header(), Options: &openapi3filter.Options{IncludeResponseStatus: true},
		}
		if err := openapi3filter.ValidateResponse(t.Context(), input.SetBodyBytes([]byte(body))); err != nil {
			t.Errorf("%s: %v", test.code, err)
		}
	}
}
