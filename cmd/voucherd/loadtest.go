package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/api"
	"voucherd/internal/loadtest"
)

type loadtestCommand struct {
	URL         []string      `required:"" placeholder:"URL" help:"Where voucherd serves; repeat it to spread the buyers over several."`
	Stock       int           `default:"1000" placeholder:"N" help:"Units to sell. Default 1000."`
	Users       int           `default:"10000" placeholder:"N" help:"Distinct buyers, who order once each. Default 10000."`
	Connections int           `default:"200" placeholder:"N" help:"Buyers in flight at most. Default 200."`
	Rate        float64       `placeholder:"N" help:"Buyers a second, with latency counted from when each was due. Default: flat out."`
	Patience    time.Duration `default:"30s" placeholder:"SPAN" help:"How long a buyer retries, and Postgres may stand still. Default 30s."`
	Tokens      bool          `help:"Order with buyers' tokens, signed with --jwt-secret, and not with a key."`
	Draw        bool          `help:"Rehearse a draw: the buyers enter, and then it is held and verified."`
	JSON        bool          `name:"json" help:"Print JSON in place of the report."`
	Data        string        `group:"Callers" placeholder:"DIR" help:"Take the keys of the 'voucherd dev' on this folder."`
	keyFlags
	chainFlag
}

func (*loadtestCommand) Help() string {
	return `It creates a voucher named rehearsal-…, which stays in the log for good, sells it and pauses it. It exits with 0 if every buyer was answered and nothing was oversold, doubled or lost, 1 if not, and 2 if it could not tell. With --draw it exits with 0 if every ticket is in the draw, the draw verifies, and each winner has an order.

Example:

	voucherd loadtest --url http://127.0.0.1:8080 --stock 1000 --users 50000 --data voucherd-data`
}

func (c *loadtestCommand) Run(ctx context.Context) error {
	config, err := c.config()
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	bar := newProgress("loadtest", "buyers")
	config.OnProgress = bar.set
	result, err := loadtest.Run(ctx, config)
	bar.finish()
	switch {
	case err != nil:
	case c.JSON:
		err = json.NewEncoder(os.Stdout).Encode(result)
	default:
		err = result.Print(os.Stdout)
	}
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	if !result.Passed {
		return exitError{status: exitFailed}
	}
	return nil
}

func (c *loadtestCommand) config() (loadtest.Config, error) {
	if c.Data != "" {
		keys, err := keysOfDataFlag(c.Data)
		if err != nil {
			return loadtest.Config{}, err
		}
		c.AdminKey = cmp.Or(c.AdminKey, keys.AdminKey)
		c.ServiceKey = cmp.Or(c.ServiceKey, keys.ServiceKey)
		c.JWTSecret = cmp.Or(c.JWTSecret, keys.JWTSecret)
	}
	auth := c.auth()
	config := loadtest.Config{
		Stock: c.Stock, Users: c.Users, Connections: c.Connections, Rate: c.Rate, Patience: c.Patience, Draw: c.Draw,
		AdminKey: auth.AdminKey, ServiceKey: auth.ServiceKey,
	}
	switch {
	case auth.AdminKey == "":
		return config, errors.New("the rehearsal voucher needs --admin-key or VOUCHERD_ADMIN_KEY")
	case c.Stock < 0:
		return config, errors.New("--stock must be 0 or more")
	case c.Users < 1 || c.Users > 50_000_000:
		return config, errors.New("--users must be from 1 to 50000000")
	case c.Connections < 1 || c.Connections > 50_000:
		return config, errors.New("--connections must be from 1 to 50000")
	case !(c.Rate >= 0):
		return config, errors.New("--rate must be a number of buyers a second")
	case c.Patience <= 0:
		return config, errors.New("--patience must be a span such as 30s")
	case c.Tokens && auth.JWTSecret == "":
		return config, errors.New("--tokens needs --jwt-secret")
	case c.Tokens:
		config.Token = func(userID string) (string, error) { return signToken(auth, userID) }
	}
	for _, address := range c.URL {
		address, err := serviceURL(address)
		if err != nil {
			return config, err
		}
		config.URLs = append(config.URLs, address)
	}
	var err error
	if c.Draw {
		config.Chain, err = c.chain()
	}
	return config, err
}

func signToken(auth api.Auth, userID string) (string, error) {
	claims := jwt.RegisteredClaims{Subject: userID, Issuer: auth.JWTIssuer, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	if auth.JWTAudience != "" {
		claims.Audience = jwt.ClaimStrings{auth.JWTAudience}
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(auth.JWTSecret))
}
