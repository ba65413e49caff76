package domain

import (
	"cmp"
	"unicode"
	"unicode/utf8"
)

const (
	maxVoucherIDBytes = 64
	maxUserIDBytes    = 128
	maxTokenBytes     = 255
	maxShopIDLength   = 128
	maxReasonLength   = 500
)

// CheckVoucherID admits only what is safe inside a NATS subject and a Redis hash tag.
func CheckVoucherID(field, id string) error {
	valid := id != "" && len(id) <= maxVoucherIDBytes
	for i := 0; valid && i < len(id); i++ {
		c := id[i]
		valid = c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-'
	}
	if !valid {
		return Errorf(ErrInvalid, "%s must be 1 to %d characters of A-Z, a-z, 0-9, _ and -", field, maxVoucherIDBytes)
	}
	return nil
}

// CheckUserID admits 1 to 128 bytes of UTF-8 without control characters.
func CheckUserID(field, id string) error {
	if id == "" || len(id) > maxUserIDBytes {
		return Errorf(ErrInvalid, "%s must be 1 to %d bytes long", field, maxUserIDBytes)
	}
	return checkCharacters(field, id, oneLine)
}

// CheckShopID admits a shop's id, which may be empty.
func CheckShopID(id string) error {
	return cmp.Or(checkLength("shop_id", id, maxShopIDLength), checkCharacters("shop_id", id, oneLine))
}

// CheckToken admits an idempotency key or a reference, which may be empty.
func CheckToken(field, token string) error {
	if len(token) > maxTokenBytes {
		return Errorf(ErrInvalid, "%s must be at most %d bytes long", field, maxTokenBytes)
	}
	return checkCharacters(field, token, oneLine)
}

// CheckReason admits the reason of a change or an undo, which may be empty.
func CheckReason(reason string) error {
	return cmp.Or(checkLength("reason", reason, maxReasonLength), checkCharacters("reason", reason, oneLine))
}

func checkLength(field, text string, maxLength int) error {
	if utf8.RuneCountInString(text) > maxLength {
		return Errorf(ErrInvalid, "%s must be at most %d characters long", field, maxLength)
	}
	return nil
}

// lines says whether a text may hold line breaks and tabs.
type lines bool

const oneLine, manyLines lines = false, true

// checkCharacters keeps out NUL, which Postgres cannot store, and the tab and line feed that
// separate fields in the gate.
func checkCharacters(field, text string, allowed lines) error {
	if !utf8.ValidString(text) {
		return Errorf(ErrInvalid, "%s is not valid UTF-8", field)
	}
	for _, r := range text {
		isSpacing := r == '\n' || r == '\r' || r == '\t'
		if unicode.IsControl(r) && (allowed == oneLine || !isSpacing) {
			return Errorf(ErrInvalid, "%s must not contain the control character %U", field, r)
		}
	}
	return nil
}
