package sales

import (
	"slices"
	"time"
)

// Step is the usual length of a period. A change of the clock makes one longer or shorter.
type Step time.Duration

// The steps in which sales are reported.
const (
	EachMinute = Step(time.Minute)
	EachHour   = Step(time.Hour)
	EachDay    = Step(24 * time.Hour)
)

const oneDay = time.Duration(EachDay)

// Span is whole minutes, from Start up to but without End.
type Span struct{ Start, End time.Time }

// PeriodAt returns the minute, hour or day of the zone's clocks that a moment lies in. An hour that the
// clocks show twice is two periods, and the day that has both is one.
func (s Step) PeriodAt(moment time.Time, zone *time.Location) Span {
	moment = moment.UTC().Truncate(time.Minute)
	period := s.steadyPartAt(moment, zone)
	if s != EachDay {
		return period
	}
	date := DateAt(moment, zone)
	if before := period.Start.Add(-time.Minute); DateAt(before, zone).Equal(date) {
		period.Start = s.steadyPartAt(before, zone).Start
	}
	if DateAt(period.End, zone).Equal(date) {
		period.End = s.steadyPartAt(period.End, zone).End
	}
	return period
}

// steadyPartAt is the part of a minute's period in which the clocks are not changed. It probes the
// offset, since [time.Time.ZoneBounds] also reports the turns of years as bounds.
func (s Step) steadyPartAt(minute time.Time, zone *time.Location) Span {
	offset := offsetAt(minute, zone)
	start := minute.Add(offset).Truncate(time.Duration(s)).Add(-offset)
	end := start.Add(time.Duration(s))
	for offsetAt(start, zone) != offset {
		start = start.Add(time.Minute)
	}
	for offsetAt(end.Add(-time.Minute), zone) != offset {
		end = end.Add(-time.Minute)
	}
	return Span{Start: start, End: end}
}

// offsetAt drops the seconds that some offsets had before 1972.
func offsetAt(moment time.Time, zone *time.Location) time.Duration {
	_, seconds := moment.In(zone).Zone()
	return (time.Duration(seconds) * time.Second).Truncate(time.Minute)
}

// DateAt returns the date that the zone's clocks show at a moment. A date is its midnight in UTC.
func DateAt(moment time.Time, zone *time.Location) time.Time {
	return moment.UTC().Add(offsetAt(moment, zone)).Truncate(oneDay)
}

// Day is all the time during which a zone's clocks show one date.
type Day struct {
	Date time.Time
	// Spans has one span, or two if the clocks are set back across midnight.
	Spans []Span
}

// Days lists the days from one date to another, both included, but for any that the zone has skipped.
func Days(from, to time.Time, zone *time.Location) []Day {
	const beyondAnyOffset = 2 * oneDay
	var days []Day
	for moment, end := from.Add(-beyondAnyOffset), to.Add(oneDay+beyondAnyOffset); moment.Before(end); {
		date, span := DateAt(moment, zone), EachDay.PeriodAt(moment, zone)
		moment = span.End
		if date.Before(from) || date.After(to) {
			continue
		}
		at, found := slices.BinarySearchFunc(days, date, func(day Day, date time.Time) int { return day.Date.Compare(date) })
		if !found {
			days = slices.Insert(days, at, Day{Date: date})
		}
		days[at].Spans = append(days[at].Spans, span)
	}
	return days
}
