package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/internal/testkit/rig"
)

// loginServer publishes a key set. It answers 502 while it has none.
type loginServer struct {
	*httptest.Server
	document atomic.Pointer[string]
	delay    atomic.Int64
	fetches  atomic.Int64
}

func newLoginServer(t *testing.T) *loginServer {
	l := &loginServer{}
	l.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		l.fetches.Add(1)
		time.Sleep(time.Duration(l.delay.Load()))
		if document := l.document.Load(); document != nil {
			fmt.Fprint(w, *document)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(l.Close)
	return l
}

func (l *loginServer) publish(document string) { l.document.Store(&document) }

// serveBuyers returns a function that orders once with a token, and does not retry.
func (l *loginServer) serveBuyers(d *rig.Deployment, flags ...string) func(token string) rig.Reply {
	s := serve(d, append(flags, "--jwks-url", l.URL, "--jwt-issuer", "the-shop", "--jwt-audience", "voucherd")...)
	s.Create(`{"id":"v","kind":"ordinary","title":"t"}`)
	return func(token string) rig.Reply {
		return s.Do(rig.Request{Method: http.MethodPost, Path: "/v1/vouchers/v/orders", Key: token})
	}
}

func TestAMalformedKeyOrThumbprintSpoilsNoOtherKey(t *testing.T) {
	d, login := rig.AnyBroker(t), newLoginServer(t)
	good, document := newKeySet(t, "good")
	private := good.key.(ed25519.PrivateKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, private.Public(), private)
	rig.Check(t, err)
	login.publish(strings.Replace(document, `[{`, fmt.Sprintf(`[{"kty":"RSA","kid":"bad","n":"?","e":"AQAB"},{"kty":7},{"alg":"EdDSA","x5c":[%q],"x5t":"not a digest",`,
		base64.StdEncoding.EncodeToString(certificate)), 1))
	login.serveBuyers(d)(good.token(t, nil)).Want(t, "201")
}

func TestACrowdWithANewKeySharesOneSlowFetch(t *testing.T) {
	d, login := rig.AnyBroker(t), newLoginServer(t)
	old, document := newKeySet(t, "old")
	login.publish(document)
	order := login.serveBuyers(d)
	order(old.token(t, nil)).Want(t, "201")

	fresh, document := newKeySet(t, "new")
	var tokens []string
	for n := range 50 {
		tokens = append(tokens, fresh.token(t, jwt.MapClaims{"sub": buyer(n)}))
	}
	login.publish(document)
	login.delay.Store(int64(1500 * time.Millisecond))
	wantOutcomes(t, rig.AtOnce(len(tokens), func(n int) rig.Reply { return order(tokens[n]) }), map[string]int{"201": len(tokens)})
	// One at the start, one for the crowd, and perhaps one for those who came during that.
	if fetches := login.fetches.Load(); fetches > 3 {
		t.Errorf("the key set was fetched %d times", fetches)
	}
}

func TestAFailedFetchRefusesNoToken(t *testing.T) {
	d, login := rig.AnyBroker(t), newLoginServer(t)
	known, document := newKeySet(t, "known")
	unknown, _ := newKeySet(t, "unknown")
	login.publish(document)
	order := login.serveBuyers(d)
	order(known.token(t, nil)).Want(t, "201")

	for _, failing := range []*string{nil, new(`{"error":"try later"}`)} {
		login.document.Store(failing)
		order(unknown.token(t, nil)).Want(t, "unavailable")
		order(known.token(t, nil)).Want(t, "201")
	}
	login.publish(document)
	order(unknown.token(t, nil)).Want(t, "unauthenticated")
}

func TestLeewayIsForNotBeforeAlone(t *testing.T) {
	d, login := rig.AnyBroker(t), newLoginServer(t)
	public, document := newKeySet(t, "k")
	login.publish(document)
	byDefault, generous := login.serveBuyers(d), login.serveBuyers(d, "--jwt-leeway", "1h")
	in := func(span time.Duration) int64 { return time.Now().Add(span).Unix() }
	for _, shop := range []signer{public, {jwt.SigningMethodHS256, []byte(rig.JWTSecret), ""}} {
		byDefault(shop.token(t, jwt.MapClaims{"nbf": in(9 * time.Second)})).Want(t, "201")
		byDefault(shop.token(t, jwt.MapClaims{"nbf": in(5 * time.Minute)})).Want(t, "unauthenticated")
		generous(shop.token(t, jwt.MapClaims{"nbf": in(5 * time.Minute)})).Want(t, "201")
		generous(shop.token(t, jwt.MapClaims{"exp": in(-time.Second)})).Want(t, "unauthenticated")
	}
}
