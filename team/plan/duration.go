package plan

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is written like "90s", "1h30m", "7d" or "2 hours".
type Duration struct{ time.Duration }

var durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)\s*([a-zµ]*)\s*`)

// UnmarshalText reads numbers with units, from nanoseconds to weeks.
func (d *Duration) UnmarshalText(text []byte) error {
	rest := strings.ToLower(strings.TrimSpace(string(text)))
	if n, err := strconv.ParseFloat(rest, 64); err == nil && n >= 0 {
		return fmt.Errorf("%s needs a unit, such as %[1]ss, %[1]sm or %[1]sh", rest)
	}
	var total time.Duration
	for first := true; first || rest != ""; first = false {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || unit(part[2]) == 0 {
			return fmt.Errorf("%q is not a length of time such as 90s, 30m, 1h30m or 7d", clip(string(text)))
		}
		n, _ := strconv.ParseFloat(part[1], 64)
		length := math.Round(n * float64(unit(part[2])))
		if float64(total)+length > float64(100*365*day) {
			return fmt.Errorf("%q is longer than 100 years", clip(string(text)))
		}
		total += time.Duration(length)
		rest = rest[len(part[0]):]
	}
	d.Duration = total
	return nil
}

func unit(word string) time.Duration {
	switch word {
	case "ns":
		return time.Nanosecond
	case "us", "µs":
		return time.Microsecond
	case "ms", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
}

// MarshalText writes what String returns.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String leaves out the units that are zero: "1h30m", "7d".
func (d Duration) String() string {
	var text string
	rest := d.Duration
	for _, name := range []string{"d", "h", "m"} {
		if size := unit(name); rest >= size {
			text += strconv.Itoa(int(rest/size)) + name
			rest %= size
		}
	}
	if rest != 0 || text == "" {
		text += rest.String()
	}
	return text
}
