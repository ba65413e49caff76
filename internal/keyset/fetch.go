// Package keyset fetches the public keys with which a login server signs its tokens (a JWKS), and
// keeps them current.
package keyset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

const maxDocumentBytes = 1 << 20

// Set is what a login server has published.
type Set struct {
	keys []jwkset.JWK
	// Skipped says why each key that cannot be used was left out.
	Skipped []string
}

// Len is the number of usable keys.
func (s Set) Len() int { return len(s.keys) }

// matching returns the keys that may have signed a token. An empty keyID stands for any.
func (s Set) matching(keyID, algorithm string) (found []jwt.VerificationKey) {
	for i := range s.keys {
		described := s.keys[i].Marshal()
		sameID := keyID == "" || described.KID == keyID
		sameAlgorithm := described.ALG == "" || described.ALG.String() == algorithm
		if sameID && sameAlgorithm {
			found = append(found, s.keys[i].Key())
		}
	}
	return found
}

// checkURL refuses an address from which no key set could ever be fetched.
func checkURL(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Host == "" {
		return errors.New("the JWKS URL must begin with https:// or http://")
	}
	return nil
}

// Fetch reads the key set once. Its errors do not quote the address, which may hold a secret.
func Fetch(ctx context.Context, address string) (Set, error) {
	if err := checkURL(address); err != nil {
		return Set{}, err
	}
	document, err := download(ctx, address)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return Set{}, err
	}
	return parse(document)
}

func download(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// Fetches are minutes apart, and a kept connection that has gone silent would cost the next one.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	if len(document) > maxDocumentBytes {
		return nil, errors.New("the answer is over 1 MiB, so it is no key set")
	}
	return document, err
}

func parse(document []byte) (Set, error) {
	var published struct {
		Keys    []json.RawMessage `json:"keys"`
		JWKSURI string            `json:"jwks_uri"`
	}
	err := json.Unmarshal(document, &published)
	switch {
	case published.Keys == nil && published.JWKSURI != "":
		return Set{}, fmt.Errorf("this is an OpenID discovery page; the key set is at its jwks_uri, %.200q", published.JWKSURI)
	case err != nil || published.Keys == nil:
		return Set{}, errors.New(`the answer is no key set, which is a JSON object with the list "keys"`)
	}
	var set Set
	for index, text := range published.Keys {
		key, err := parseKey(text)
		if err != nil {
			set.Skipped = append(set.Skipped, fmt.Sprintf("key %d: %v", index+1, err))
			continue
		}
		set.keys = append(set.keys, key)
	}
	return set, nil
}

// parseKey reads only what verifying needs. Some providers publish malformed certificates and
// thumbprints beside a sound key.
func parseKey(text json.RawMessage) (jwkset.JWK, error) {
	var key struct{ KTY, KID, ALG, CRV, X, Y, N, E string }
	if err := json.Unmarshal(text, &key); err != nil {
		return jwkset.JWK{}, err
	}
	public := jwkset.JWKMarshal{
		KTY: jwkset.KTY(key.KTY), KID: key.KID, ALG: jwkset.ALG(key.ALG), CRV: jwkset.CRV(key.CRV),
		X: key.X, Y: key.Y, N: key.N, E: key.E,
	}
	return jwkset.NewJWKFromMarshal(public, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
}
