package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/internal/testkit/rig"
)

func callersRights(t *testing.T, _ *rig.Deployment, s shop) {
	s.flash("rights", 5)
	order := "/v1/vouchers/rights/orders/" + s.win(t, "rights", "owner")
	callers := []string{"", rig.Token(t, "stranger"), rig.ServiceKey, rig.AdminKey}
	const anyone, buyers, backend, operator = 0, 1, 2, 3
	for _, route := range []struct {
		method, path string
		least        int
	}{
		{"GET", "/v1/vouchers", anyone}, {"GET", "/v1/vouchers/rights", anyone}, {"GET", "/v1/time", anyone},
		{"POST", "/v1/vouchers/rights/orders", buyers}, {"GET", order, buyers}, {"POST", order + "/cancel", buyers},
		{"GET", "/v1/orders", buyers}, {"GET", "/v1/orders/1", buyers},
		{"POST", order + "/pay", backend}, {"POST", order + "/redeem", backend}, {"POST", order + "/refund", backend},
		{"POST", "/v1/vouchers", operator}, {"PATCH", "/v1/vouchers/rights", operator}, {"GET", "/v1/vouchers/rights/events", operator},
		{"GET", order + "/events", backend}, {"GET", "/v1/vouchers/rights/status", operator}, {"GET", "/v1/status", operator}, {"GET", "/metrics", operator},
	} {
		for rank, key := range callers {
			got, want := s.send(rig.Request{Method: route.method, Path: route.path, Key: key}).Outcome(), "admitted"
			if got != "unauthenticated" && got != "forbidden" {
				got = "admitted"
			}
			if rank < route.least {
				want = []string{"unauthenticated", "forbidden"}[min(rank, 1)]
			}
			rig.Equal(t, fmt.Sprint(route.method, " ", route.path, " as caller ", rank), got, want)
		}
	}
	rig.Equal(t, "WWW-Authenticate", s.get(order, rig.AdminKey+"x").Want(t, "unauthenticated").Header.Get("WWW-Authenticate"), "Bearer")
	contains(t, s.post("/v1/vouchers/rights/orders", rig.ServiceKey, "").Want(t, "invalid_request").Get("detail"), "X-User-ID")
}

func buyersSeeOnlyTheirOwn(t *testing.T, d *rig.Deployment, s shop) {
	s.flash("own", 5)
	alice, bob := rig.Token(t, "own-alice"), rig.Token(t, "own-bob")
	request := rig.Request{Method: http.MethodPost, Path: "/v1/vouchers/own/orders", Key: alice, Header: map[string]string{"Idempotency-Key": "k"}}
	order := s.send(request).Want(t, "201")
	rig.Equal(t, "user_id", order.Get("user_id"), "own-alice")
	request.Header["X-User-ID"] = "own-bob"
	s.send(request).Want(t, "forbidden")
	d.AwaitProjected("own")

	for _, path := range []string{order.Header.Get("Location"), "/v1/orders/" + order.Get("id")} {
		s.get(path, bob).Want(t, "order_not_found")
		s.get(path, alice).Want(t, "200")
	}
	rig.Equal(t, "bob's orders", s.get("/v1/orders", bob).Get("items"), "[]")
	contains(t, s.get("/v1/orders", alice).Get("items"), order.Get("id"))
	s.get("/v1/orders?user_id=own-alice", bob).Want(t, "forbidden")
	s.post(order.Header.Get("Location")+"/cancel", bob, "").Want(t, "order_not_found")
	s.post(order.Header.Get("Location")+"/cancel", alice, "").Want(t, "200")
}

// signer makes a shop's tokens.
type signer struct {
	method jwt.SigningMethod
	key    any
	keyID  string
}

