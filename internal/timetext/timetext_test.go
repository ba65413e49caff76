package timetext_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"voucherd/internal/timetext"
)

func berlin(t *testing.T) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"2026-12-25T10:00:00+08:00":      "2026-12-25T02:00:00Z",
		" 2026-12-25  10:00 +0800 ":      "2026-12-25T02:00:00Z",
		"2026-12-25 10:00:00+08":         "2026-12-25T02:00:00Z",
		"2026-12-25 10:00 GMT+8":         "2026-12-25T02:00:00Z",
		"2026-12-25 10:00 UTC+5:30":      "2026-12-25T04:30:00Z",
		"2026-12-25T10:00-03:30":         "2026-12-25T13:30:00Z",
		"2026-12-25t02:00:00,5z":         "2026-12-25T02:00:00.5Z",
		"2026-12-25T02:00:00.1234567Z":   "2026-12-25T02:00:00.1234567Z",
		"2026/1/2 3:04 UTC":              "2026-01-02T03:04:00Z",
		"2026-12-25\u00a010:00:00+08:00": "2026-12-25T02:00:00Z",
		"2026-12-25":                     "2026-12-24T23:00:00Z",
		"2026-07-01 10:00":               "2026-07-01T08:00:00Z",
		"2026-03-29 03:00":               "2026-03-29T01:00:00Z",
		"2026-10-25 02:30+02:00":         "2026-10-25T00:30:00Z",
	} {
		if got, err := timetext.Parse(text, berlin(t)); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q: got %s, %v, want %s", text, got.UTC(), err, want)
		}
	}
}

func TestParseNeverGuesses(t *testing.T) {
	for text, reason := range map[string]string{
		"":                     "must look like",
		"01/02/2026":           "must look like",
		"1798164000":           "must look like",
		"2026-12-25 10:00 CST": "must look like",
		"2026-12-25 10:00 PM":  "must look like",
		"2026-12-25 10:00+130": "must look like",
		"2026-12-25-10":        "must look like",
		"2026-12-25-10:00":     "must look like",
		"2026-02-30T10:00:00Z": "no such date",
		"2026-12-25T25:00:00Z": "no such date",
		"2026-12-25T10:00+80":  "no such date",
		"2026-03-29 02:30":     "skip",
		"2026-10-25 02:30":     "twice",
	} {
		if got, err := timetext.Parse(text, berlin(t)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: got %s, %v, want an error with %q", text, got, err, reason)
		}
	}
	if _, err := timetext.Parse("2026-12-25 10:00", nil); !errors.Is(err, timetext.ErrNoOffset) {
		t.Errorf("without a zone: got %v", err)
	}
}

func TestAnEndNeedsATimeOfDay(t *testing.T) {
	for text, readings := range map[string]string{
		"2026-12-25":       "2026-12-25T00:00 to leave the day out, or 2026-12-26T00:00 to",
		" 2026/2/28 ":      "2026-02-28T00:00 to leave the day out, or 2026-03-01T00:00 to",
		"2026-12-25 GMT+8": "2026-12-25T00:00+08:00 to leave the day out, or 2026-12-26T00:00+08:00 to",
		"2026-12-25Z":      "2026-12-25T00:00Z to leave the day out, or 2026-12-26T00:00Z to",
	} {
		for _, zone := range []*time.Location{nil, berlin(t)} {
			if got, err := timetext.ParseEnd(text, zone); err == nil || !strings.Contains(err.Error(), readings) {
				t.Errorf("%q: got %s, %v", text, got, err)
			}
		}
	}
	if got, err := timetext.ParseEnd("2026-12-25 0:00", berlin(t)); err != nil || !got.Equal(time.Date(2026, 12, 24, 23, 0, 0, 0, time.UTC)) {
		t.Errorf("midnight: got %s, %v", got, err)
	}
}
