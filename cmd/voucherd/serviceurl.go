package main

import (
	"fmt"
	"net/url"
	"strings"
)

// serviceURL reads a --url as people type it. The result has a scheme, and no slash at its end.
func serviceURL(address string) (string, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || strings.ContainsAny(address, "?#") {
		return "", fmt.Errorf("--url %q must look like http://127.0.0.1:8080", address)
	}
	return strings.TrimRight(address, "/"), nil
}
