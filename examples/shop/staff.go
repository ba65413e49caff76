package main

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// staffToken is what your staff's login would sign. It holds for one role in one shop.
func staffToken(secret, role, shopID string) (string, error) {
	claims := struct {
		jwt.RegisteredClaims
		Role   string `json:"role"`
		ShopID string `json:"shop_id"`
	}{Role: role, ShopID: shopID}
	claims.Subject = shopID + "-" + role // Events name it as their actor. Give each person and till their own.
	claims.ExpiresAt = jwt.NewNumericDate(time.Now().Add(sessionLength))
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
}

// printLinks prints the shop's address, and links that sign its staff in to voucherd's console.
func printLinks(config settings, shopURL string) error {
	staff := []struct{ job, role, shopID string }{
		{"Cashier", "till", cafe},
		{"Support", "support", cafe},
		{"Merchant", "merchant", cafe},
		{"Cashier", "till", cinema},
	}
	var links strings.Builder
	for _, member := range staff {
		token, err := staffToken(config.staffSecret, member.role, member.shopID)
		if err != nil {
			return err
		}
		fmt.Fprintf(&links, "  %s of %s\n  %s/console/#key=%s\n\n", member.job, shopName(member.shopID), config.voucherdURL, url.QueryEscape(token))
	}
	_, err := fmt.Printf("\nThe console, for the staff:\n\n%sThe example shop is open, and its flash sale begins in %s:\n\n  %s\n\n",
		links.String(), config.schedule.opensIn, shopURL)
	return err
}
