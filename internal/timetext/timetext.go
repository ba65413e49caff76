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

var shape = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)` +
	`(?:[T ](\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?)?` +
	` ?(Z|UTC|GMT|(?:UTC|GMT)?([-+])(?:(\d\d?)(?::(\d\d))?|(\d\d)(\d\d)))?$`)

// Parse takes RFC 3339 and its usual loosenings: a space for the T, no seconds, no time of day,
// and an offset such as +0800 or GMT+8. A time without an offset is read in zone, which may be nil.
func Parse(text string, zone *time.Location) (time.Time, error) {
	part := shape.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	// Straight after a date, "-10:00" is more likely a time of day than an offset.
	if part == nil || part[4] == "" && strings.HasPrefix(part[8], "-") {
		return time.Time{}, errors.New("it must look like 2026-12-25T10:00:00+08:00")
	}
	offset := fmt.Sprintf("%s%02s%02s", cmp.Or(part[9], "+"), part[10]+part[12], part[11]+part[13])
	clean := fmt.Sprintf("%s-%02s-%02sT%02s:%02s:%02s%s%s", part[1], part[2], part[3], part[4], part[5], part[6], part[7], offset)
	moment, err := time.Parse("2006-01-02T15:04:05-0700", clean)
	switch {
	case err != nil:
		return moment, errors.New("there is no such date, time of day or offset")
	case part[8] != "":
		return moment, nil
	case zone == nil:
		return moment, ErrNoOffset
	}
	return inZone(moment.UTC(), zone)
}

// inZone finds the one moment at which the zone's clocks show the reading.
func inZone(reading time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := reading.Add(near).In(zone).Zone()
		moment := reading.Add(-time.Duration(offset) * time.Second)
		if _, actual := moment.In(zone).Zone(); actual == offset && (len(found) == 0 || !found[0].Equal(moment)) {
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
