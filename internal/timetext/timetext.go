// Package timetext reads a moment as people write it, and never guesses its zone.
package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ErrNoOffset means that the text has no offset and no zone was given to read it in.
var ErrNoOffset = errors.New("it has no offset, so it could mean any zone")

var errShape = errors.New("it must look like 2026-12-25T10:00:00+08:00")

var shape = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)` +
	`(?:[T ](\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?)?` +
	` ?(Z|UTC|GMT|(?:UTC|GMT)?([-+])(?:(\d\d?)(?::(\d\d))?|(\d\d)(\d\d)))?$`)

// Parse takes RFC 3339 and its common variants: a space for the T, no seconds, no time of day,
// and an offset such as +0800 or GMT+8. A time without an offset is read in zone, which may be nil.
func Parse(text string, zone *time.Location) (time.Time, error) {
	part := split(text)
	if part == nil {
		return time.Time{}, errShape
	}
	year, month, day := part[1], part[2], part[3]
	hour, minute, second, fraction := part[4], part[5], part[6], part[7]
	// An offset's digits match either with a colon or without one, so one of each pair is empty.
	offsetText, sign, offsetHours, offsetMinutes := part[8], part[9], part[10]+part[12], part[11]+part[13]
	// Straight after a date, "-10:00" is more likely a time of day than an offset.
	if hour == "" && strings.HasPrefix(offsetText, "-") {
		return time.Time{}, errShape
	}
	offset := fmt.Sprintf("%s%02s%02s", cmp.Or(sign, "+"), offsetHours, offsetMinutes)
	clean := fmt.Sprintf("%s-%02s-%02sT%02s:%02s:%02s%s%s", year, month, day, hour, minute, second, fraction, offset)
	moment, err := time.Parse("2006-01-02T15:04:05-0700", clean)
	switch {
	case err != nil:
		return moment, errors.New("there is no such date, time of day or offset")
	case offsetText != "":
		return moment, nil
	case zone == nil:
		return moment, ErrNoOffset
	}
	return inZone(moment.UTC(), zone)
}

// ParseEnd is Parse for the end of a span. It refuses a date alone, since people mean either end
// of that day by it.
func ParseEnd(text string, zone *time.Location) (time.Time, error) {
	day, err := Parse(text, time.UTC)
	if err != nil {
		return day, err
	}
	part := split(text)
	if hour := part[4]; hour != "" {
		return Parse(text, zone)
	}
	layout := "2006-01-02T15:04"
	if offsetText := part[8]; offsetText != "" {
		layout += "Z07:00"
	}
	return time.Time{}, fmt.Errorf("a date alone could mean the start or the end of that day: write %s to leave the day out, or %s to include it",
		day.Format(layout), day.Add(24*time.Hour).Format(layout))
}

// ParseThrough is Parse for the end of a span that includes its last day: a date alone means the
// midnight after it.
func ParseThrough(text string, zone *time.Location) (time.Time, error) {
	day, err := Parse(text, time.UTC)
	if err != nil {
		return day, err
	}
	part := split(text)
	if hour := part[4]; hour != "" {
		return Parse(text, zone)
	}
	offsetText := part[8]
	return Parse(day.Add(24*time.Hour).Format("2006-01-02 15:04 ")+offsetText, zone)
}

// split returns the groups of shape, or nil.
func split(text string) []string {
	return shape.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
}

// inZone finds the one moment at which the zone's clocks show the reading.
func inZone(reading time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := reading.Add(near).In(zone).Zone()
		moment := reading.Add(-time.Duration(offset) * time.Second)
		_, actual := moment.In(zone).Zone()
		isNew := len(found) == 0 || !found[0].Equal(moment)
		if actual == offset && isNew {
			found = append(found, moment)
		}
	}
	switch len(found) {
	case 0:
		return reading, fmt.Errorf("the clocks in %s skip that time; give an offset", zone)
	case 1:
		return found[0], nil
	default:
		return reading, fmt.Errorf("the clocks in %s show that time twice; give an offset", zone)
	}
}
