package fault

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func TestOutcomes(t *testing.T) {
	for want, messages := range map[schemas.Outcome][]string{
		schemas.OutcomeQuota: {
			"429 You exceeded your current quota, please check your plan and billing details.",
			"400 You have reached your specified API usage limits.",
			"402 Payment Required",
			"Credit balance is too low",
			"You've hit your usage limit. Try again in 3 hours.",
			"You've hit your weekly limit · resets Monday",
			"5-hour limit reached",
			"429 Rate limit reached on requests per day (RPD)",
			"[API Error: You have exhausted your daily quota on this model.]",
			"You have exhausted your capacity on this model. Your quota will reset after 7h3m2s.",
		},
		schemas.OutcomeBusy: {
			"429 This request would exceed the rate limit of 30,000 input tokens per minute.",
			"You exceeded your current quota. Please retry in 31.5s.",
			"You have exhausted your capacity on this model. Your quota will reset after 2s.",
			"API Error: Server is temporarily limiting requests (not your usage limit) · Rate limited",
			"exceeded retry limit, last status: 429",
			"API Error: 529 {}",
			`{"error":{"message":"You exceeded your current quota.","details":[{"retryDelay": "7s"}]}}`,
			"429 Quota exceeded for tokens per minute (insufficient_quota)",
			"Selected model is at capacity.",
		},
		schemas.OutcomeMisconfigured: {
			"unexpected status 401",
			"Not logged in · Please run /login",
			"400 API key not valid. Please pass a valid API key.",
			"No API key found for anthropic.",
			`404 model "llama9" not found, try pulling it first`,
			"Connection error.",
			"API Error: Can't reach the API server (EAI_AGAIN)",
			"403 Your account has been flagged",
		},
		schemas.OutcomePermanent: {"429 Request too large for gpt-5 on tokens per min (TPM)", "403 This model requires moderation, and your input was flagged",
			"400 prompt is too long: 401429 tokens > 200000 maximum"},
		"": {
			"500 Internal server error",
			"ended with exit code 1: TypeError at cli.js:429:401",
			"stream disconnected before completion",
		},
	} {
		for _, message := range messages {
			var got schemas.Outcome
			if e, ok := errors.AsType[*workflow.Error](Fault{Message: message}.Err("x", Fixes{})); ok {
				got = e.Outcome
			}
			if got != want {
				t.Errorf("%s: got %q, want %q", message, got, want)
			}
		}
	}
}

func TestWaits(t *testing.T) {
	for message, want := range map[string]time.Duration{
		"Please try again in 1m2.5s.": 62500 * time.Millisecond,
		"try again in 20ms":           20 * time.Millisecond,
		"retry after 3 seconds":       3 * time.Second,
		"try again later":             0,
	} {
		if got := (Fault{Message: message}).wait(); got != want {
			t.Errorf("%s: got %v", message, got)
		}
	}
	for value, want := range map[string]time.Duration{"": 0, "2": 2 * time.Second, "-1": 0, "soon": 0, "Mon, 02 Jan 2006 15:04:05 GMT": 0} {
		if got := RetryAfter(http.Header{"Retry-After": {value}}); got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
	if got := RetryAfter(http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}); got < 50*time.Minute || got > time.Hour {
		t.Errorf("a date in an hour gives %v", got)
	}
	if got := RetryAfter(http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}); got != 250*time.Millisecond {
		t.Errorf("milliseconds give %v", got)
	}
}
