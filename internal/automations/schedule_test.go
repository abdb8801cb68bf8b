package automations

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/seeded"
)

func at(written string) time.Time {
	instant, _ := time.Parse(time.RFC3339, written)
	return instant
}

func scheduled(t require.TestingT, line, zone string) *Program {
	spec := v1alpha1.AutomationSchedule{Cron: line, TimeZone: zone}
	schedule, err := NewSchedule(spec)
	require.NoError(t, err)
	return &Program{Schedule: schedule, Definition: v1alpha1.AutomationDefinition{Schedule: &spec}}
}

func TestDaylightSavingNeitherSkipsNorRepeatsASlot(t *testing.T) {
	for _, c := range []struct {
		line, zone string
		slots      []string
	}{
		{"30 2 * * *", "Europe/Zurich", []string{"2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"}},
		{"30 2 * * *", "Europe/Zurich", []string{"2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"}},
		{"30 2 * * *", "America/New_York", []string{"2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"}},
		{"30 * * * *", "Europe/Zurich", []string{"2027-10-31T00:30:00Z", "2027-10-31T01:30:00Z", "2027-10-31T02:30:00Z"}},
		{"0 0 29 2 *", "", []string{"2024-02-29T00:00:00Z", "2028-02-29T00:00:00Z"}},
	} {
		s := scheduled(t, c.line, c.zone).Schedule
		for i, slot := range c.slots[1:] {
			assert.Equal(t, at(slot), s.Next(at(c.slots[i])), c)
			assert.Equal(t, at(c.slots[i]), s.Last(at(slot).Add(-time.Second)), c)
		}
	}
}

func TestTickIsTheLatestSlotAndNeverMovesBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "field") }
		line := fmt.Sprint(pick("0", "*/20", "30"), " ", pick("*", "2", "1-3", "0"), " * * ", pick("*", "SUN"))
		p := scheduled(t, line, pick("", "Europe/Zurich", "America/Santiago", "Australia/Lord_Howe"))
		now := at(pick("2027-03-27T20:00:00Z", "2027-04-03T12:00:00Z", "2027-10-30T22:00:00Z", "2027-09-04T22:00:00Z"))
		clock, latest := p.ClockAt(now, Clock{}), now
		for range 10 {
			now = now.Add(time.Duration(rapid.IntRange(-3600, 3*3600).Draw(t, "seconds")) * time.Second)
			if now.After(latest) {
				latest = now
			}
			next := p.ClockAt(now, clock)
			require.False(t, next.Tick.Before(clock.Tick))
			require.False(t, next.Tick.After(latest))
			require.True(t, next.Due.After(latest))
			require.Equal(t, next.Due, p.Schedule.Next(next.Tick))
			clock = next
		}
	})
}

func TestEditedScheduleCountsFromNowOn(t *testing.T) {
	clock := scheduled(t, "0 3 * * *", "").ClockAt(at("2027-01-02T14:00:00Z"), Clock{})
	edited := scheduled(t, "0 5 * * *", "")
	clock = edited.ClockAt(at("2027-01-02T15:00:00Z"), clock)
	assert.Equal(
		t,
		[]time.Time{at("2027-01-02T03:00:00Z"), at("2027-01-03T05:00:00Z")},
		[]time.Time{clock.Tick, clock.Due},
	)
	assert.Equal(t, at("2027-01-09T05:00:00Z"), edited.ClockAt(at("2027-01-09T06:00:00Z"), clock).Tick)
}

func TestBadScheduleIsNamed(t *testing.T) {
	for spec, want := range map[v1alpha1.AutomationSchedule]string{
		{Cron: "* * * *"}: "expected exactly 5 fields", {Cron: "0 0 30 2 *"}: "never comes", {Cron: "@every 1h"}: "no fixed",
		{Cron: "TZ=UTC"}: "timeZone", {Cron: ""}: "spec.schedule.cron", {Cron: "@daily", TimeZone: "Local"}: "no time zone",
		{Cron: "@daily", TimeZone: "Mars/Base"}: "no time zone",
	} {
		_, err := NewSchedule(spec)
		assert.ErrorContains(t, err, want)
	}
	seeded.Check(t, func(t *rapid.T) {
		line := rapid.StringMatching(`([0-9*?/,@a-zT=Z-]{1,4} ?){1,6}`).Draw(t, "line")
		if s, err := NewSchedule(v1alpha1.AutomationSchedule{Cron: line}); err == nil {
			require.False(t, s.Last(at("2027-01-02T00:00:00Z")).IsZero())
		}
	})
}
