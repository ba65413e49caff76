package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"voucherd/api"
	"voucherd/internal/doctor"
)

type keyFlags struct {
	AdminKey    string `group:"Callers" placeholder:"KEY" help:"The operator's key, which may do everything."`
	ServiceKey  string `group:"Callers" placeholder:"KEY" help:"The key of the shop's backend."`
	JWTSecret   string `group:"Callers" placeholder:"SECRET" name:"jwt-secret" help:"Verifies buyers' HS256 tokens."`
	StaffSecret string `group:"Callers" placeholder:"SECRET" help:"Verifies staff tokens. It must differ from every other secret."`
	JWKSURL     string `group:"Callers" placeholder:"URL" name:"jwks-url" help:"Publishes the keys that verify buyers' tokens."`
	JWTIssuer   string `group:"Callers" placeholder:"ISS" name:"jwt-issuer" help:"The iss that tokens must have."`
	JWTAudience string `group:"Callers" placeholder:"AUD" name:"jwt-audience" help:"The aud that tokens must have."`
}

// auth trims the line break that a secret read from a file ends with.
func (f *keyFlags) auth() api.Auth {
	return api.Auth{
		AdminKey: strings.TrimSpace(f.AdminKey), ServiceKey: strings.TrimSpace(f.ServiceKey),
		JWTSecret: strings.TrimRight(f.JWTSecret, "\r\n"), JWKSURL: strings.TrimSpace(f.JWKSURL),
		StaffSecret: strings.TrimRight(f.StaffSecret, "\r\n"),
		JWTIssuer:   strings.TrimSpace(f.JWTIssuer), JWTAudience: strings.TrimSpace(f.JWTAudience),
	}
}

// keysOfDataFlag reads the keys that `voucherd dev` has made in the folder which --data names.
func keysOfDataFlag(dir string) (keys devKeys, err error) {
	if err := readJSON(filepath.Join(dir, keysFile), &keys); err != nil {
		return keys, fmt.Errorf("--data: %w", err)
	}
	return keys, nil
}

// callerFlags are all the settings with which an instance authenticates its callers.
type callerFlags struct {
	keyFlags
	SecondAdminKey    string        `group:"Callers" placeholder:"KEY" help:"Valid beside --admin-key, while that is replaced."`
	SecondServiceKey  string        `group:"Callers" placeholder:"KEY" help:"Valid beside --service-key, while that is replaced."`
	SecondJWTSecret   string        `group:"Callers" placeholder:"SECRET" name:"second-jwt-secret" help:"Valid beside --jwt-secret, while that is replaced."`
	SecondStaffSecret string        `group:"Callers" placeholder:"SECRET" help:"Valid beside --staff-secret, while that is replaced."`
	StaffRevoked      []string      `group:"Callers" placeholder:"NAME" sep:"none" help:"Refuses the staff tokens with this sub; repeat it, or separate names by commas."`
	JWTLeeway         time.Duration `group:"Callers" placeholder:"SPAN" name:"jwt-leeway" default:"10s" help:"How far the login server's clock may be ahead. It applies to nbf, never to exp. Default 10s."`
	GroupsClaim       string        `group:"Callers" placeholder:"CLAIM" default:"groups" help:"The claim of a buyer's token that lists their groups. Default groups."`
}

func (f *callerFlags) auth() api.Auth {
	auth := f.keyFlags.auth()
	auth.SecondAdminKey = strings.TrimSpace(f.SecondAdminKey)
	auth.SecondServiceKey = strings.TrimSpace(f.SecondServiceKey)
	auth.SecondJWTSecret = strings.TrimRight(f.SecondJWTSecret, "\r\n")
	auth.SecondStaffSecret = strings.TrimRight(f.SecondStaffSecret, "\r\n")
	auth.JWTLeeway, auth.GroupsClaim = f.JWTLeeway, strings.TrimSpace(f.GroupsClaim)
	return auth
}

// checkKeys refuses what an instance cannot start with.
func (f *callerFlags) checkKeys() error {
	auth := f.auth()
	if auth.AdminKey == "" {
		return errors.New("there is no default admin key: set --admin-key or VOUCHERD_ADMIN_KEY, for example to the output of `openssl rand -hex 24`")
	}
	if auth.JWTLeeway < 0 {
		return errors.New("--jwt-leeway must be 0s or more")
	}
	return doctor.CheckKeysDiffer(auth)
}

// warnOfUnsafeKeys logs what doctor would find. The key set reports its own trouble when it is fetched.
func (f *callerFlags) warnOfUnsafeKeys(logger zerolog.Logger) {
	for _, finding := range doctor.ExamineCallerSettings(f.auth()) {
		if finding.Level == doctor.Fail || finding.Level == doctor.Warn {
			logger.Warn().Str("fix", finding.Fix).Msg(finding.Detail)
		}
	}
}
