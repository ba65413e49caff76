package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/prometheus/client_golang/prometheus"

	"voucherd/domain"
	"voucherd/internal/keyset"
)

var publicKeyMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// workerMetrics is a [Metrics] that also counts the failures of background workers.
type workerMetrics interface {
	FailedPasses(worker string) prometheus.Counter
}

// buyerVerifier checks buyers' tokens.
type buyerVerifier struct {
	parser      *jwt.Parser
	leeway      time.Duration
	groupsClaim string
	secrets     jwt.VerificationKeySet
	publicKeys  *keyset.Cache
}

// newBuyerVerifier returns nil if buyers cannot sign in.
func newBuyerVerifier(ctx context.Context, config *Config) (*buyerVerifier, error) {
	auth := config.Auth
	v := &buyerVerifier{leeway: auth.JWTLeeway, groupsClaim: cmp.Or(auth.GroupsClaim, defaultGroupsClaim)}
	for _, secret := range nonEmpty(auth.JWTSecret, auth.SecondJWTSecret) {
		v.secrets.Keys = append(v.secrets.Keys, []byte(secret))
	}
	var methods []string
	if len(v.secrets.Keys) > 0 {
		methods = append(methods, jwt.SigningMethodHS256.Alg())
	}
	if auth.JWKSURL != "" {
		var onFailure func()
		if workers, ok := config.Metrics.(workerMetrics); ok {
			onFailure = workers.FailedPasses("jwks").Inc
		}
		var err error
		if v.publicKeys, err = keyset.NewCache(ctx, auth.JWKSURL, config.Logger, onFailure); err != nil {
			return nil, err
		}
		methods = append(methods, publicKeyMethods...)
	}
	if len(methods) == 0 {
		return nil, nil
	}
	options := []jwt.ParserOption{jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithIssuer(auth.JWTIssuer)}
	if auth.JWTAudience != "" {
		options = append(options, jwt.WithAudience(auth.JWTAudience))
	}
	v.parser = jwt.NewParser(options...)
	return v, nil
}

// commonClaims are those of buyers and staff.
type commonClaims struct {
	jwt.RegisteredClaims
	// Sub hides the embedded Subject, since many shops write a numeric user id as a number.
	Sub    json.RawMessage `json:"sub"`
	leeway time.Duration
}

// GetNotBefore applies the leeway. The parser's own option would also keep expired tokens alive.
func (c *commonClaims) GetNotBefore() (*jwt.NumericDate, error) {
	if c.NotBefore == nil {
		return nil, nil
	}
	return &jwt.NumericDate{Time: c.NotBefore.Add(-c.leeway)}, nil
}

func (c *commonClaims) subject() (string, error) {
	if c.Sub == nil {
		return "", errors.New("sub is missing")
	}
	subject, err := textOrDigits("sub", c.Sub)
	return subject, cmp.Or(err, domain.CheckUserID("sub", subject))
}

func (v *buyerVerifier) verify(token string) (caller, error) {
	claims := buyerClaims{commonClaims: commonClaims{leeway: v.leeway}, groupsClaim: v.groupsClaim}
	var userID string
	_, err := v.parser.ParseWithClaims(token, &claims, v.keysFor)
	switch {
	case errors.Is(err, keyset.ErrUnavailable):
		return caller{}, &problem{code: codeUnavailable, detail: "the shop's signing keys cannot be fetched at the moment", cause: err}
	case errors.Is(err, keyset.ErrUnknownKey):
		err = keyset.ErrUnknownKey
	case err == nil:
		userID, err = claims.subject()
	}
	if err != nil {
		return caller{}, refusedToken(err)
	}
	return caller{role: buyer, actor: domain.ByBuyer, userID: userID, groups: claims.groupsOfBuyer()}, nil
}

func refusedToken(cause error) error {
	reason := strings.TrimPrefix(cause.Error(), jwt.ErrTokenInvalidClaims.Error()+": ")
	return &problem{code: codeUnauthenticated, detail: fmt.Sprintf("the token in Authorization is refused: %.200s", reason)}
}

// keysFor is a [jwt.Keyfunc]. The parser has checked the token's method before.
func (v *buyerVerifier) keysFor(token *jwt.Token) (any, error) {
	if token.Method == jwt.SigningMethodHS256 {
		return v.secrets, nil
	}
	keyID, _ := token.Header["kid"].(string)
	keys, err := v.publicKeys.Find(keyID, token.Method.Alg())
	return jwt.VerificationKeySet{Keys: keys}, err
}
