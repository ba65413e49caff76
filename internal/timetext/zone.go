package timetext

import (
	"fmt"
	"strings"
	"time"
)

// ParseZone takes an IANA name or an offset such as +05:30. The zone's String is that text.
func ParseZone(text string) (*time.Location, error) {
	name := strings.TrimSpace(text)
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), nil
	}
	if strings.EqualFold(name, "utc") {
		name = "UTC"
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return nil, fmt.Errorf("%.64q is no time zone: use a name such as Asia/Shanghai or UTC, or an offset such as +08:00", name)
	}
	return zone, nil
}
