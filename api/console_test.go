package api

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func askConsole(t *testing.T, config Config, path, ifNoneMatch string) *httptest.ResponseRecorder {
	t.Helper()
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", ifNoneMatch)
	newTestHandler(t, config).ServeHTTP(reply, request)
	return reply
}

func TestConsoleServesEveryFileToAnyoneUnderItsPolicy(t *testing.T) {
	paths := []string{consolePath}
	err := fs.WalkDir(consoleFiles, "console", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, "/"+name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		reply := askConsole(t, Config{}, path, `"of-another-release"`)
		header := reply.Header()
		if reply.Code != http.StatusOK || reply.Body.Len() == 0 || header.Get("Content-Type") == "" ||
			header.Get("X-Content-Type-Options") != "nosniff" || header.Get("Cache-Control") != "no-cache" {
			t.Errorf("%s: %d %v", path, reply.Code, header)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		if again := askConsole(t, Config{}, path, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d", path, again.Code)
		}
	}
}

func TestConsoleIsFoundFromTheRoot(t *testing.T) {
	for _, path := range []string{"/", "/console"} {
		if reply := askConsole(t, Config{}, path, ""); reply.Code != http.StatusFound || reply.Header().Get("Location") != consolePath {
			t.Errorf("%s: %d %v", path, reply.Code, reply.Header())
		}
	}
}

func TestConsoleServesNothingElse(t *testing.T) {
	for _, path := range []string{"/console/missing.js", "/console/js", "/console/js/", "/console/../console.go"} {
		if reply := askConsole(t, Config{}, path, ""); reply.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, reply.Code)
		}
	}
	if reply := askConsole(t, Config{ProbesOnly: true}, consolePath, ""); reply.Code != http.StatusNotFound {
		t.Errorf("an instance without the api role answers %d", reply.Code)
	}
}
