package draws

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

// doctor changes an answer of 200 to a GET, whose path it is given.
type doctor func(path string, answer *http.Response) error

// startProxy returns the URL of a proxy that has the instance's answers doctored.
func startProxy(t *testing.T, i *rig.Instance, doctors ...doctor) string {
	t.Helper()
	target, err := url.Parse(i.URL)
	rig.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = i.HTTP.Transport
	proxy.ModifyResponse = func(answer *http.Response) error {
		for _, change := range doctors {
			if answer.Request.Method != http.MethodGet || answer.StatusCode != http.StatusOK {
				break
			}
			if err := change(answer.Request.URL.Path, answer); err != nil {
				return err
			}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

// onRoute changes the JSON of the routes whose path ends so.
func onRoute[Body any](suffix string, change func(*Body)) doctor {
	return func(path string, answer *http.Response) error {
		if !strings.HasSuffix(path, suffix) {
			return nil
		}
		var body Body
		if err := json.NewDecoder(answer.Body).Decode(&body); err != nil {
			return err
		}
		change(&body)
		encoded, err := json.Marshal(body)
		setBody(answer, string(encoded))
		return err
	}
}

func setBody(answer *http.Response, body string) {
	answer.Body.Close()
	answer.Header.Del("Content-Length")
	answer.Body, answer.ContentLength = io.NopCloser(strings.NewReader(body)), -1
}

// setInDraw gives a field of the draw another value.
func setInDraw[Value string | int](field string, value Value) doctor {
	return onRoute("/draw", func(draw *map[string]json.RawMessage) { (*draw)[field], _ = json.Marshal(value) })
}
