package fault

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/rondo/rondo/workflow"
)

func waitOf(err error) time.Duration {
	limit, _ := errors.AsType[*workflow.Error](err)
	return limit.RetryAfter
}

func TestResetTimes(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2026, 12, 29, 12, 0, 0, 0, time.UTC)
	for message, want := range map[string]time.Duration{
		"Claude AI usage limit reached|" + strconv.FormatInt(now.Unix()+90, 10): 90 * time.Second,
		"Claude AI usage limit reached|" + strconv.FormatInt(now.Unix()-20, 10): 20 * time.Second,
		"Claude AI usage limit reached|1000000000":                              0,

		"You've hit your limit · resets 3pm (Europe/Berlin)":                        2 * time.Hour,
		"You've hit your limit · resets 12:30am":                                    12*time.Hour + 30*time.Minute,
		"You've hit your limit · resets 11:58am":                                    2 * time.Minute,
		"You've hit your limit · resets 3pm (Nowhere/Known)":                        0,
		"You've hit your weekly limit · resets Jan 2 at 1pm (UTC)":                  4*day + time.Hour,
		"You're out of extra usage · resets Dec 30, 12pm (UTC)":                     day,
		"You've hit your usage limit. Try again at 3:45 PM.":                        3*time.Hour + 45*time.Minute,
		"You've hit your usage limit, or try again at Jan 1st, 2027 12:00 PM.":      3 * day,
		"You've hit your usage limit. Try again in 4 days 2 hours 3 minutes.":       4*day + 2*time.Hour + 3*time.Minute,
		"You have hit your ChatGPT usage limit (plus plan). Try again in ~123 min.": 123 * time.Minute,
		"You have exhausted your capacity. Your quota will reset after 2h3m4.5s.":   2*time.Hour + 3*time.Minute + 4500*time.Millisecond,
		"You will regain access on 2027-01-01 at 00:00 UTC.":                        2*day + 12*time.Hour,
		"Your limit resets at 2026-12-29T14:00:30+01:00":                            time.Hour + 30*time.Second,
		"Usage limit. Try again in 99999999999999 days":                             0,
		"You've hit your usage limit. Try again later.":                             0,

		"Quota exceeded (GenerateRequestsPerDayPerProject, retry in 34s)": 0,
		"No credit (insufficient_quota). Try again in 2 hours":            0,
	} {
		if got := waitOf(Fault{Message: message}.quota(errors.New(message), 0, now)); got != want {
			t.Errorf("%q is reset in %v, not %v", message, got, want)
		}
	}
}

func TestResetHeaders(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour)
	for _, header := range []http.Header{
		{"Retry-After": {"3600"}},
		{"Anthropic-Ratelimit-Unified-Reset": {strconv.FormatInt(inAnHour.Unix(), 10)}},
		{"X-Ratelimit-Reset": {strconv.FormatInt(inAnHour.UnixMilli(), 10)}},
		{"X-Ratelimit-Reset-Requests": {"2s"}, "X-Ratelimit-Reset-Tokens": {"1h0m0s"}, "X-Ratelimit-Remaining-Tokens": {"0"}},
	} {
		f := Fault{Status: 429, Message: "the daily limit is reached", ResetAt: ResetAt(header)}
		if got := waitOf(f.Err("m", Fixes{})); got.Round(30*time.Minute) != time.Hour {
			t.Errorf("%v is reset in %v", header, got)
		}
		if f.Status = http.StatusPaymentRequired; waitOf(f.Err("m", Fixes{})) != 0 {
			t.Errorf("with %v an empty account has a reset time", header)
		}
	}
}
