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

	"voucherd/domain"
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
	// StaffSecret verifies staff tokens. It must differ from every other secret.
	StaffSecret       string
	SecondStaffSecret string
	// JWTLeeway is how far ahead a token's nbf may be. It never applies to exp.
	JWTLeeway time.Duration
	// GroupsClaim is the claim that has a buyer's groups. If it is empty, that is "groups".
	GroupsClaim string
}

func nonEmpty(secrets ...string) []string {
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

type caller struct {
	role  role
	actor domain.Actor
	// userID and groups are set for a buyer, who sees no other buyer's orders.
	userID string
	groups domain.Groups
	// shopID is set for the staff of one shop, who see no other shop's orders.
	shopID string
}

// command returns a command that names the caller, and is confined to the caller's own orders or shop.
func (who caller) command(action domain.Action) domain.Command {
	return domain.Command{Action: action, Actor: who.actor, UserID: who.userID, Groups: who.groups, ShopID: who.shopID, AsTill: who.role == till}
}

func (who caller) sees(order *domain.Order) bool {
	return (who.userID == "" || who.userID == order.UserID) && who.seesShop(order.ShopID)
}

func (who caller) seesShop(shopID string) bool { return who.shopID == "" || who.shopID == shopID }

// seesPrivate says whether the caller is shown more of a voucher than the public is.
func (who caller) seesPrivate(terms *domain.Terms) bool {
	return mayReadPrivate.admits(who) && terms.RefusalForShop(who.shopID) == ""
}

// keyRing holds one role's keys as digests, so that timing does not even reveal a key's length.
type keyRing [][sha256.Size]byte

func newKeyRing(keys ...string) (ring keyRing) {
	for _, key := range nonEmpty(keys...) {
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
	buyers         *buyerVerifier
	staff          *staffVerifier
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
	staff, err := newStaffVerifier(config)
	if err != nil {
		return nil, err
	}
	buyers, err := newBuyerVerifier(ctx, config)
	return &authenticator{admin: admin, service: service, buyers: buyers, staff: staff}, err
}

func (a *authenticator) authorise(r *http.Request, needed *permission) (who caller, err error) {
	if needed.admits(caller{role: anyone}) {
		return a.identifyOrPublic(bearerOf(r))
	}
	who, err = a.identify(bearerOf(r))
	switch {
	case err != nil:
		return who, err
	case !needed.admits(who):
		return who, needed.refusal()
	}
	who.actor, err = who.namedActor(r.Header["X-Actor"])
	return who, err
}

// bearerOf returns the request's key or token, or the empty text.
func bearerOf(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

func isToken(credential string) bool { return strings.Count(credential, ".") == 2 }

func (a *authenticator) identify(credential string) (caller, error) {
	if credential == "" {
		return caller{}, &problem{code: codeUnauthenticated, detail: "the header Authorization must be `Bearer` and a key or token"}
	}
	if who, isKey := a.identifyKey(credential); isKey {
		return who, nil
	}
	var refusal error = &problem{code: codeUnauthenticated, detail: "the key in Authorization is not known"}
	if a.buyers != nil && isToken(credential) { // Buyers come first, since most tokens are theirs.
		who, err := a.buyers.verify(credential)
		if err == nil {
			return who, nil
		}
		refusal = err
	}
	if who, isStaff, err := a.staff.verify(credential); isStaff {
		return who, err
	}
	return caller{}, refusal
}

// identifyOrPublic is for a route that anyone may use. It recognises keys and staff tokens. Any other
// credential, a buyer's token too, counts as none and is no error.
func (a *authenticator) identifyOrPublic(credential string) (caller, error) {
	if credential == "" {
		return caller{}, nil
	}
	if who, isKey := a.identifyKey(credential); isKey {
		return who, nil
	}
	who, _, err := a.staff.verify(credential)
	return who, err
}

func (a *authenticator) identifyKey(credential string) (who caller, isKey bool) {
	digest := sha256.Sum256([]byte(credential))
	switch {
	case a.admin.has(digest):
		return caller{role: operator, actor: domain.ByOperator}, true
	case a.service.has(digest):
		return caller{role: backend, actor: domain.ByBackend}, true
	}
	return caller{}, false
}

// namedActor adds the name from the header X-Actor.
func (who caller) namedActor(names []string) (domain.Actor, error) {
	switch {
	case len(names) > 1:
		return "", invalid("X-Actor is given twice")
	case len(names) == 0 || names[0] == "":
		return who.actor, nil
	case who.role != backend && who.role != operator:
		return "", &problem{code: codeForbidden, detail: "a token names its own actor: X-Actor needs the service key or the admin key"}
	}
	return who.actor + ":" + domain.Actor(names[0]), domain.CheckUserID("X-Actor", names[0])
}
