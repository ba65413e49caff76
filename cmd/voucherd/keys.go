package main

import (
	"errors"
	"strings"

	"voucherd/api"
)

type keyFlags struct {
	AdminKey    string `group:"Callers" placeholder:"KEY" help:"The operator's key, which may do everything."`
	ServiceKey  string `group:"Callers" placeholder:"KEY" help:"The key of the shop's backend."`
	JWTSecret   string `group:"Callers" placeholder:"SECRET" name:"jwt-secret" help:"Verifies buyers' HS256 tokens."`
	JWKSURL     string `group:"Callers" placeholder:"URL" name:"jwks-url" help:"Publishes the keys that verify buyers' tokens."`
	JWTIssuer   string `group:"Callers" placeholder:"ISS" name:"jwt-issuer" help:"The iss that tokens must have."`
	JWTAudience string `group:"Callers" placeholder:"AUD" name:"jwt-audience" help:"The aud that tokens must have."`
}

// auth trims the line break that a secret read from a file ends with.
func (f *keyFlags) auth() api.Auth {
	return api.Auth{
		AdminKey: strings.TrimSpace(f.AdminKey), ServiceKey: strings.TrimSpace(f.ServiceKey),
		JWTSecret: strings.TrimRight(f.JWTSecret, "\r\n"), JWKSURL: strings.TrimSpace(f.JWKSURL),
		JWTIssuer: strings.TrimSpace(f.JWTIssuer), JWTAudience: strings.TrimSpace(f.JWTAudience),
	}
}

func (c *serveCommand) checkKeys() error {
	switch auth := c.auth(); auth.AdminKey {
	case "":
		return errors.New("there is no default admin key: set --admin-key or VOUCHERD_ADMIN_KEY, for example to the output of `openssl rand -hex 24`")
	case auth.ServiceKey:
		return errors.New("--service-key must differ from --admin-key")
	}
	return nil
}
