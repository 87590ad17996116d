//go:build unix

package sdktest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/conformance"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

const verdict = "meta: {approved: boolean}"

func TestUnits(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) { run(t, t.TempDir(), k.unit...) })
}

func TestConformance(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		report, err := conformance.Run(t.Context(), conformance.Options{Argv: k.probe, Level: conformance.Full})
		check(t, err)
		if !report.Passed {
			t.Error(report)
		}
	})
}

func TestARoleIsGivenItsStepAndAccountsForIt(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		id := s.start("act", verdict, "request")
		thread := s.ends(id, schemas.Completed)
		equal(t, thread.Result.Text, schemas.START)
		equal(t, string(thread.Messages[1].Meta),
			`{"approved":true,"seen":["`+id+`","sdk","act",1,1,0,20,"",["approved"],{},"",{"maxRounds":20}]}`)
		attempt := s.history(id)[0]
		equal(t, attempt.Usage, schemas.Usage{InputTokens: 11, OutputTokens: 22, CostUSD: 0.75})
		equal(t, attempt.Output, "working\n")
		contains(t, strings.Join(thread.Logs, "\n"), "noted")

		equal(t, string(s.ends(s.start("act", verdict, "typed"), schemas.Completed).Messages[1].Meta), `{"approved":true}`)

		calls, err := client.Parse("calls.js", `export const meta = { name: 'calls', description: 'Two calls' }
			return [await agent('x'.repeat(100000), { label: 'long' }), await agent('list', { schema: { type: 'array' } })]`)
		check(t, err)
		id, err = s.client.Start(t.Context(), calls, "", client.StartOptions{})
		check(t, err)
		equal(t, s.ends(id, schemas.Completed).Result.Text, `["100000 long 0",[1,2]]`)
	})
}

func TestARoleGetsTheInputsAndItsItem(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		for each, want := range map[string]string{
			"":                       `{"seen":[{"n":3},null,null]}`,
			"each: [null, [inputs]]": `{"results":[{"seen":[{"n":3},null,0]},{"seen":[{"n":3},[{"n":3}],1]}],"failed":[]}`,
		} {
			id := s.startFile("{name: sdk, inputs: {n: {default: 3}}, roles: {act: {"+each+"}}, routes: {START: act, act: END}}", "item")
			equal(t, string(s.ends(id, schemas.Completed).Messages[1].Meta), want)
		}
	})
}

func TestItemsShareLongInputsAndCannotChangeThem(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		long := "é" + strings.Repeat("x", schemas.MaxInline)
		id := s.startFile("{name: sdk, inputs: {list: {default: [{n: 1}, "+long+"]}}, roles: {act: {each: [0, 1], concurrency: 1}}, routes: {START: act, act: END}}", "shared")
		equal(t, string(s.ends(id, schemas.Completed).Messages[1].Meta),
			`{"results":[{"steps":1,"first":{"n":1},"copy":"é"},{"steps":2,"first":{"n":1},"copy":"é"}],"failed":[]}`)
	})
}

func TestARoleGetsItsNotesAndWhatItSees(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		id := s.startFile(`name: sdk
roles: {seen: {human: true}, unseen: {human: true}, act: {sees: [seen]}}
routes: {START: seen, seen: [{if: round < 2, to: seen}, {to: unseen}], unseen: act, act: END}`, "first")
		check(t, s.client.Tell(t.Context(), id, "né"))
		for _, content := range []string{"older", "told", "unseen"} {
			s.ends(id, schemas.Waiting)
			check(t, s.client.Answer(t.Context(), id, client.Answer{Content: content}))
		}
		equal(t, s.ends(id, schemas.Completed).Result.Text, "né first told")
	})
}

func TestABadRoleFailsOnlyItsAttempt(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles, "CONCURRENCY=5")
		for order, want := range map[string]string{
			"not an error": "3",
			"wrong type":   `returned a str`,
			"wrong meta":   "does not fit its schema",
			"nan":          "meta.score[0] is NaN",
			"set":          "meta.tags is a",
			"cycle":        "meta.self is a circular reference",
			"surrogate":    "lone surrogate (U+D83D) at index 1",
			"huge":         "64 MiB",
		} {
			id := s.start("act", verdict, order)
			s.ends(id, schemas.Failed)
			contains(t, s.history(id)[0].Error, want)
		}
		thread := s.ends(s.start("act", "attempts: 2", "retry"), schemas.Completed)
		contains(t, thread.Result.Text, "Error: it broke", k.roles[1])
		equal(t, thread.Usage.OutputTokens, 7)
	})
}

