package task

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A step runs a role again and again, with the draft that the engine would carry.
type step struct {
	roleworkers.Request
	// asked holds, for each reply, the texts that it was asked to repair.
	asked []string
}

var million = []price.Tokens{{Input: 400_000, CacheRead: 600_000, Output: 1_000_000}}

// run gives the replies in turn. An error stands for a reply that failed.
func (s *step) run(t *testing.T, replies ...any) (roleworkers.Response, schemas.Outcome) {
	t.Helper()
	res, err := Role{Name: "test", Model: "mine"}.Handler(func(_ context.Context, _ *Task, misses []Miss) (Reply, error) {
		if len(replies) == 0 {
			t.Fatal("one reply too many was asked for")
		}
		var texts []string
		for _, miss := range misses {
			texts = append(texts, miss.Text)
		}
		next := replies[0]
		s.asked, replies = append(s.asked, strings.Join(texts, "+")), replies[1:]
		switch next := next.(type) {
		case error:
			return Reply{}, next
		case string:
			return Reply{Text: next, Tokens: million}, nil
		}
		return next.(Reply), nil
	}).Handle(t.Context(), &s.Request)
	s.Draft = res.Draft
	if marked, ok := errors.AsType[*workflow.Error](err); ok {
		return res, marked.Outcome
	} else if err != nil {
		return res, schemas.OutcomeFailed
	}
	return res, schemas.OutcomeDone
}

func TestARepairGoesOnWithoutTheWorkBeingDoneAgain(t *testing.T) {
	s := &step{Request: roleworkers.Request{Prompt: "p", Schema: []byte(`{"type":"object","required":["n"]}`)}}
	if res, outcome := s.run(t, "work", workflow.Quota(errors.New("no credit"))); outcome != schemas.OutcomeQuota || res.Content != "work" {
		t.Fatalf("got %+v, %s", res, outcome)
	}
	if _, outcome := s.run(t, workflow.Busy(errors.New("slow down"), 0)); outcome != schemas.OutcomeBusy {
		t.Fatalf("got %s", outcome)
	}
	if res, outcome := s.run(t, "bad", "worse"); outcome != schemas.OutcomeFailed || res.Content != "work" {
		t.Fatalf("got %+v, %s", res, outcome)
	}
	if res, outcome := s.run(t, `{"n":1}`); outcome != schemas.OutcomeDone || string(res.Meta) != `{"n":1}` || res.Draft != "" {
		t.Fatalf("got %+v, %s", res, outcome)
	}
	if got := strings.Join(s.asked, ", "); got != ", work, work, work, work+bad, work" {
		t.Errorf("repairs were asked of %q", got)
	}
}

func TestAnAnswerWaitsForItsPriceUnderACostLimit(t *testing.T) {
	t.Setenv("RONDO_PRICES", "")
	s := &step{Request: roleworkers.Request{Prompt: "p"}}
	if res, outcome := s.run(t, "free to go"); outcome != schemas.OutcomeDone || res.Unpriced != "mine" {
		t.Fatalf("with no limit got %+v, %s", res, outcome)
	}
	s.CostLimited = true
	if res, outcome := s.run(t, "answer"); outcome != schemas.OutcomeStopped || res.Unpriced != "mine" || res.Usage != (workflow.Usage{InputTokens: 1e6, OutputTokens: 1e6}) {
		t.Fatalf("got %+v, %s", res, outcome)
	}
	if res, outcome := s.run(t); outcome != schemas.OutcomeStopped || res.Unpriced != "mine" || !res.Usage.IsZero() {
		t.Fatalf("still with no price got %+v, %s", res, outcome)
	}
	t.Setenv("RONDO_PRICES", "mine=5")
	if _, outcome := s.run(t); outcome != schemas.OutcomeMisconfigured {
		t.Fatalf("with a bad price got %s", outcome)
	}
	t.Setenv("RONDO_PRICES", "mine=5/10/0")
	if res, outcome := s.run(t); outcome != schemas.OutcomeDone || res.Content != "answer" || res.Unpriced != "" || res.Usage != (workflow.Usage{CostUSD: 12}) {
		t.Fatalf("with a price got %+v, %s", res, outcome)
	}
}

func TestAReplyWithNoUsageIsEstimatedUnderACostLimit(t *testing.T) {
	t.Setenv("RONDO_PRICES", "mine=1000/1000000")
	s := &step{Request: roleworkers.Request{Prompt: strings.Repeat("word", 1000), CostLimited: true}}
	if res, _ := s.run(t, Reply{Text: "four"}); res.Usage != (workflow.Usage{CostUSD: 3}) || !strings.Contains(strings.Join(res.Logs, ""), "estimated") {
		t.Errorf("got %+v", res)
	}
}

func TestANoticeOfAUsageLimitIsNoAnswer(t *testing.T) {
	for text, want := range map[string]schemas.Outcome{
		"You've hit your limit · resets 3pm":          schemas.OutcomeQuota,
		"You’re out of extra usage":                   schemas.OutcomeQuota,
		"You have reached your monthly usage limit.":  schemas.OutcomeQuota,
		"Claude AI usage limit reached|1767225600":    schemas.OutcomeQuota,
		"5-hour limit reached ∙ resets 2am":           schemas.OutcomeQuota,
		"The usage limit is 5, and it is not reached": schemas.OutcomeDone,
		`It prints "usage limit reached" there.`:      schemas.OutcomeDone,
	} {
		if _, got := new(step).run(t, Reply{Text: text}); got != want {
			t.Errorf("%s: got %s", text, got)
		}
		if _, got := new(step).run(t, text); got != schemas.OutcomeDone {
			t.Errorf("%s, written by the model: got %s", text, got)
		}
	}
}

func TestReasoningIsNoPartOfTheAnswer(t *testing.T) {
	const inCode, inProse = "Use:\n```\n</think>\n```", "From <think> to </think>\nis reasoning."
	for reply, want := range map[string]string{
		"\n<think>Three? No.</think>\n\nFour.":       "Four.",
		"<think>a</think><thought>b</thought> Four.": "Four.",
		"Three? No.\n</think>\n\nFour.":              "Four.",
		"<think>It never ends":                       "",
		"<think>Only this.</think>":                  "",
		inCode:                                       inCode,
		inProse:                                      inProse,
	} {
		res, outcome := new(step).run(t, reply)
		if want == "" && outcome != schemas.OutcomeFailed || want != "" && res.Content != want {
			t.Errorf("%q: got %q, %s", reply, res.Content, outcome)
		}
	}
}
