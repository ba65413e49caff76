package conformance

import "time"

func (s *suite) positionsByTime() {
	const clockTicks = 5 * time.Millisecond // Redis counts whole milliseconds.
	before := time.Now()
	after := func(moment time.Time, names ...string) {
		s.Helper()
		s.want(s.read("", must(s.stamped().PositionBefore(s.Context(), moment)).Next()), names...)
	}
	after(before)
	s.add("a", "a")
	time.Sleep(clockTicks)
	between := time.Now()
	s.add("b")
	time.Sleep(clockTicks)

	after(before.Add(-time.Hour), "a1", "a2", "b1")
	after(between, "b1")
	after(time.Now())
	after(time.Now().AddDate(1000, 0, 0))
}
