package team

import (
	"errors"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/schedule"
	"github.com/tutti/tutti/team/plan"
)

// Role gives a role to more people than those who list it themselves.
type Role struct {
	Slack   string `json:"slack,omitempty" key:"id"`   // a user group's id
	Discord string `json:"discord,omitempty" key:"id"` // a role's id
	Rota    *Rota  `json:"rota,omitempty"`
	// Run is a command that prints who has the role now, one on each line.
	Run []string `json:"run,omitempty"`
	Process
	Timeout plan.Duration `json:"timeout,omitzero" default:"10s"`
}

// Rota gives a role to each of People in turn, for Days at a time.
type Rota struct {
	People []string `json:"people" key:"required,name"`
	// Start is when the first takes over. Every hand-over is at that time of day.
	Start    string `json:"start" key:"required"`
	Timezone string `json:"timezone,omitempty"`
	Days     int    `json:"days,omitempty" default:"7" min:"1" max:"366"`

	start time.Time
}

// At returns who is on call at a time, and until when.
func (r *Rota) At(t time.Time) (person string, until time.Time) {
	// Calendar days keep the hand-over at its hour when the clocks change.
	handOver := func(turn int) time.Time { return r.start.AddDate(0, 0, turn*r.Days) }
	turn := int(t.Sub(r.start).Hours()/24)/r.Days + 1
	for handOver(turn).After(t) {
		turn--
	}
	count := len(r.People)
	return r.People[(turn%count+count)%count], handOver(turn + 1)
}

// Freeze is a window in which risky calls need an override: From one time Until
// another, or For a while from each tick of Schedule.
type Freeze struct {
	Reason   string        `json:"reason" key:"required"`
	From     string        `json:"from,omitempty"`
	Until    string        `json:"until,omitempty"`
	Schedule string        `json:"schedule,omitempty"`
	For      plan.Duration `json:"for,omitzero"`
	Timezone string        `json:"timezone,omitempty"`
	// Only narrows it to the tools and locks that match these globs.
	Only []string `json:"only,omitempty" key:"name"`

	from, until time.Time
	ticks       schedule.Schedule
}

// At reports whether the window is open at a time, and when it closes.
func (f *Freeze) At(t time.Time) (until time.Time, open bool) {
	if f.Schedule == "" {
		return f.until, !t.Before(f.from) && t.Before(f.until)
	}
	began := f.ticks.Next(t.Add(-f.For.Duration))
	return began.Add(f.For.Duration), !began.IsZero() && !began.After(t)
}

// Admin is how the people who run Tutti hear of trouble, and who may step in.
type Admin struct {
	// Notify lists chats. Without it, each admin is told privately.
	Notify []string `json:"notify,omitempty"`
	// After is how long a channel or a delivery may fail before that is announced.
	After plan.Duration `json:"after,omitzero" default:"1m"`
	// Controls lists who besides the admins may lock, freeze and pause.
	Controls []string `json:"controls,omitempty" key:"name"`
	// Override is whose yes lets a call through a freeze.
	Override *plan.Policy `json:"override,omitempty"`
}

func (l *loader) checkOperations() {
	t := l.team
	for i, chat := range t.Admin.Notify {
		t.Admin.Notify[i] = l.notify(place("admin.notify").item(i), chat)
	}
	l.checkWho(t.Admin.Controls, "admin.controls", Everyone)
	if t.Admin.Override != nil {
		l.checkPolicy(t.Admin.Override, "admin.override", false)
	}
	for i := range t.Freezes {
		l.checkFreeze(&t.Freezes[i], place("freezes").item(i))
	}
}

func (l *loader) checkFreeze(f *Freeze, at place) {
	for i, glob := range f.Only {
		l.checkGlob(glob, at.key("only").item(i))
	}
	switch {
	case f.Schedule != "" && f.For.Duration > 0 && f.From+f.Until == "":
		if f.ticks = l.schedule(f.Schedule, f.Timezone, at); f.ticks.IsInterval() {
			l.fault(at.key("schedule"), "must name times, not an interval")
		}
	case f.From != "" && f.Until != "" && f.Schedule == "" && f.For.Duration == 0:
		zone := l.zone(f.Timezone, at)
		f.from, _ = l.moment(f.From, zone, at.key("from"))
		var wholeDay bool
		if f.until, wholeDay = l.moment(f.Until, zone, at.key("until")); wholeDay {
			f.until = f.until.AddDate(0, 0, 1)
		}
		if !f.until.IsZero() && !f.until.After(f.from) {
			l.fault(at.key("until"), "must come after from")
		}
	default:
		l.fault(at, "needs either from and until, or schedule and for")
	}
}

func (l *loader) checkRota(r *Rota, at place) {
	for i, name := range r.People {
		if _, ok := l.team.People[name]; !ok && !l.unread["people"] {
			l.unknown(at.key("people").item(i), "person", name, func() []string { return keys(l.team.People) })
		}
	}
	if r.Start != "" {
		r.start, _ = l.moment(r.Start, l.zone(r.Timezone, at), at.key("start"))
	}
}

func (l *loader) zone(name string, at place) *time.Location {
	zone, err := schedule.Zone(name)
	if err != nil {
		l.fault(at.key("timezone"), "%v", err)
		return time.UTC
	}
	return zone
}

// schedule reads the keys schedule and timezone.
func (l *loader) schedule(spec, timezone string, at place) schedule.Schedule {
	if _, err := schedule.Zone(timezone); err != nil {
		l.fault(at.key("timezone"), "%v", err)
		timezone = ""
	}
	parsed, err := schedule.Parse(spec, timezone)
	if err != nil {
		l.fault(at.key("schedule"), "%v", err)
	}
	return parsed
}

func (l *loader) moment(text string, zone *time.Location, at place) (_ time.Time, wholeDay bool) {
	t, wholeDay, err := ParseTime(text, zone)
	if err != nil {
		l.fault(at, "%v", err)
	}
	return t, wholeDay
}

// ParseTime reads a date, or a date and a time. The year must come first or the
// month be spelt out, since 03/04 means different days in different places.
func ParseTime(text string, zone *time.Location) (_ time.Time, wholeDay bool, _ error) {
	text = strings.Join(strings.Fields(strings.NewReplacer("/", "-", ",", " ").Replace(strings.ToUpper(text))), " ")
	for _, date := range []string{"2006-1-2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"} {
		for _, clock := range []string{"", " 15:04", "T15:04", " 15:04:05", "T15:04:05", "T15:04:05Z07:00", "T15:04Z07:00", " 3:04 PM", " 3:04PM", " 3PM"} {
			if t, err := time.ParseInLocation(date+clock, text, zone); err == nil {
				return t.In(zone), clock == "", nil
			}
		}
	}
	return time.Time{}, false, errors.New("must be a date or a time with the year first, such as 2027-03-01 or 2027-03-01 09:00")
}
