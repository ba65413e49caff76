package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/domain"
	"voucherd/internal/staff"
)

// staffVerifier checks staff tokens.
type staffVerifier struct {
	parser  *jwt.Parser
	leeway  time.Duration
	secrets jwt.VerificationKeySet
	revoked []string
}

func newStaffVerifier(config *Config) (*staffVerifier, error) {
	auth := config.Auth
	v := &staffVerifier{
		parser: jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired()),
		leeway: auth.JWTLeeway, revoked: config.StaffRevoked,
	}
	others := []string{auth.AdminKey, auth.SecondAdminKey, auth.ServiceKey, auth.SecondServiceKey, auth.JWTSecret, auth.SecondJWTSecret}
	for _, secret := range nonEmpty(auth.StaffSecret, auth.SecondStaffSecret) {
		if slices.Contains(others, secret) {
			return nil, errors.New("the staff secret must differ from every other secret")
		}
		v.secrets.Keys = append(v.secrets.Keys, []byte(secret))
	}
	return v, nil
}

// staffClaims keeps its claims as raw JSON. So the signature is checked first, and a claim of the wrong
// type then gets an error that names it.
type staffClaims struct {
	commonClaims
	Role   json.RawMessage `json:"role"`
	ShopID json.RawMessage `json:"shop_id"`
}

// verify reports whether a staff secret has signed the token. If one has, the error says why the
// token is refused all the same.
func (v *staffVerifier) verify(token string) (who caller, isStaff bool, err error) {
	if len(v.secrets.Keys) == 0 {
		return caller{}, false, nil
	}
	claims := staffClaims{commonClaims: commonClaims{leeway: v.leeway}}
	_, err = v.parser.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return v.secrets, nil })
	if err != nil && !errors.Is(err, jwt.ErrTokenInvalidClaims) {
		return caller{}, false, nil
	}
	member, claimErr := claims.member()
	if err := cmp.Or(err, claimErr); err != nil {
		return caller{}, true, refusedToken(err)
	}
	if slices.Contains(v.revoked, member.Name) {
		return caller{}, true, refusedToken(errors.New("it has been revoked"))
	}
	return caller{role: role(member.Role), shopID: member.ShopID, actor: domain.Actor(member.Role + ":" + member.Name)}, true, nil
}

func (c *staffClaims) member() (member staff.Member, err error) {
	if member.Name, err = c.subject(); err != nil {
		return member, err
	}
	member.Role, _ = text("role", c.Role) // Check refuses one that is missing or no text.
	if c.ShopID != nil {
		// A login that has failed to find the shop must not give the rights of every shop.
		if member.ShopID, err = trimmedID("shop_id", c.ShopID); err != nil || member.ShopID == "" {
			return member, errors.New("shop_id must name a shop; leave it out for staff of all shops")
		}
	}
	return member, member.Check()
}
