package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"voucherd/internal/staff"
)

type tokenCommand struct {
	Role        string   `required:"" placeholder:"ROLE" help:"viewer, till, support or merchant."`
	Name        string   `required:"" placeholder:"NAME" help:"Who holds the token. Events name them, and so does --staff-revoked."`
	Shop        *string  `placeholder:"ID" help:"Confines the token to one shop. Without it, the token holds for all shops."`
	TTL         spanFlag `name:"ttl" placeholder:"SPAN" default:"12h" help:"How long the token is valid, such as 30m or 90d. Default 12h."`
	StaffSecret string   `placeholder:"SECRET" help:"The secret that the instances verify staff tokens with."`
	Data        string   `placeholder:"DIR" help:"Use the secret that 'voucherd dev' has made in this folder."`
}

func (*tokenCommand) Help() string {
	return `It needs no running instance. A shop's own login can issue the same tokens.

Example:

	VOUCHERD_STAFF_SECRET=… voucherd token --role till --shop A --name till-3 --ttl 12h`
}

func (c *tokenCommand) Run() error {
	token, err := c.sign()
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	_, err = fmt.Println(token)
	return err
}

func (c *tokenCommand) sign() (string, error) {
	secret, err := c.secret()
	if err != nil {
		return "", err
	}
	member := staff.Member{Name: strings.TrimSpace(c.Name), Role: strings.ToLower(strings.TrimSpace(c.Role))}
	if c.Shop != nil {
		// A script's empty variable must not give the rights of every shop.
		if member.ShopID = strings.TrimSpace(*c.Shop); member.ShopID == "" {
			return "", errors.New("--shop is empty; leave it out for a token that holds for all shops")
		}
	}
	token, err := member.Sign(secret, time.Now().Add(time.Duration(c.TTL)))
	if err != nil {
		return "", fmt.Errorf("--role, --name (the token's sub) or --shop is refused: %w", err)
	}
	return token, nil
}

func (c *tokenCommand) secret() (string, error) {
	secret := strings.TrimRight(c.StaffSecret, "\r\n")
	if secret == "" && c.Data != "" {
		keys, err := keysOfDataFlag(c.Data)
		if err != nil {
			return "", err
		}
		secret = keys.StaffSecret
	}
	if secret == "" {
		return "", errors.New("set --staff-secret or VOUCHERD_STAFF_SECRET, or --data to the folder of `voucherd dev`")
	}
	return secret, nil
}
