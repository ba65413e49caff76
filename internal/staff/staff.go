// Package staff says what a staff token holds, and signs one. The API verifies them, and says what each role may do.
package staff

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/domain"
)

// roles are those that a token may have.
var roles = []string{"viewer", "till", "support", "merchant"}

// Member is whom a token names.
type Member struct {
	Name, Role string
	// ShopID is empty for staff of the whole marketplace.
	ShopID string
}

// Check names the first claim at fault.
func (m Member) Check() error {
	if !slices.Contains(roles, m.Role) {
		return fmt.Errorf("role must be one of %s", strings.Join(roles, ", "))
	}
	if m.ShopID != strings.TrimSpace(m.ShopID) {
		return errors.New("shop_id must not begin or end with a space")
	}
	if err := domain.CheckShopID(m.ShopID); err != nil {
		return err
	}
	return domain.CheckUserID("sub", m.Name)
}

// Sign returns a token that is valid until the given time.
func (m Member) Sign(secret string, until time.Time) (string, error) {
	if err := m.Check(); err != nil {
		return "", err
	}
	claims := struct {
		jwt.RegisteredClaims
		Role   string `json:"role"`
		ShopID string `json:"shop_id,omitempty"`
	}{jwt.RegisteredClaims{Subject: m.Name, ExpiresAt: jwt.NewNumericDate(until)}, m.Role, m.ShopID}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
}
