package domain

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"
)

// ID names an order or a command. It is a string in JSON, because JavaScript and Lua round
// numbers above 2^53.
type ID int64

// ParseID reads the decimal form of an id.
func ParseID(text string) (ID, error) {
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil || number == 0 {
		return 0, errors.New("an id is a positive whole number of up to 63 bits")
	}
	return ID(number), nil
}

func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// MarshalText makes the id a JSON string.
func (id ID) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(id), 10), nil }

// UnmarshalText is the inverse of MarshalText.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// Time is microseconds since 1970, the precision that Redis and Postgres share. Zero is "not set".
type Time int64

// second is one second as a Time or a Duration.
const second = 1_000_000

// TimeOf cuts t down to microseconds.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// UTC returns the time in the standard library's form.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

// String is RFC 3339 in UTC, or empty when the time is not set.
func (t Time) String() string {
	if t == 0 {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// AppendJSON appends the time as a JSON string, or null when it is not set.
func (t Time) AppendJSON(out []byte) []byte {
	if t == 0 {
		return append(out, "null"...)
	}
	return append(t.UTC().AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
}

// MarshalJSON writes what AppendJSON does.
func (t Time) MarshalJSON() ([]byte, error) { return t.AppendJSON(nil), nil }

// UnmarshalJSON reads RFC 3339 or null.
func (t *Time) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*t = 0
		return nil
	}
	var parsed time.Time
	if err := parsed.UnmarshalJSON(data); err != nil {
		return err
	}
	*t = TimeOf(parsed)
	return nil
}

// lastTime is the end of the year 9999, past which RFC 3339 cannot write a time.
const lastTime Time = 253402300799999999

func (t Time) inRange() bool { return t >= 0 && t <= lastTime }

// Duration is a span in microseconds. Zero is "not set".
type Duration int64

// String writes the span as people do: "15m" and not "15m0s".
func (d Duration) String() string {
	text := (time.Duration(d) * time.Microsecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalJSON writes a string such as "15m", or null when the span is not set.
func (d Duration) MarshalJSON() ([]byte, error) {
	if d == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(d.String())
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := "0s"
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed.Microseconds())
	return err
}

// Count is a number of units, or Unlimited.
type Count int64

// Unlimited is the stock of an ordinary voucher and the limit of a buyer who has none. It is
// null in JSON.
const Unlimited Count = -1

// AppendJSON appends the number, or null.
func (c Count) AppendJSON(out []byte) []byte {
	if c == Unlimited {
		return append(out, "null"...)
	}
	return strconv.AppendInt(out, int64(c), 10)
}

func (c Count) String() string { return string(c.AppendJSON(nil)) }

// MarshalJSON writes what AppendJSON does.
func (c Count) MarshalJSON() ([]byte, error) { return c.AppendJSON(nil), nil }

// UnmarshalJSON keeps a negative number apart from Unlimited, so that a fold can refuse it.
func (c *Count) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*c = Unlimited
		return nil
	}
	number, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return errors.New("a count is a whole number or null")
	}
	*c = Count(number)
	if *c == Unlimited {
		*c--
	}
	return nil
}
