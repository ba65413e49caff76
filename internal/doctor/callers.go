package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"voucherd/api"
	"voucherd/internal/keyset"
)

const (
	minSecretBytes = 16
	// minDistinctBytes catches a secret that is only padded to its length.
	minDistinctBytes = 5
	// soundHS256Bytes is the size of the hash. A shorter secret is a risk, since any buyer can test guesses
	// offline against their own token.
	soundHS256Bytes = 32

	replaceSecret = "Replace it with the output of `openssl rand -hex 24`; docs/secrets.md has the steps for a running sale."
)

// secret is one that is set, with the flag that has set it.
type secret struct{ flag, value string }

func secretsOf(auth api.Auth) (adminKeys, serviceKeys, jwtSecrets, staffSecrets []secret) {
	pair := func(name, first, second string) []secret {
		both := []secret{{"--" + name, first}, {"--second-" + name, second}}
		return slices.DeleteFunc(both, func(s secret) bool { return s.value == "" })
	}
	return pair("admin-key", auth.AdminKey, auth.SecondAdminKey),
		pair("service-key", auth.ServiceKey, auth.SecondServiceKey),
		pair("jwt-secret", auth.JWTSecret, auth.SecondJWTSecret),
		pair("staff-secret", auth.StaffSecret, auth.SecondStaffSecret)
}

func checkDiffer(some, others []secret) error {
	for _, one := range some {
		for _, other := range others {
			if one.value == other.value {
				return fmt.Errorf("%s must differ from %s", one.flag, other.flag)
			}
		}
	}
	return nil
}

// CheckKeysDiffer refuses a service key that is an admin key too, and a staff secret that is any other secret.
func CheckKeysDiffer(auth api.Auth) error {
	adminKeys, serviceKeys, jwtSecrets, staffSecrets := secretsOf(auth)
	return cmp.Or(checkDiffer(serviceKeys, adminKeys), checkDiffer(staffSecrets, slices.Concat(adminKeys, serviceKeys, jwtSecrets)))
}

// ExamineCallers checks the settings, and fetches the key set.
func ExamineCallers(ctx context.Context, auth api.Auth) []Finding {
	r := &report{store: "callers", findings: ExamineCallerSettings(auth)}
	if auth.JWKSURL != "" {
		r.checkKeySet(ctx, auth.JWKSURL)
	}
	return r.findings
}

// ExamineCallerSettings checks the secrets and what tokens must claim. It quotes no secret.
func ExamineCallerSettings(auth api.Auth) []Finding {
	r := &report{store: "callers"}
	r.checkSecrets(auth)
	if auth.JWKSURL != "" {
		r.checkClaims(auth)
		r.checkKeySetTransport(auth.JWKSURL)
	}
	return r.findings
}

func (r *report) checkSecrets(auth api.Auth) {
	adminKeys, serviceKeys, jwtSecrets, staffSecrets := secretsOf(auth)
	keys := slices.Concat(adminKeys, serviceKeys)
	all := slices.Concat(keys, jwtSecrets, staffSecrets)
	if len(all) == 0 {
		r.note(Unknown, "secrets", "none was given", "Give doctor the same keys and JWT flags as serve.")
		return
	}
	before := len(r.findings)
	for _, s := range all {
		switch {
		case len(s.value) < minSecretBytes:
			r.note(Fail, "secrets", fmt.Sprintf("%s is weak: it is shorter than %d characters", s.flag, minSecretBytes), replaceSecret)
		case distinctBytes(s.value) < minDistinctBytes:
			r.note(Fail, "secrets", s.flag+" is weak: it only repeats a few characters", replaceSecret)
		case len(s.value) < soundHS256Bytes && !slices.Contains(keys, s):
			r.note(Warn, "secrets", fmt.Sprintf("%s is shorter than the %d bytes that HS256 asks for", s.flag, soundHS256Bytes), replaceSecret)
		}
	}
	if err := CheckKeysDiffer(auth); err != nil {
		r.note(Fail, "secrets", err.Error()+", or serve does not start", replaceSecret)
	}
	if err := checkDiffer(jwtSecrets, keys); err != nil {
		r.note(Fail, "secrets", err.Error()+": whoever signs buyers' tokens holds that key too", replaceSecret)
	}
	if len(r.findings) == before {
		r.ok("secrets", "those given are long, and differ")
	}
}

func distinctBytes(text string) int {
	return len(slices.Compact(slices.Sorted(slices.Values([]byte(text)))))
}

// checkClaims only warns if one of the two claims is unset, since some providers' access tokens have no aud.
func (r *report) checkClaims(auth api.Auth) {
	switch {
	case auth.JWTIssuer == "" && auth.JWTAudience == "":
		r.note(Fail, "claims", "--jwks-url is set without --jwt-issuer and --jwt-audience: a provider may sign all its customers' tokens with these keys, so a stranger could sign in as any buyer",
			"Set --jwt-issuer and --jwt-audience to the iss and aud of your buyers' tokens.")
	case auth.JWTIssuer == "":
		r.note(Warn, "claims", "--jwks-url is set without --jwt-issuer: the tokens of any issuer that uses these keys are taken",
			"Set --jwt-issuer to the iss of your buyers' tokens.")
	case auth.JWTAudience == "":
		r.note(Warn, "claims", "--jwks-url is set without --jwt-audience: tokens that the issuer has made for other applications are taken",
			"Set --jwt-audience to the aud of your buyers' tokens. If they have none, make sure that the issuer serves your shop alone.")
	default:
		r.ok("claims", "tokens must name the issuer and the audience")
	}
}

func (r *report) checkKeySetTransport(address string) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" {
		return
	}
	if host := parsed.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		r.note(Warn, "jwks", "--jwks-url is plain HTTP: whoever can change its answer can sign in as any buyer", "Use an https:// URL.")
	}
}

func (r *report) checkKeySet(ctx context.Context, address string) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	const fix = "Set --jwks-url to the jwks_uri of your login server's /.well-known/openid-configuration."
	set, err := keyset.Fetch(ctx, address)
	skipped := strings.Join(set.Skipped, "; ")
	switch {
	case err != nil:
		r.note(Fail, "jwks", "the key set at --jwks-url cannot be fetched: "+err.Error(), fix)
	case set.Len() == 0:
		r.note(Fail, "jwks", strings.TrimSuffix("the key set at --jwks-url has no usable key; "+skipped, "; "), fix)
	case skipped != "":
		r.note(Warn, "jwks", "some keys at --jwks-url cannot be used: "+skipped, "Make sure that buyers' tokens are signed with one of the others.")
	default:
		r.ok("jwks", "usable keys at --jwks-url: %d", set.Len())
	}
}
