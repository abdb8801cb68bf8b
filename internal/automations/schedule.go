package automations

import (
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zones.

	"github.com/robfig/cron/v3"

	"pawl.dev/pawl/api/v1alpha1"
)

// longestGap is the time from one 29 February to the next.
const longestGap = (4*365 + 2) * 24 * time.Hour

// Schedule is spec.schedule.
type Schedule struct {
	// line is evaluated on the wall clock, whose times are written as if they were UTC.
	line *cron.SpecSchedule
	zone *time.Location
}

// NewSchedule checks spec.schedule.
func NewSchedule(spec v1alpha1.AutomationSchedule) (*Schedule, error) {
	const field, advice = "spec.schedule.cron", `write minute, hour, day, month and weekday, as in "30 2 * * MON"`
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil || zone == time.Local {
		return nil, invalid("spec.schedule.timeZone", "%.60q is no time zone such as Europe/Zurich", spec.TimeZone)
	}
	if strings.Contains(spec.Cron, "TZ=") {
		return nil, invalid(field, "give the time zone in spec.schedule.timeZone")
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(spec.Cron))
	if err != nil {
		return nil, invalid(field, "%v: %s", err, advice)
	}
	line, hasSlots := parsed.(*cron.SpecSchedule)
	if !hasSlots {
		return nil, invalid(field, "@every has no fixed slots: %s", advice)
	}
	line.Location = time.UTC
	if line.Next(time.Unix(0, 0)).IsZero() {
		return nil, invalid(field, "%.60q never comes: check the day and the month", spec.Cron)
	}
	return &Schedule{line: line, zone: zone}, nil
}

// Next returns the first slot after a time.
func (s *Schedule) Next(after time.Time) time.Time {
	const allHours = 1<<24 - 1
	if s.line.Hour&allHours == allHours { // It goes on through the hour that the clock repeats.
		inZone := *s.line
		inZone.Location = s.zone
		return inZone.Next(after).UTC()
	}
	for wall := after.UTC().Add(s.offsetAt(after)); !wall.IsZero(); {
		wall = s.line.Next(wall)
		if slot := s.instantOf(wall); slot.After(after) {
			return slot
		}
	}
	return time.Time{}
}

// Last returns the latest slot that is not after a time.
func (s *Schedule) Last(now time.Time) time.Time {
	before := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	minutes := sort.Search(int(longestGap.Minutes()), func(n int) bool { return !s.Next(before(n)).After(now) })
	return s.Next(before(minutes))
}

// instantOf returns when the clock first shows a time. For a time that the clock skips, that is when it jumps.
func (s *Schedule) instantOf(wall time.Time) time.Time {
	earlier, later := s.offsetAt(wall.AddDate(0, 0, -1)), s.offsetAt(wall.AddDate(0, 0, 1))
	for _, offset := range []time.Duration{earlier, later} {
		if instant := wall.Add(-offset); s.offsetAt(instant) == offset {
			return instant
		}
	}
	jump, _ := wall.Add(-earlier).In(s.zone).ZoneBounds()
	return jump.UTC()
}

func (s *Schedule) offsetAt(instant time.Time) time.Duration {
	_, seconds := instant.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Clock is how far a run has come in its schedule. It is stored, so its JSON may only grow.
type Clock struct {
	// Tick is the last slot. It never moves back, whatever the workers' clocks say.
	Tick time.Time `json:"tick"`
	// Due is the slot after that, by Schedule.
	Due      time.Time                   `json:"due"`
	Schedule v1alpha1.AutomationSchedule `json:"schedule"`
}

// ClockAt moves a clock on, or starts one. An edit of the schedule counts from now on, and so repeats no step at once.
func (p *Program) ClockAt(now time.Time, c Clock) Clock {
	switch {
	case p.Schedule == nil:
		return c
	case c.Tick.IsZero(), c.Schedule == *p.Definition.Schedule && !now.Before(c.Due):
		c.Tick = p.Schedule.Last(now)
	case c.Schedule == *p.Definition.Schedule:
		return c
	case now.Before(c.Tick):
		now = c.Tick
	}
	c.Due, c.Schedule = p.Schedule.Next(now), *p.Definition.Schedule
	return c
}
