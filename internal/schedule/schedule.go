// Package schedule works out the times of a cron trigger.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no time zones.

	cron "github.com/netresearch/go-cron"

	"github.com/rondo/rondo/internal/text"
)

// A Schedule is a series of times.
type Schedule struct {
	every time.Duration
	spec  *cron.SpecSchedule
	// fixed says that the minute and the hour are both named. Such a time happens once
	// on the day when the clocks go back, as in Vixie cron.
	fixed bool
}

// The next 29 February may be eight years away.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom | cron.StepWildcard | cron.StrictDays).
	WithMaxSearchYears(50)

// Zone returns the time zone with a name of the IANA database. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // Moderators may differ in their local time.
		return nil, fmt.Errorf("there is no time zone %.60q; write a name such as Europe/Berlin, America/New_York or UTC", name)
	}
	return zone, nil
}

// Parse reads the five fields of cron, or "@every DURATION".
func Parse(expression string, zone *time.Location) (*Schedule, error) {
	fields := strings.Fields(expression)
	if len(fields) > 0 && fields[0] == "@every" {
		every, ok := text.Duration(strings.Join(fields[1:], " "))
		if !ok || every < time.Second {
			return nil, errors.New("@every takes a duration of at least 1s, such as 90s, 10m or 1d")
		}
		return &Schedule{every: every.Truncate(time.Millisecond)}, nil
	}
	if len(fields) != 5 || strings.ContainsAny(expression, "=@") {
		return nil, errors.New(`write five fields (minute, hour, day of month, month, day of week), as in "0 7 * * 1-5", or "@every DURATION"`)
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf("%w; the fields are minute, hour, day of month, month and day of week", err)
	}
	s := &Schedule{spec: parsed.(*cron.SpecSchedule), fixed: fields[0][0] != '*' && fields[1][0] != '*'}
	s.spec.Location = zone
	if s.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("no date fits it; check the day and the month")
	}
	return s, nil
}

// Next returns the first time after last, which is the previous time or the moment at
// which the schedule began.
func (s *Schedule) Next(last time.Time) time.Time {
	if s.spec == nil {
		return last.Add(s.every)
	}
	next := s.spec.Next(last)
	for s.repeated(next) {
		next = s.spec.Next(next)
	}
	return next
}

// Due returns the newest time that is after last and not after now, if there is one.
func (s *Schedule) Due(last, now time.Time) (time.Time, bool) {
	if s.spec == nil {
		passed := now.Sub(last) / s.every
		return last.Add(passed * s.every), passed > 0
	}
	due := s.spec.Prev(now.Add(time.Second))
	for s.repeated(due) {
		due = s.spec.Prev(due)
	}
	return due, due.After(last)
}

// repeated reports whether t is a fixed time that the wall clock shows for the second time.
func (s *Schedule) repeated(t time.Time) bool {
	changed, _ := t.In(s.spec.Location).ZoneBounds()
	if !s.fixed || t.IsZero() || changed.IsZero() {
		return false
	}
	_, before := changed.Add(-time.Second).Zone()
	_, after := changed.Zone()
	return t.Sub(changed) < time.Duration(before-after)*time.Second
}
