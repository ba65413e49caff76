package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"github.com/rs/zerolog"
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

type authenticator struct {
	// Digests are compared, so that timing does not even reveal a key's length.
	admin, service [sha256.Size]byte
	tokens         *tokenVerifier
}

func newAuthenticator(ctx context.Context, auth Auth, logger zerolog.Logger) (*authenticator, error) {
	switch auth.AdminKey {
	case "":
		return nil, errors.New("an admin key is required")
	case auth.ServiceKey:
		return nil, errors.New("the admin key and the service key must differ")
	}
	tokens, err := newTokenVerifier(ctx, auth, logger)
	return &authenticator{admin: sha256.Sum256([]byte(auth.AdminKey)), service: sha256.Sum256([]byte(auth.ServiceKey)), tokens: tokens}, err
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
	// An empty credential must be refused here: it would match a service key that is not set.
	if credential == "" || !strings.EqualFold(scheme, "Bearer") {
		return caller{}, &problem{code: codeUnauthenticated, detail: "the header Authorization must be `Bearer` and a key or token"}
	}
	digest := sha256.Sum256([]byte(credential))
	isAdmin, isService := subtle.ConstantTimeCompare(digest[:], a.admin[:]), subtle.ConstantTimeCompare(digest[:], a.service[:])
	switch {
	case isAdmin == 1:
		return caller{role: operator}, nil
	case isService == 1:
		return caller{role: backend}, nil
	case a.tokens == nil || strings.Count(credential, ".") != 2:
		return caller{}, &problem{code: codeUnauthenticated, detail: "the key in Authorization is not known"}
	}
	userID, err := a.tokens.verify(r.Context(), credential)
	return caller{role: buyer, userID: userID}, err
}
