package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Auth holds the keys and token settings that callers are checked against. Only AdminKey is required.
type Auth struct {
	AdminKey   string
	ServiceKey string
	// JWTSecret verifies buyers' HS256 tokens, and JWKSURL those signed with a private key.
	JWTSecret string
	JWKSURL   string
	// JWTIssuer and JWTAudience, if set, must match the token's.
	JWTIssuer   string
	JWTAudience string
	// Each second secret is valid beside the first, so that callers can move from one to the other.
	SecondAdminKey   string
	SecondServiceKey string
	SecondJWTSecret  string
	// JWTLeeway is how far ahead a token's nbf may be. It never applies to exp.
	JWTLeeway time.Duration
}

func thoseSet(secrets ...string) []string {
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// role is ordered: each role has all the rights of the lower ones.
type role int

const (
	anyone role = iota
	buyer
	backend
	operator
)

type caller struct {
	role role
	// userID is set for a buyer, who sees no other buyer's orders.
	userID string
}

// keyRing holds one role's keys as digests, so that timing does not even reveal a key's length.
type keyRing [][sha256.Size]byte

func newKeyRing(keys ...string) (ring keyRing) {
	for _, key := range thoseSet(keys...) {
		ring = append(ring, sha256.Sum256([]byte(key)))
	}
	return ring
}

func (r keyRing) has(digest [sha256.Size]byte) bool {
	for i := range r {
		if subtle.ConstantTimeCompare(digest[:], r[i][:]) == 1 {
			return true
		}
	}
	return false
}

type authenticator struct {
	admin, service keyRing
	tokens         *tokenVerifier
}

func newAuthenticator(ctx context.Context, config *Config) (*authenticator, error) {
	auth := config.Auth
	admin := newKeyRing(auth.AdminKey, auth.SecondAdminKey)
	service := newKeyRing(auth.ServiceKey, auth.SecondServiceKey)
	switch {
	case auth.AdminKey == "":
		return nil, errors.New("an admin key is required")
	case slices.ContainsFunc(service, admin.has):
		return nil, errors.New("the admin key and the service key must differ")
	}
	tokens, err := newTokenVerifier(ctx, config)
	return &authenticator{admin: admin, service: service, tokens: tokens}, err
}

func (a *authenticator) authorise(r *http.Request, minRole role) (caller, error) {
	who, err := a.identify(r)
	switch {
	case err != nil || who.role >= minRole:
		return who, err
	case minRole == operator:
		return who, &problem{code: codeForbidden, detail: "this needs the admin key"}
	default:
		return who, &problem{code: codeForbidden, detail: "this needs the service key or the admin key"}
	}
}

func (a *authenticator) identify(r *http.Request) (caller, error) {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	credential = strings.TrimSpace(credential)
	if credential == "" || !strings.EqualFold(scheme, "Bearer") {
		return caller{}, &problem{code: codeUnauthenticated, detail: "the header Authorization must be `Bearer` and a key or token"}
	}
	digest := sha256.Sum256([]byte(credential))
	switch {
	case a.admin.has(digest):
		return caller{role: operator}, nil
	case a.service.has(digest):
		return caller{role: backend}, nil
	case a.tokens == nil || strings.Count(credential, ".") != 2:
		return caller{}, &problem{code: codeUnauthenticated, detail: "the key in Authorization is not known"}
	}
	userID, err := a.tokens.verify(credential)
	return caller{role: buyer, userID: userID}, err
}
