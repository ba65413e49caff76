package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"voucherd/domain"
)

var publicKeyMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// tokenVerifier checks the shop's JWTs.
type tokenVerifier struct {
	parser *jwt.Parser
	secret []byte
	keySet keyfunc.Keyfunc
}

// newTokenVerifier returns nil if buyers cannot sign in.
func newTokenVerifier(ctx context.Context, auth Auth, logger zerolog.Logger) (*tokenVerifier, error) {
	v := &tokenVerifier{secret: []byte(auth.JWTSecret)}
	var methods []string
	if auth.JWTSecret != "" {
		methods = append(methods, jwt.SigningMethodHS256.Alg())
	}
	if auth.JWKSURL != "" {
		var err error
		if v.keySet, err = fetchKeySet(ctx, auth.JWKSURL, logger); err != nil {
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

// fetchKeySet starts even if the keys cannot be had yet. A token with an unknown key id fetches
// them again, but no more than once in two seconds.
func fetchKeySet(ctx context.Context, address string, logger zerolog.Logger) (keyfunc.Keyfunc, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Host == "" {
		return nil, errors.New("the JWKS URL must begin with https:// or http://")
	}
	return keyfunc.NewDefaultOverrideCtx(ctx, []string{address}, keyfunc.Override{
		HTTPTimeout:       3 * time.Second,
		RefreshInterval:   5 * time.Minute,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(2*time.Second), 1),
		RateLimitWaitMax:  time.Second,
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) {
				if failure, ok := errors.AsType[*url.Error](err); ok {
					err = failure.Err // The URL may hold a secret.
				}
				logger.Warn().Err(err).Msg("could not fetch the signing keys from --jwks-url")
			}
		},
	})
}

type buyerClaims struct {
	jwt.RegisteredClaims
	// Sub hides the embedded Subject, since many shops write a numeric user id as a number.
	Sub json.RawMessage `json:"sub"`
}

func (v *tokenVerifier) verify(ctx context.Context, token string) (userID string, err error) {
	var claims buyerClaims
	_, err = v.parser.ParseWithClaims(token, &claims, func(t *jwt.Token) (any, error) {
		if t.Method == jwt.SigningMethodHS256 {
			return v.secret, nil
		}
		return v.keySet.KeyfuncCtx(ctx)(t)
	})
	switch {
	case errors.Is(err, jwt.ErrTokenUnverifiable) && v.keySet != nil:
		if keys, _ := v.keySet.Storage().KeyReadAll(ctx); len(keys) == 0 {
			return "", &problem{code: codeUnavailable, detail: "the shop's signing keys have not been fetched yet", cause: err}
		}
		err = errors.New("its signing key is not known")
	case err == nil && claims.Sub == nil:
		err = errors.New("sub is missing")
	case err == nil:
		if userID, err = textOrDigits("sub", claims.Sub); err == nil {
			err = domain.CheckUserID("sub", userID)
		}
	}
	if err != nil {
		reason := strings.TrimPrefix(err.Error(), jwt.ErrTokenInvalidClaims.Error()+": ")
		return "", &problem{code: codeUnauthenticated, detail: fmt.Sprintf("the token in Authorization is refused: %.200s", reason)}
	}
	return userID, nil
}
