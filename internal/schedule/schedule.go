// Package schedule reads cron schedules and says when they fire.
package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a parsed cron line in a time zone. The zero value never fires.
type Schedule struct {
	// clock matches readings of the wall clock, written as times in UTC.
	clock *cron.SpecSchedule
	every time.Duration
	zone  *time.Location
}

// Zone is the zone that it was given, or named itself.
func (s Schedule) Zone() *time.Location { return s.zone }

// IsInterval reports whether it fires every so often, and not at times that it names.
func (s Schedule) IsInterval() bool { return s.every > 0 }

// Next returns the first firing after a time, in the schedule's zone, or the
// zero time if there is none within five years.
//
// A schedule that names its hours fires once for each time that it names, on
// daylight-saving days too: when the clock jumps over the time, at the jump, and
// when the time comes twice, at the first. One for every hour follows the clock.
func (s Schedule) Next(after time.Time) time.Time {
	switch {
	case s.IsInterval():
		return after.Truncate(time.Second).Add(s.every).In(s.zone)
	case s.clock == nil:
		return time.Time{}
	}
	const allHours = 1<<24 - 1
	namesHours := s.clock.Hour&allHours != allHours
	for p := s.periodAt(after); ; p = s.periodAt(p.end) {
		// from is the last reading of the clock that no longer counts.
		from := after.UTC().Add(p.offset)
		entry := p.start.UTC().Add(p.offset - time.Second)
		if namesHours {
			entry = entry.Add(s.periodAt(p.start.Add(-time.Second)).offset - p.offset)
		}
		if after.Before(p.start) || entry.After(from) {
			from = entry
		}
		reading := s.clock.Next(from)
		if reading.IsZero() {
			return reading
		}
		at := reading.Add(-p.offset)
		if at.Before(p.start) {
			at = p.start
		}
		if p.end.IsZero() || at.Before(p.end) {
			return at.In(s.zone)
		}
	}
}

// period is a stretch of time in which a zone keeps one offset from UTC.
type period struct {
	start, end time.Time // zero if there is none
	offset     time.Duration
}

func (s Schedule) periodAt(t time.Time) period {
	t = t.In(s.zone)
	_, seconds := t.Zone()
	start, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) { // Go ends a leap year's last period a day early
		start, end = end, end.Add(24*time.Hour)
	}
	return period{start, end, time.Duration(seconds) * time.Second}
}