func TestErrorsSayWhetherToRetry(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		for outcome, status := range map[schemas.Outcome]schemas.Status{
			schemas.OutcomePermanent: schemas.Failed, schemas.OutcomeMisconfigured: schemas.Failed,
			schemas.OutcomeQuota: schemas.Paused, schemas.OutcomeBusy: schemas.Completed,
		} {
			id := s.start("act", "attempts: 3", string(outcome))
			thread := s.ends(id, status)
			equal(t, s.history(id)[0].Outcome, outcome)
			if outcome == schemas.OutcomeQuota {
				equal(t, s.history(id)[0].RetryAfterMs, 3_600_000)
			}
			if outcome == schemas.OutcomeBusy {
				equal(t, s.history(id)[0].RetryAfterMs, 50)
				equal(t, thread.Result.Text, "attempt 1")
			}
		}
	})
}

func TestCancelAndTimeoutStopARole(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		worker := s.worker(k.roles)
		id := s.start("wait", "", "")
		s.shows(id, "waiting")
		check(t, s.client.Cancel(t.Context(), id))
		s.until(id, "the role's last words", func(*client.Thread) bool {
			history := s.history(id)
			return len(history) > 0 && history[len(history)-1].Output == "waiting, then stopped"
		})

		contains(t, s.ends(s.start("wait", "timeout: 200ms", ""), schemas.Failed).Error, "timed out after 0.2s")
		contains(t, s.ends(s.start("act", "timeout: 200ms", "deaf"), schemas.Failed).Error, "timed out after 0.2s")
		worker.Signal(syscall.SIGTERM) // The deaf role is still running.
		exits(t, worker, 0)
	})
}

func TestValuesCrossAllThreeLanguages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.worker(python(t).roles)
	s.worker(typescript(t).roles)
	cases := map[string]roleworkers.Response{
		"empty": {Meta: json.RawMessage(`{}`)},
		"text":  {Content: "\uFEFF👩‍💻 é\x00\r\n" + strings.Repeat("🎻", 100), Meta: json.RawMessage(`{"z":"🎻","__proto__":{"a":null}}`)},
		"lone":  {Meta: json.RawMessage(`{"half":"\ud83d"}`)},
		"wide":  {Meta: json.RawMessage(`{"n":[9007199254740993,-123456789012345678901234567890,0.1]}`)},
		"large": {Content: strings.Repeat("€🎻x", 3*schemas.ChunkSize/8), Meta: json.RawMessage(`{"s":"` + strings.Repeat(`é\n`, 200_000) + `"}`)},
	}
	w := roleworkers.New(s.bus, roleworkers.Options{})
	w.Role("sdk", "go", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		if req.Round == 0 {
			return cases[req.Messages[0].Content], nil
		}
		return roleworkers.Response{Content: req.Messages[req.Round].Content, Meta: req.Messages[req.Round].Meta}, nil
	}))
	testbus.Run(t, w.Run)
	for name, want := range cases {
		// Twice round, so that each worker also extends a chain that it has cached.
		id := s.startFile(`{name: sdk, roles: {go: {}, python: {}, typescript: {}}, routes: {
			START: go, go: python, python: typescript, typescript: [{if: round < 6, to: go}, {to: END}]}}`, name)
		thread, err := s.client.Wait(t.Context(), id)
		check(t, err)
		equal(t, fmt.Sprint(thread.Status, thread.Error, thread.Round), fmt.Sprint(schemas.Completed, "", 6))
		wantMeta := strings.ReplaceAll(string(want.Meta), `\ud83d`, "\uFFFD")
		for _, message := range thread.Messages[1:] {
			if message.Content != want.Content || strings.ReplaceAll(string(message.Meta), `\ufffd`, "\uFFFD") != wantMeta {
				t.Errorf("%s: %s made it %.80q, %.200s", name, message.Role, message.Content, message.Meta)
			}
		}
	}
}
