package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"voucherd/domain"
	"voucherd/internal/timetext"
)

// parser reads the value of the named field, which is not null.
type parser[T any] func(name string, raw json.RawMessage) (T, error)

// field parses one field of a body. It returns nil if the field is absent or null.
func field[T any](o *object, name string, parse parser[T]) *T {
	raw, given := o.fields[name]
	if !given || o.isNull(name) || o.err != nil {
		return nil
	}
	value, err := parse(name, raw)
	if err != nil {
		o.err = err
		return nil
	}
	return &value
}

func (o *object) isNull(name string) bool { return string(o.fields[name]) == "null" }

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

func text(name string, raw json.RawMessage) (string, error) {
	var value string
	if json.Unmarshal(raw, &value) != nil {
		return "", invalid("%s must be a string", name)
	}
	if err := checkDecoded(name, raw, value); err != nil {
		return "", err
	}
	return value, nil
}

// checkDecoded refuses text that the decoder has damaged. The decoder turns what it cannot read into
// U+FFFD, so the result must have no more of those than were sent.
func checkDecoded(name string, raw json.RawMessage, decoded string) error {
	written := bytes.Count(raw, []byte("\uFFFD")) + bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`))
	if !utf8.Valid(raw) || strings.Count(decoded, "\uFFFD") > written {
		return invalid("%s is not valid UTF-8; save the body as UTF-8", name)
	}
	return nil
}

var digitsOnly = regexp.MustCompile(`^[0-9]+$`)

// textOrDigits reads an identifier. One that is written as a number keeps its exact digits.
func textOrDigits(name string, raw json.RawMessage) (string, error) {
	if raw[0] == '"' {
		return text(name, raw)
	}
	if whole := bytes.TrimSuffix(raw, []byte(".0")); digitsOnly.Match(whole) {
		return string(whole), nil
	}
	return "", invalid("%s must be a string or a whole number", name)
}

func trimmedID(name string, raw json.RawMessage) (string, error) {
	id, err := textOrDigits(name, raw)
	return strings.TrimSpace(id), err
}

func reference(name string, raw json.RawMessage) (string, error) {
	value, err := textOrDigits(name, raw)
	return value, cmp.Or(err, domain.CheckToken(name, value))
}

// keyword reads a text in lower case and without outer spaces.
func keyword(name string, raw json.RawMessage) (string, error) {
	value, err := text(name, raw)
	return strings.ToLower(strings.TrimSpace(value)), err
}

func boolean(name string, raw json.RawMessage) (bool, error) {
	switch strings.ToLower(strings.Trim(string(raw), `" `)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, invalid("%s must be true or false", name)
}

var (
	jsonNumber = regexp.MustCompile(`^-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?$`)
	// In a string, "1.000" may mean a thousand.
	quotedNumber = regexp.MustCompile(`^"\s*[0-9]{1,30}\s*"$`)
)

// whole takes 100, 100.0, 1e2 and "100".
func whole[N ~int64](name string, raw json.RawMessage) (N, error) {
	if jsonNumber.Match(raw) || quotedNumber.Match(raw) {
		number, ok := new(big.Rat).SetString(trimLeadingZeros(strings.Trim(string(raw), `" `)))
		switch {
		case !ok || !number.IsInt() || number.Sign() < 0:
		case number.Num().IsInt64():
			return N(number.Num().Int64()), nil
		default:
			return 0, invalid("%s is too large: %.40s", name, raw)
		}
	}
	return 0, invalid("%s must be a whole number, 0 or more, not %.40s", name, bytes.ToValidUTF8(raw, nil))
}

// trimLeadingZeros keeps "010" from being read as octal.
func trimLeadingZeros(number string) string {
	for len(number) > 1 && number[0] == '0' && number[1] >= '0' && number[1] <= '9' {
		number = number[1:]
	}
	return number
}

func duration(name string, raw json.RawMessage) (domain.Duration, error) {
	value, err := keyword(name, raw)
	if err == nil && value == "" {
		return 0, nil
	}
	span, parseErr := timetext.ParseSpan(value)
	if errors.Join(err, parseErr) != nil {
		return 0, invalid(`%s must be a span with a unit, such as "90s", "15m" or "2d"`, name)
	}
	if span < time.Second {
		return 0, invalid("%s must be 1s or more; leave it out for orders that never expire", name)
	}
	return domain.Duration(span.Microseconds()), nil
}

// timeParser is [timetext.Parse], [timetext.ParseEnd] or [timetext.ParseThrough].
type timeParser func(string, *time.Location) (time.Time, error)

func momentIn(zone *time.Location, parse timeParser) parser[domain.Time] {
	return func(name string, raw json.RawMessage) (domain.Time, error) {
		value, err := text(name, raw)
		if err != nil {
			return 0, invalid(`%s must be a string such as "2026-12-25T10:00:00+08:00"`, name)
		}
		return parseMoment(name, value, zone, parse)
	}
}

// parseMoment reads a time without an offset in the given zone, or refuses it if that is nil.
func parseMoment(name, value string, zone *time.Location, parse timeParser) (domain.Time, error) {
	if strings.TrimSpace(value) == "" {
		return 0, nil
	}
	moment, err := parse(value, zone)
	switch {
	case errors.Is(err, timetext.ErrNoOffset):
		return 0, invalid("%s %q is refused: %v; add one such as +08:00 or Z, or start voucherd with --timezone", name, value, err)
	case err != nil:
		return 0, invalid("%s %.60q is refused: %v", name, value, err)
	case domain.TimeOf(moment) == 0:
		return 1, nil // Zero would mean "not set".
	}
	return domain.TimeOf(moment), nil
}
