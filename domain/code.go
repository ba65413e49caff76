package domain

import (
	"crypto/rand"
	"encoding/base32"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Code is what a buyer shows at a till, in the form 7K3Q-9XWD-1M0B-TZ4H. Whoever knows it can
// spend the order, so no error quotes one.
type Code string

// CodeSource says where a voucher's codes come from. It is empty for a voucher without codes.
type CodeSource string

// GeneratedCodes gives each paid order a random code.
const GeneratedCodes CodeSource = "generated"

const (
	// codeAlphabet is Crockford's base 32, which leaves out the letters that are mistaken for digits.
	codeAlphabet          = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	codeBytes, codeLength = 10, 16
)

var (
	codeEncoding = base32.NewEncoding(codeAlphabet)
	lookAlikes   = strings.NewReplacer("O", "0", "I", "1", "L", "1")
)

// NewCode returns a code of 80 random bits.
func NewCode() Code {
	var random [codeBytes]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return inGroups(codeEncoding.EncodeToString(random[:]))
}

// ParseCode reads a code as people type it and scanners send it. The error is an ErrInvalid.
func ParseCode(typed string) (Code, error) {
	symbols := strings.Map(dropSeparator, width.Fold.String(typed))
	symbols = lookAlikes.Replace(strings.ToUpper(symbols))
	for i, symbol := range []rune(symbols) {
		if !strings.ContainsRune(codeAlphabet, symbol) {
			return "", Errorf(ErrInvalid, "code has %q as its character %d, which is outside the alphabet: digits, and letters other than U", symbol, i+1)
		}
	}
	if len(symbols) != codeLength {
		return "", Errorf(ErrInvalid, "code has the wrong length: %d characters, where a code has %d without its dashes", len(symbols), codeLength)
	}
	return inGroups(symbols), nil
}

// dropSeparator also drops the invisible characters that come along when a code is pasted.
func dropSeparator(r rune) rune {
	if unicode.In(r, unicode.White_Space, unicode.Dash, unicode.Cf) || r == 'ー' { // The dash key of a Japanese keyboard types this character.
		return -1
	}
	return r
}

func inGroups(symbols string) Code {
	return Code(symbols[:4] + "-" + symbols[4:8] + "-" + symbols[8:12] + "-" + symbols[12:])
}

func (s *Sale) rememberCode(order *Order) {
	if order.Code != "" {
		s.ByCode[order.Code] = order.ID
	}
}
