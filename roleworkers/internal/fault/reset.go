package fault

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// A reset that was due this lately has yet to reach the provider's servers.
	lateReset = 10 * time.Minute
	// No quota lasts longer, so a later time was misread.
	furthestReset = 40 * 24 * time.Hour
)

var (
	// Google names a wait of seconds for a daily quota too, which is not when that is reset.
	noReset = words(`insufficient[_ ](credits?|balance|funds|quota)`, `credit balance`, `out of credits`, `billing_(error|hard_limit|not_active)`,
		`(Requests|Tokens)\w*PerDay.*retry in [\d.]+m?s`)

	resetEpoch = regexp.MustCompile(`(?i)(?:limit reached\||resets?_?at\W{1,4}|x-ratelimit-reset\W{1,6})(\d{10})(?:\d{3})?\b`)
	resetAfter = regexp.MustCompile(`(?i)(?:retry|try again|resets?) (?:in|after) ~?((?:[\d.]+ ?[a-z]+(?:,? |, and | and )?)+)`)
	resetPart  = regexp.MustCompile(`(?i)([\d.]+) ?(ms|milli|[dhms])`)
	resetStamp = regexp.MustCompile(`(?i)(?:regain access|resets?|try again)(?: on| at| after)? (\d{4}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d)(:\d\d)?(?:\.\d+)?(?: UTC|Z|([+-]\d\d:\d\d))`)
	// As in "resets 3pm (Europe/Berlin)", "resets Jan 5 at 3:30pm" and "try again at Jan 5th, 2027 3:45 PM".
	resetClock = regexp.MustCompile(`(?i)(?:resets?|try again)(?: on| at)? (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (?:(\d{4}),? )?(?:at )?)?(\d\d?)(?::(\d\d))?[\s\pZ]?([ap]m)(?: \(([\w/+-]+)\))?`)

	units = map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second, "ms": time.Millisecond, "milli": time.Millisecond}
)

// Quota marks a usage limit, with the wait until its reset if the error's words name one.
func Quota(err error) error { return Fault{Message: err.Error()}.quota(err, 0, time.Now()) }

func (f Fault) quota(err error, status int, now time.Time) error {
	limit := &workflow.Error{Outcome: schemas.OutcomeQuota, Err: err}
	if status == http.StatusPaymentRequired || noReset.MatchString(f.Message) {
		return limit
	}
	switch wait := cmp.Or(f.ResetAt, resetIn(f.Message, now)).Sub(now); {
	case wait > 0 && wait < furthestReset:
		limit.RetryAfter = wait
	case wait <= 0 && wait > -lateReset:
		limit.RetryAfter = max(-wait, time.Second)
	}
	return limit
}

// resetIn returns when a message says that a quota is reset, or the zero time.
func resetIn(message string, now time.Time) time.Time {
	if m := resetEpoch.FindStringSubmatch(message); m != nil {
		return time.Unix(int64(number(m[1])), 0)
	}
	if m := resetStamp.FindStringSubmatch(message); m != nil {
		at, _ := time.Parse(time.RFC3339, m[1]+"T"+m[2]+cmp.Or(m[3], ":00")+cmp.Or(m[4], "Z"))
		return at
	}
	if m := resetClock.FindStringSubmatch(message); m != nil {
		return nextClock(m, now)
	}
	var at time.Time
	if m := resetAfter.FindStringSubmatch(message); m != nil {
		for _, part := range resetPart.FindAllStringSubmatch(m[1], -1) {
			n, _ := strconv.ParseFloat(part[1], 64)
			at = cmp.Or(at, now).Add(time.Duration(min(n*float64(units[strings.ToLower(part[2])]), float64(furthestReset))))
		}
	}
	return at
}

// nextClock returns the first time that fits a match of resetClock. With no zone named,
// an agent means that of its own machine.
func nextClock(m []string, now time.Time) time.Time {
	zone, err := now.Location(), error(nil)
	if m[7] != "" {
		if zone, err = time.LoadLocation(m[7]); err != nil {
			return time.Time{}
		}
	}
	hour, earliest := number(m[4])%12, now.Add(-lateReset).In(zone)
	if strings.EqualFold(m[6], "pm") {
		hour += 12
	}
	year, month, day := earliest.Date()
	if m[1] != "" {
		named, err := time.Parse("Jan", m[1])
		if err != nil {
			return time.Time{}
		}
		year, month, day = cmp.Or(number(m[3]), year), named.Month(), number(m[2])
	}
	switch at := time.Date(year, month, day, hour, number(m[5]), 0, 0, zone); {
	case at.After(earliest) || m[3] != "":
		return at
	case m[1] != "":
		return at.AddDate(1, 0, 0)
	default:
		return at.AddDate(0, 0, 1)
	}
}

// ResetAt returns when a response's headers say that a quota is reset, or the zero time.
func ResetAt(header http.Header) (at time.Time) {
	if wait := RetryAfter(header); wait > 0 {
		return time.Now().Add(wait)
	}
	for _, name := range []string{"Anthropic-Ratelimit-Unified-Reset", "X-Ratelimit-Reset"} {
		if epoch := header.Get(name); len(epoch) == 10 || len(epoch) == 13 { // Seconds, or milliseconds.
			return time.Unix(int64(number(epoch[:10])), 0)
		}
	}
	for _, what := range []string{"Requests", "Tokens"} {
		if wait, err := time.ParseDuration(header.Get("X-Ratelimit-Reset-" + what)); err == nil && header.Get("X-Ratelimit-Remaining-"+what) == "0" {
			return time.Now().Add(wait)
		}
	}
	return at
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
