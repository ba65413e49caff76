package api

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed console
var consoleFiles embed.FS

const consolePath = "/console/"

// consolePolicy allows the console's own files and calls, and nothing inline. Since it allows no
// Trusted Types policy, a script cannot turn a string into markup even by mistake.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consoleTypes replaces the host's table of MIME types, which may give scripts a type that browsers refuse.
var consoleTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	"":      "text/plain; charset=utf-8",
}

func (s *server) routeConsole(get func(path string, handler http.HandlerFunc)) {
	redirect := s.handle("static", mayIgnoreCaller, func(c *call) error {
		http.Redirect(c.w, c.r, consolePath, http.StatusFound)
		return nil
	})
	get("/", redirect)
	get("/console", redirect)
	get(consolePath+"*", s.handle("static", mayIgnoreCaller, serveConsole))
}

func serveConsole(c *call) error {
	name := strings.TrimPrefix(c.r.URL.Path, "/")
	if c.r.URL.Path == consolePath {
		name += "index.html"
	}
	content, err := consoleFiles.ReadFile(name)
	if err != nil {
		return &problem{code: codeNotFound, detail: "the console has no such file; it is at " + consolePath}
	}
	header := c.w.Header()
	header.Set("Content-Type", consoleTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", consolePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// The names carry no version, so a browser has to ask each time, or it would mix two releases.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(c.w, c.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
