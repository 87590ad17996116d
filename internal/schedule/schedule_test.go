package schedule

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func parse(t rapid.TB, expression, name string) (*Schedule, *time.Location) {
	t.Helper()
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s, zone
}

func TestTimes(t *testing.T) {
	for _, c := range []struct{ what, cron, zone, from, want string }{
		{"weekdays over a change", "0 7 * * 1-5", "Europe/Berlin", "2026-03-27T05:00:00Z", "03-27 07:00 +01, 03-30 07:00 +02"},
		{"a time that is left out", "30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", "03-29 03:30 +02, 03-30 02:30 +02"},
		{"a time that comes twice", "30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", "10-25 02:30 +02, 10-26 02:30 +01"},
		{"every hour, and so both", "30 * * * *", "Europe/Berlin", "2026-10-25T00:00:00Z", "10-25 02:30 +02, 10-25 02:30 +01, 10-25 03:30 +01"},
		{"a midnight that is left out", "0 0 * * *", "America/Santiago", "2026-09-05T12:00:00Z", "09-06 01:00 -03, 09-07 00:00 -03"},
		{"either day", "0 0 13 * fri", "", "2026-01-08T00:00:00Z", "01-09 00:00 +00, 01-13 00:00 +00"},
		{"Sunday as 7", "0 0 * * 7", "", "2026-01-01T00:00:00Z", "01-04 00:00 +00"},
		{"an interval", "@every 90m", "", "2026-01-01T00:10:00Z", "01-01 01:40 +00, 01-01 03:10 +00"},
	} {
		s, zone := parse(t, c.cron, c.zone)
		at, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			at = s.Next(at)
			got = append(got, at.In(zone).Format("01-02 15:04 -07"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", c.what, got, c.want)
		}
	}
}

func TestDueIsTheLastOfTheTimesThatNextGives(t *testing.T) {
	changes := map[string][]string{
		"Europe/Berlin":       {"2026-03-29T01:00:00Z", "2026-10-25T01:00:00Z"},
		"America/Santiago":    {"2026-04-05T03:00:00Z", "2026-09-06T04:00:00Z"},
		"Australia/Lord_Howe": {"2026-04-04T15:00:00Z", "2026-10-03T15:30:00Z"},
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"}).Draw(t, "zone")
		s, _ := parse(t, rapid.SampledFrom([]string{"30 2 * * *", "*/20 * * * *", "0 0 * * *", "15,45 1-3,23 * * *", "@every 47m"}).Draw(t, "cron"), name)
		change, _ := time.Parse(time.RFC3339, rapid.SampledFrom(changes[name]).Draw(t, "change"))
		last := change.Add(time.Duration(rapid.IntRange(-36, 12).Draw(t, "from")) * 5 * time.Minute)
		now := last.Add(time.Duration(rapid.IntRange(0, 60).Draw(t, "outage"))*5*time.Minute + time.Duration(rapid.IntRange(-1, 1).Draw(t, "ms"))*time.Millisecond)
		want := last
		for next := s.Next(last); !next.After(now); next = s.Next(next) {
			want = next
		}
		if got, ok := s.Due(last, now); ok != want.After(last) || ok && !got.Equal(want) {
			t.Fatalf("from %v to %v: got %v (%v), want %v", last, now, got, ok, want)
		}
	})
}
