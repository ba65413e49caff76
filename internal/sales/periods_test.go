package sales_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"voucherd/internal/sales"
)

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func parse(t *testing.T, layout, text string) time.Time {
	t.Helper()
	moment, err := time.Parse(layout, text)
	if err != nil {
		t.Fatal(err)
	}
	return moment
}

func describe(spans ...sales.Span) string {
	var parts []string
	for _, span := range spans {
		parts = append(parts, fmt.Sprint(span.Start.Format("01-02 15:04"), " for ", span.End.Sub(span.Start)))
	}
	return strings.Join(parts, ", ")
}

func TestADayIsTheTimeInWhichTheClocksShowItsDate(t *testing.T) {
	for _, test := range []struct{ why, zone, date, want string }{
		{"a quarter hour", "Asia/Kathmandu", "2026-12-01", "11-30 18:15 for 24h0m0s"},
		{"the clocks go forward", "Europe/Berlin", "2026-03-29", "03-28 23:00 for 23h0m0s"},
		{"the clocks go back", "Europe/Berlin", "2026-10-25", "10-24 22:00 for 25h0m0s"},
		{"by half an hour", "Australia/Lord_Howe", "2026-04-05", "04-04 13:00 for 24h30m0s"},
		{"midnight is skipped", "America/Santiago", "2025-09-07", "09-07 04:00 for 23h0m0s"},
		{"midnight becomes 23:00", "America/Santiago", "2025-04-05", "04-05 03:00 for 25h0m0s"},
		{"midnight comes twice", "America/Havana", "2025-11-02", "11-02 04:00 for 25h0m0s"},
		{"00:01 becomes 23:01", "America/St_Johns", "2010-11-06", "11-06 02:30 for 24h0m0s, 11-07 02:31 for 59m0s"},
		{"the day after that", "America/St_Johns", "2010-11-07", "11-07 02:30 for 1m0s, 11-07 03:30 for 24h0m0s"},
		{"the day is skipped", "Pacific/Apia", "2011-12-30", ""},
		{"the end of a leap year", "Europe/Berlin", "2040-12-31", "12-30 23:00 for 24h0m0s"},
	} {
		date := parse(t, time.DateOnly, test.date)
		var spans []sales.Span
		for _, day := range sales.Days(date, date, zoneNamed(t, test.zone)) {
			spans = append(spans, day.Spans...)
		}
		if got := describe(spans...); got != test.want {
			t.Errorf("%s: got %q, want %q", test.why, got, test.want)
		}
	}
}

func TestEveryMinuteOfAYearIsInItsOwnDayOnce(t *testing.T) {
	from, to := parse(t, time.DateOnly, "2011-01-01"), parse(t, time.DateOnly, "2011-12-31")
	for _, name := range []string{"America/St_Johns", "Australia/Lord_Howe", "America/Sao_Paulo", "Pacific/Apia"} {
		zone, seen := zoneNamed(t, name), map[int64]bool{}
		for _, day := range sales.Days(from, to, zone) {
			for _, span := range day.Spans {
				for minute := span.Start; minute.Before(span.End); minute = minute.Add(time.Minute) {
					if seen[minute.Unix()] || minute.In(zone).YearDay() != day.Date.YearDay() {
						t.Fatalf("%s has %s", day.Date, minute.In(zone))
					}
					seen[minute.Unix()] = true
				}
			}
		}
		year := time.Date(2012, 1, 1, 0, 0, 0, 0, zone).Sub(time.Date(2011, 1, 1, 0, 0, 0, 0, zone))
		if len(seen) != int(year.Minutes()) {
			t.Errorf("%s: the days have %d minutes, and the year %v", name, len(seen), year.Minutes())
		}
	}
}

func TestAnHourEndsWhenTheClocksChange(t *testing.T) {
	for _, test := range []struct{ zone, moment, want string }{
		{"Asia/Kolkata", "2026-12-01T10:29:59Z", "12-01 09:30 for 1h0m0s"},
		{"Europe/Berlin", "2026-10-25T00:30:00Z", "10-25 00:00 for 1h0m0s"},
		{"Europe/Berlin", "2026-10-25T01:30:00Z", "10-25 01:00 for 1h0m0s"},
		{"Australia/Lord_Howe", "2026-04-04T15:10:00Z", "04-04 15:00 for 30m0s"},
		{"America/St_Johns", "2040-01-01T00:10:00Z", "12-31 23:30 for 1h0m0s"},
	} {
		if got := describe(sales.EachHour.PeriodAt(parse(t, time.RFC3339, test.moment), zoneNamed(t, test.zone))); got != test.want {
			t.Errorf("%s in %s: got %q, want %q", test.moment, test.zone, got, test.want)
		}
	}
}
