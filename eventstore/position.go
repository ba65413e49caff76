package eventstore

import (
	"fmt"
	"strconv"
	"strings"
)

// Position is a record's place in one log. The zero value lies before every record.
type Position struct {
	// Major is a JetStream sequence, or the time part of a Redis Stream id.
	Major uint64
	// Minor is zero on JetStream. On Redis it is the id's sequence part plus one.
	Minor uint64
}

// ParsePosition is the inverse of String.
func ParsePosition(text string) (Position, error) {
	major, minor, hasMinor := strings.Cut(text, "-")
	var p Position
	var err error
	if p.Major, err = strconv.ParseUint(major, 10, 64); err == nil && hasMinor {
		p.Minor, err = strconv.ParseUint(minor, 10, 64)
		p.Minor++
	}
	if err != nil {
		return Position{}, fmt.Errorf("%.50q is not a log position", text)
	}
	return p, nil
}

// String is the form that the broker's own tools take, such as `nats stream rmm` and XDEL.
func (p Position) String() string {
	text := strconv.FormatUint(p.Major, 10)
	if p.Minor == 0 {
		return text
	}
	return text + "-" + strconv.FormatUint(p.Minor-1, 10)
}

// MarshalText writes what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}

// IsZero says whether p lies before every record.
func (p Position) IsZero() bool { return p == Position{} }

// Before says whether p is earlier in the log than other.
func (p Position) Before(other Position) bool {
	return p.Major < other.Major || p.Major == other.Major && p.Minor < other.Minor
}

// Next is the first position that can follow p.
func (p Position) Next() Position {
	if p.Minor == 0 && p.Major > 0 {
		return Position{Major: p.Major + 1}
	}
	if p.IsZero() {
		return p
	}
	return Position{Major: p.Major, Minor: p.Minor + 1}
}
