package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // hosts and containers may have no zone files

	"github.com/robfig/cron/v3"
)

const (
	maxLength   = 1000
	minInterval = time.Second
	maxInterval = 366 * 24 * time.Hour
)

// Parse reads five cron fields, a word such as @daily, or "@every 90m". The
// zone is an IANA name; empty means a leading CRON_TZ=, or else UTC.
func Parse(spec, timezone string) (Schedule, error) {
	if len(spec) > maxLength {
		return Schedule{}, fmt.Errorf("a schedule has at most %d characters", maxLength)
	}
	fields := strings.Fields(spec)
	if len(fields) > 0 {
		if key, name, ok := strings.Cut(fields[0], "="); ok && (key == "TZ" || key == "CRON_TZ") {
			if timezone != "" && timezone != name {
				return Schedule{}, fmt.Errorf("the schedule names the zone %s, but the timezone is %s", name, timezone)
			}
			timezone, fields = name, fields[1:]
		}
	}
	zone, err := Zone(timezone)
	if err != nil {
		return Schedule{}, err
	}
	s := Schedule{zone: zone}
	if len(fields) > 0 && strings.EqualFold(fields[0], "@every") {
		s.every, err = parseInterval(strings.ToLower(strings.Join(fields[1:], "")))
	} else {
		s.clock, err = parseClock(fields)
	}
	return s, err
}

// Zone loads a time zone by its IANA name; empty means UTC.
func Zone(name string) (*time.Location, error) {
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // replicas may not agree on what is local
		return nil, fmt.Errorf("%q is not a time zone; write a name such as Europe/Berlin or America/New_York", name)
	}
	return zone, nil
}

func parseInterval(text string) (time.Duration, error) {
	var interval time.Duration
	if days, rest, ok := strings.Cut(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			interval, text = time.Duration(n)*24*time.Hour, cmp.Or(rest, "0s")
		}
	}
	rest, err := time.ParseDuration(text)
	if interval += rest; err != nil || rest < 0 || interval < minInterval || interval > maxInterval || interval%time.Second != 0 {
		return 0, errors.New("@every takes whole seconds from 1s to 366d, written like 90m or 1d12h")
	}
	return interval, nil
}

func parseClock(fields []string) (*cron.SpecSchedule, error) {
	switch {
	case len(fields) == 5:
		for i := range fields {
			var err error
			if fields[i], err = normalise(fields[i], i); err != nil {
				return nil, err
			}
		}
	case len(fields) != 1 || fields[0][0] != '@':
		return nil, fmt.Errorf(`a schedule has five fields (minute, hour, day, month, weekday), as in "0 8 * * MON"; this has %d`, len(fields))
	}
	parsed, err := cron.ParseStandard(strings.ToLower(strings.Join(fields, " ")))
	if err != nil && len(fields) == 1 {
		return nil, fmt.Errorf("%s is not one of @hourly, @daily, @weekly, @monthly, @yearly and @every", fields[0])
	}
	if err != nil {
		return nil, err
	}
	clock := parsed.(*cron.SpecSchedule)
	clock.Location = time.UTC
	if clock.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("the schedule names a date that never comes")
	}
	return clock, nil
}

type field struct {
	name      string
	low, high int
	words     []string // for low, low+1 and so on
}

const weekdayField = 4

var (
	cronFields = [5]field{
		{name: "minute", high: 59},
		{name: "hour", high: 23},
		{name: "day", low: 1, high: 31},
		{"month", 1, 12, strings.Fields("january february march april may june july august september october november december")},
		{"weekday", 0, 7, strings.Fields("sunday monday tuesday wednesday thursday friday saturday")},
	}
	rangeSyntax = regexp.MustCompile(`^(?:[*?]|(\w+)(?:-(\w+))?)(?:/(\d+))?$`)
)

// normalise checks a field and spells out its ranges as lists of numbers, since
// robfig/cron knows neither weekday 7 nor full names, and takes */90 for hourly.
func normalise(text string, place int) (string, error) {
	f := cronFields[place]
	var items []string
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		part := rangeSyntax.FindStringSubmatch(item)
		if part == nil {
			return "", fmt.Errorf("the %s %q is not *, a value, a range such as 1-5 or a step such as */15", f.name, item)
		}
		step, _ := strconv.Atoi(cmp.Or(part[3], "1"))
		if step < 1 || step > f.high+1-f.low {
			return "", fmt.Errorf("the step in %s does not fit the %ss %d to %d; for an interval, write @every", item, f.name, f.low, f.high)
		}
		if part[1] == "" {
			items = append(items, item)
			continue
		}
		from, to, err := f.bounds(part[1], part[2], part[3] != "")
		if err != nil {
			return "", err
		}
		if place == weekdayField && to < from {
			to += 7 // FRI-SUN and FRI-MON run through the weekend
		}
		if to < from {
			return "", fmt.Errorf("the %ss %s run backwards; write two ranges", f.name, item)
		}
		for value := from; value <= to; value += step {
			if place == weekdayField {
				items = append(items, strconv.Itoa(value%7))
			} else {
				items = append(items, strconv.Itoa(value))
			}
		}
	}
	return strings.Join(items, ","), nil
}

func (f field) bounds(first, last string, stepped bool) (from, to int, err error) {
	if last == "" && stepped {
		last = strconv.Itoa(f.high)
	}
	from, err = f.value(first)
	if err == nil {
		to, err = f.value(cmp.Or(last, first))
	}
	return from, to, err
}

func (f field) value(text string) (int, error) {
	abbreviates := func(word string) bool { return len(text) >= 3 && strings.HasPrefix(word, text) }
	if i := slices.IndexFunc(f.words, abbreviates); i >= 0 {
		return f.low + i, nil
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < f.low || value > f.high {
		return 0, fmt.Errorf("the %s %q is not between %d and %d", f.name, text, f.low, f.high)
	}
	return value, nil
}
