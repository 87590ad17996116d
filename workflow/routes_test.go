package workflow_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

var _ thread.Moderator = (*workflow.Definition)(nil)

type (
	routes = []workflow.Route[Review]
	next   = workflow.Next[Review]
)

var (
	begin    = Flow.Start.Then(Flow.Coder)
	toReview = Flow.Coder.Then(Flow.Reviewer)
	toEnd    = Flow.Reviewer.Then(Flow.End)
	other    = workflow.Declare[Review]("other")
	zero     Review
)

func TestRoutesAreCheckedAtStartUp(t *testing.T) {
	for want, table := range map[string]routes{
		`START has no route.*\n.*"coder" has no route.*\n.*"reviewer" has no route`: nil,
		`role "coder" has two routes`:                              {begin, toReview, Flow.Coder.Then(Flow.End), toEnd},
		`role "reviewer" is unreachable`:                           {begin, Flow.Coder.Then(Flow.End), toEnd},
		`END is unreachable`:                                       {begin, toReview, Flow.Reviewer.If(approved, Flow.Fail("no")).Else(Flow.Coder)},
		`route 2 begins at nil or a zero Role`:                     {begin, zero.Coder.Then(Flow.End), toEnd},
		`route 4 begins at nil`:                                    {begin, toReview, toEnd, {}},
		`the route of START leads to nil or a zero Role`:           {Flow.Start.Then(zero.Coder), toReview, toEnd},
		`the route of role "reviewer" leads to nil`:                {begin, toReview, Flow.Reviewer.Then(zero.End)},
		`condition 1 of role "reviewer" is nil`:                    {begin, toReview, Flow.Reviewer.If(nil, Flow.End).Else(Flow.End)},
		`leads to role "coder" of workflow "other"; use the roles`: {Flow.Start.Then(other.Coder), toReview, toEnd},
	} {
		if _, err := Flow.Routes(table...); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := zero.Routes(begin, toReview, toEnd); err == nil || !strings.Contains(err.Error(), "get it from workflow.Declare") {
		t.Errorf("an undeclared workflow: got %v", err)
	}
	if _, err := Flow.Moderate(nil); err == nil {
		t.Error("a nil moderator was taken")
	}
}

func TestADecisionSaysWhy(t *testing.T) {
	def, err := Flow.Routes(begin, toReview, Flow.Reviewer.If(approved, Flow.End).ElseIf(outOfRounds, Flow.Fail("no")).Else(Flow.Coder))
	if err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("x", 5000)
	for round, c := range []struct {
		role, meta string
		want       schemas.Decision
	}{
		{schemas.START, `{"maxRounds":3}`, schemas.Decision{To: "coder", Route: 1, Graph: []schemas.Edge{
			{From: schemas.START, To: "coder"}, {From: "coder", To: "reviewer"},
			{From: "reviewer", To: schemas.END, Condition: "approved"}, {From: "reviewer", Fail: "no", Condition: "outOfRounds"},
			{From: "reviewer", To: "coder"},
		}}},
		{"coder", `{"files":[]}`, schemas.Decision{To: "reviewer", Route: 1}},
		{"reviewer", `{"approved":true,"why":"` + long + `"}`, schemas.Decision{
			To: schemas.END, Route: 1, Condition: "approved", Values: `{"meta.approved":true,"meta.why":"` + long[:200] + `…"}`,
		}},
		{"reviewer", `{"approved":false}`, schemas.Decision{
			Fail: "no", Route: 2, Condition: "outOfRounds", Rejected: []string{"approved"}, Values: `{"meta.approved":false}`,
		}},
	} {
		if got, err := def.Next(c.role, json.RawMessage(c.meta), round, 3); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("round %d: got %+v, %v; want %+v", round, got, err, c.want)
		}
	}
	if _, err := def.Next("tester", nil, 1, 3); err == nil {
		t.Error("a role that has left the workflow was routed")
	}
	if call, _ := def.Call("coder"); call.Attempts != 3 || !strings.Contains(call.Schema.Text, `"required":["files"]`) {
		t.Errorf("got %+v", call)
	}
	if got := def.Roles(); def.Name() != "review" || !reflect.DeepEqual(got, []string{"coder", "reviewer"}) {
		t.Errorf("got %s with %v", def.Name(), got)
	}
}

type policy struct{}

func (policy) never(Verdict, workflow.Turn) bool { return false }

func TestConditionsAreNamed(t *testing.T) {
	literal := func(Verdict, workflow.Turn) bool { return false }
	def, err := Flow.Routes(begin, toReview, Flow.Reviewer.If(policy{}.never, Flow.End).ElseIf(literal, Flow.End).Else(Flow.End))
	if err != nil {
		t.Fatal(err)
	}
	decision, _ := def.Next("reviewer", nil, 2, 3)
	if got := strings.Join(decision.Rejected, ", "); !regexp.MustCompile(`^policy\.never, func at routes_test\.go:\d+$`).MatchString(got) {
		t.Errorf("got %s", got)
	}
}

func TestAModeratorsFaultsAreErrors(t *testing.T) {
	facts := &schemas.Facts{Role: "reviewer", Meta: json.RawMessage(`{"approved":"yes"}`), Round: 2}
	for want, fn := range map[string]func(workflow.Signal[Review], int, int) next{
		`failed in round 2, after "reviewer": the meta of "reviewer" cannot be read as workflow_test.Verdict`: moderate,

		"it chose nil":             func(workflow.Signal[Review], int, int) next { return nil },
		`of workflow "other"`:      func(workflow.Signal[Review], int, int) next { return other.Coder },
		`after "reviewer": my bad`: func(workflow.Signal[Review], int, int) next { panic("my bad") },
	} {
		def, err := Flow.Moderate(fn)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := thread.Ask(def, facts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMetaIsOnlyReadFromItsOwnRole(t *testing.T) {
	msg := workflow.Message{Role: "coder", Meta: json.RawMessage(`{}`)}
	if _, err := Flow.Reviewer.Meta(msg); err == nil {
		t.Error("a coder's meta was read as a verdict")
	}
	if _, ok := Flow.Reviewer.Last([]workflow.Message{msg}); ok {
		t.Error("found a message of a role that has not spoken")
	}
}