// token has good claims, but for the changes; a nil one leaves its claim out.
func (s signer) token(t *testing.T, changes jwt.MapClaims) string {
	t.Helper()
	claims := jwt.MapClaims{"sub": "alice", "iss": "the-shop", "aud": "voucherd", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(s.method, claims)
	token.Header["kid"] = s.keyID
	signed, err := token.SignedString(s.key)
	rig.Check(t, err)
	return signed
}

func newKeySet(t *testing.T, keyID string) (signer, string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	rig.Check(t, err)
	return signer{jwt.SigningMethodEdDSA, private, keyID},
		fmt.Sprintf(`{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, keyID, base64.RawURLEncoding.EncodeToString(public))
}

func TestTokens(t *testing.T) {
	d := rig.AnyBroker(t)
	login := newLoginServer(t)
	s := serve(d, "--jwks-url", login.URL, "--jwt-issuer", "the-shop", "--jwt-audience", "voucherd")
	s.Create(`{"id":"v","kind":"ordinary","title":"t"}`)
	order := func(token string) rig.Reply { return s.post("/v1/vouchers/v/orders", token, "") }

	first, keySet := newKeySet(t, "first")
	s.Do(rig.Request{Path: "/v1/orders", Key: first.token(t, nil)}).Want(t, "unavailable")
	login.publish(keySet)

	for _, good := range []signer{first, {jwt.SigningMethodHS256, []byte(rig.JWTSecret), ""}} {
		rig.Equal(t, "user_id", order(good.token(t, nil)).Want(t, "201").Get("user_id"), "alice")
		rig.Equal(t, "a numeric sub", order(good.token(t, jwt.MapClaims{"sub": 636507967185264641, "aud": []string{"web", "voucherd"}})).Get("user_id"), "636507967185264641")
		for reason, changes := range map[string][]jwt.MapClaims{
			"exp": {{"exp": nil}, {"exp": time.Now().Add(-time.Hour).Unix()}},
			"iss": {{"iss": nil}, {"iss": "another"}},
			"aud": {{"aud": nil}, {"aud": "another"}},
			"sub": {{"sub": nil}, {"sub": ""}, {"sub": "a\tb"}},
			"yet": {{"nbf": time.Now().Add(time.Hour).Unix()}},
		} {
			for _, change := range changes {
				contains(t, order(good.token(t, change)).Want(t, "unauthenticated").Get("detail"), reason)
			}
		}
	}
	unpublished, _ := newKeySet(t, "first")
	for _, bad := range []signer{
		unpublished,
		{jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, ""},
		{jwt.SigningMethodHS256, []byte("another secret"), ""},
		{jwt.SigningMethodHS512, []byte(rig.JWTSecret), ""},
	} {
		order(bad.token(t, nil)).Want(t, "unauthenticated")
	}

	second, rotated := newKeySet(t, "second")
	login.publish(rotated)
	order(second.token(t, nil)).Want(t, "201")
	order(first.token(t, nil)).Want(t, "unauthenticated")
}

const shopOrigin = "https://shop.example"

func crossOrigin(t *testing.T, _ *rig.Deployment, s shop) {
	for origin, allowed := range map[string]string{shopOrigin: shopOrigin, "https://other.example": ""} {
		preflight := s.send(rig.Request{Method: http.MethodOptions, Path: "/v1/vouchers/v/orders", Header: map[string]string{
			"Origin": origin, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,idempotency-key",
		}})
		rig.Equal(t, "the preflight of "+origin, preflight.Header.Get("Access-Control-Allow-Origin"), allowed)
		refusal := s.send(rig.Request{Path: "/v1/orders", Header: map[string]string{"Origin": origin}}).Want(t, "unauthenticated")
		rig.Equal(t, "an error to "+origin, refusal.Header.Get("Access-Control-Allow-Origin"), allowed)
		if allowed != "" {
			contains(t, preflight.Header.Get("Access-Control-Allow-Headers"), "Authorization", "Idempotency-Key")
			contains(t, refusal.Header.Get("Access-Control-Expose-Headers"), "Retry-After", "Location")
		}
	}
}
