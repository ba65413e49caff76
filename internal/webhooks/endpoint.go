package webhooks

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"strings"
)

// Endpoint is a receiver of webhooks.
type Endpoint struct {
	// Name is derived from the URL without its user and password. The endpoint's progress is stored under it.
	Name string
	// Label is the URL without anything that may be secret, for logs and operators.
	Label string

	url string
}

// ParseEndpoint reads an endpoint's URL. Its errors do not quote the text, which may have a password anywhere.
func ParseEndpoint(text string) (Endpoint, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil:
		return Endpoint{}, errors.New("it is malformed; characters such as / ? # % in a password must be percent-encoded")
	case address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return Endpoint{}, errors.New("it must be an HTTP or HTTPS URL, such as https://shop.example/hooks")
	case strings.Contains(address.EscapedPath()+address.RawQuery+address.Fragment, "@"):
		return Endpoint{}, errors.New("it has an @ behind the host: percent-encode that, or else the characters / ? # in the password")
	}
	bare := *address
	bare.User, bare.Fragment, bare.Host = nil, "", strings.ToLower(bare.Host)
	if bare.Path == "" {
		bare.Path = "/"
	}
	digest := sha256.Sum256([]byte(bare.String()))
	fingerprint := hex.EncodeToString(digest[:8])
	if bare.RawQuery != "" { // It may hold a token, and may be all that tells two endpoints apart.
		bare.RawQuery = "hidden-" + fingerprint[:6]
	}
	return Endpoint{Name: "webhook-" + fingerprint, Label: bare.String(), url: address.String()}, nil
}

// SenderName names the lease of the endpoint's sender. That of its intake has the endpoint's own name.
func SenderName(endpointName string) string { return endpointName + "-sender" }
