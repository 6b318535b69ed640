package schedule

import (
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, spec, zone string) Schedule {
	t.Helper()
	s, err := Parse(spec, zone)
	if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	return s
}

func TestNext(t *testing.T) {
	const friday, newYork = "2027-01-01T12:00:00Z", "America/New_York"
	for _, c := range []struct{ spec, zone, from, want string }{
		{"0 8 * * 7", "", friday, "01-03T08:00Z 01-10T08:00Z"},
		{"0 8 * * 6-7", "", friday, "01-02T08:00Z 01-03T08:00Z 01-09T08:00Z"},
		{"0 8 * * SAT-SUN", "", friday, "01-02T08:00Z 01-03T08:00Z 01-09T08:00Z"},
		{"0 8 * * 1-7", "", friday, "01-02T08:00Z 01-03T08:00Z 01-04T08:00Z"},
		{"0 8 * February Monday,thurs", "", friday, "02-01T08:00Z 02-04T08:00Z"},
		{"0 0 2 * MON", "", friday, "01-02T00:00Z 01-04T00:00Z"},
		{"5/20 12 * * *", "", friday, "01-01T12:05Z 01-01T12:25Z 01-01T12:45Z 01-02T12:05Z"},
		{"0 0 29 2 *", "", friday, "02-29T00:00Z"},
		{"CRON_TZ=Asia/Kolkata @Daily", "", friday, "01-02T00:00+05:30"},
		{"@every 1d12h", "", friday, "01-03T00:00Z 01-04T12:00Z"},

		{"30 2 * * *", newYork, "2027-03-13T12:00:00Z", "03-14T03:00-04:00 03-15T02:30-04:00"},
		{"0,30 2,3 * * *", newYork, "2027-03-13T12:00:00Z", "03-14T03:00-04:00 03-14T03:30-04:00 03-15T02:00-04:00"},
		{"30 1 * * *", newYork, "2027-11-06T12:00:00Z", "11-07T01:30-04:00 11-08T01:30-05:00"},
		{"30 1 * * *", newYork, "2027-11-07T01:10:00-05:00", "11-08T01:30-05:00"},
		{"30 * * * *", newYork, "2027-11-07T00:45:00-04:00", "11-07T01:30-04:00 11-07T01:30-05:00 11-07T02:30-05:00"},
		{"30 * * * *", newYork, "2027-03-14T01:00:00-05:00", "03-14T01:30-05:00 03-14T03:30-04:00"},
		{"@daily", "America/Santiago", "2027-09-04T12:00:00Z", "09-05T01:00-03:00 09-06T00:00-03:00"},
	} {
		s := mustParse(t, c.spec, c.zone)
		at, _ := time.Parse(time.RFC3339, c.from)
		for want := range strings.FieldsSeq(c.want) {
			if at = s.Next(at); at.Format("01-02T15:04Z07:00") != want {
				t.Errorf("%s from %s: got %s, want %s", c.spec, c.from, at, want)
			}
		}
	}
}

func TestDailyJobsRunOnceEachDay(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca"} {
		for _, spec := range []string{"0 0 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "59 23 * * *"} {
			s := mustParse(t, spec, zone)
			for _, year := range []int{2027, 2040} {
				at := s.Next(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
				for range 400 {
					want := time.Date(at.Year(), at.Month(), at.Day()+1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
					if at = s.Next(at); at.Format(time.DateOnly) != want {
						t.Fatalf("%s in %s: got %s, want %s", spec, zone, at, want)
					}
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for spec, want := range map[string]string{
		"":                    "five fields",
		"TZ=UTC":              "five fields",
		"0 0 8 * * *":         "this has 6",
		"TZ=Mars/Base @daily": "not a time zone",
		"TZ=Local @daily":     "not a time zone",
		"0 0 30 2 *":          "never comes",
		", * * * *":           "the minute",
		"*/90 * * * *":        "write @every",
		"*/0 * * * *":         "the step",
		"0 24 * * *":          "between 0 and 23",
		"0 22-2 * * *":        "backwards",
		"0 0 L * *":           "the day",
		"0 0 * * MON#2":       "the weekday",
		"0 0 * * 8":           "between 0 and 7",
		"@reboot":             "not one of",
		"@every 0s":           "from 1s to 366d",
		"@every -1h":          "from 1s to 366d",
		"@every 400d":         "from 1s to 366d",
		"@every":              "from 1s to 366d",
	} {
		if _, err := Parse(spec, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("TZ=Europe/Berlin 0,30 2-4/2 * jan-dec fri-sun")
	f.Add("@every 1d2h")
	f.Fuzz(func(t *testing.T, spec string) {
		from := time.Date(2027, 3, 28, 0, 30, 0, 0, time.UTC)
		if s, err := Parse(spec, ""); err == nil && !s.Next(from).After(from) {
			t.Errorf("next is %s", s.Next(from))
		}
	})
}
