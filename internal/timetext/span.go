package timetext

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// A space between two digits stays, so that "1 5m" is refused.
	spaceAtUnit = regexp.MustCompile(` *([a-z]) *`)
	leadingDays = regexp.MustCompile(`^([0-9]{1,4})d(.*)$`)
)

// ParseSpan takes what [time.ParseDuration] does, in any case, with spaces, and with days first, as
// in "1d 12h". It refuses a negative span.
func ParseSpan(text string) (time.Duration, error) {
	text = spaceAtUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1")
	var days int
	if part := leadingDays.FindStringSubmatch(text); part != nil {
		days, _ = strconv.Atoi(part[1])
		text = cmp.Or(part[2], "0s")
	}
	span, err := time.ParseDuration(text)
	if span < 0 {
		return 0, errors.New("it is negative")
	}
	return span + time.Duration(days)*24*time.Hour, err
}
