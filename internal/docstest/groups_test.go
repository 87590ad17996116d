package docstest

// The snippets of "Groups, children and waits" in docs/go.md, run in all three ways.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type FixFlow struct {
	workflow.Typed[FixFlow, Task, Code]
	Coder workflow.Role[FixFlow, Code] `role:"coder"`
}

type Task struct {
	Title string `json:"title"`
	Tries int    `json:"tries,omitzero" default:"3"`
}

var Fix = workflow.Declare[FixFlow]("fix")

type ReleaseFlow struct {
	workflow.Typed[ReleaseFlow, Version, Code]
	Planner  workflow.Role[ReleaseFlow, Plan]       `role:"planner"`
	Build    workflow.Each[ReleaseFlow, Task, Code] `role:"build,concurrency=4"`
	Security workflow.Role[ReleaseFlow, Verdict]    `role:"security,pool=reviewers"`
	Tests    workflow.Role[ReleaseFlow, Verdict]    `role:"tests"`
	Checks   workflow.Role[ReleaseFlow, Checks]     `role:"checks"`
	CI       workflow.Role[ReleaseFlow, Verdict]    `role:"ci,event=ci-done,timeout=2h"`
	Tidy     workflow.Role[ReleaseFlow, struct{}]   `role:"tidy"`
}

type (
	Version struct {
		Version string `json:"version"`
	}
	Plan struct {
		Tasks []Task `json:"tasks"`
	}
	Checks struct {
		Security Verdict `json:"security"`
		Tests    Verdict `json:"tests"`
	}
)

var Release = workflow.Declare[ReleaseFlow]("release")

func bothApprove(c Checks, _ workflow.Turn) bool { return c.Security.Approved && c.Tests.Approved }

func allFiles(t workflow.Turn) (all Code) {
	built, _ := Release.Build.In(t)
	for _, result := range built.Results {
		all.Files = append(all.Files, result.Files...)
	}
	return all
}

func released(t *testing.T) *workflow.Definition {
	fix, err := Fix.Routes(
		Fix.Start.Then(Fix.Coder),
		Fix.Coder.Then(Fix.End),
		Fix.Output(func(t workflow.Turn) Code {
			code, _ := Fix.Coder.In(t)
			return code
		}),
	)
	must(t, err)
	def, err := Release.Routes(
		Release.Start.Then(Release.Planner),
		Release.Planner.Then(Release.Build),
		Release.Build.Then(Release.Checks),
		Release.Checks.If(bothApprove, Release.CI).Else(Release.Planner),
		Release.CI.If(approved, Release.End).Else(Release.Planner),

		Release.Build.Over(func(t workflow.Turn) []Task {
			plan, _ := Release.Planner.In(t)
			return plan.Tasks
		}),
		workflow.Child(Release.Build.One, Fix, fix, func(t workflow.Turn) Task {
			task, _ := Release.Build.Item(t)
			return task
		}),
		Release.Checks.All(
			workflow.Member(Release.Security, func(c *Checks) *Verdict { return &c.Security }),
			workflow.Member(Release.Tests, func(c *Checks) *Verdict { return &c.Tests }),
		),
		Release.Security.Sees(Release.Build),
		Release.CI.Catch(workflow.Timeout, Release.Fail("CI never reported.")),
		Release.Finally(Release.Tidy),
		Release.Output(allFiles),
	)
	must(t, err)
	return def
}

func plan(ctx context.Context, _ []workflow.Message) (workflow.Result[Plan], error) {
	in, err := Release.InputsFrom(ctx)
	return workflow.Result[Plan]{Meta: Plan{Tasks: []Task{{Title: in.Version}, {Title: "notes", Tries: 1}}}}, err
}

func fixTask(ctx context.Context, _ []workflow.Message) (workflow.Result[Code], error) {
	task, err := Fix.InputsFrom(ctx)
	return workflow.Result[Code]{Content: string(workflow.StepFrom(ctx).Inputs), Meta: Code{Files: []string{fmt.Sprint(task.Title, "/", task.Tries)}}}, err
}

// approveIfSees approves if it is sent the messages of just these roles, after the first.
func approveIfSees(roles ...string) func(context.Context, []workflow.Message) (workflow.Result[Verdict], error) {
	return func(_ context.Context, chain []workflow.Message) (workflow.Result[Verdict], error) {
		if !slices.EqualFunc(chain[1:], roles, func(m workflow.Message, role string) bool { return m.Role == role }) {
			return workflow.Result[Verdict]{}, fmt.Errorf("it was sent %v", chain)
		}
		return workflow.Result[Verdict]{Meta: Verdict{Approved: true}}, nil
	}
}

func counted(calls *atomic.Int32) func(context.Context, []workflow.Message) (workflow.Result[struct{}], error) {
	return func(context.Context, []workflow.Message) (workflow.Result[struct{}], error) {
		calls.Add(1)
		return workflow.Result[struct{}]{}, nil
	}
}

func releaseRoles(tidied *atomic.Int32) func(*roleworkers.Worker) {
	return func(w *roleworkers.Worker) {
		roleworkers.Handle(w, Release.Planner, plan)
		roleworkers.Handle(w, Fix.Coder, fixTask)
		roleworkers.Handle(w, Release.Security, approveIfSees("build"))
		roleworkers.Handle(w, Release.Tests, approveIfSees("planner", "build"))
		roleworkers.Handle(w, Release.Tidy, counted(tidied))
	}
}

func wantOutput(t *testing.T, output json.RawMessage) {
	t.Helper()
	if got, err := Release.OutputOf(output); err != nil || !slices.Equal(got.Files, []string{"1.10/3", "notes/1"}) {
		t.Errorf("the output is %v, %v", got, err)
	}
}

var green = client.Event{Name: "ci-done", Meta: json.RawMessage(`{"approved": true}`)}

func TestAReleaseInMemory(t *testing.T) {
	var tidied atomic.Int32
	runner := workflowtest.New(released(t))
	workflowtest.Handle(runner, Release.Planner, plan)
	workflowtest.Handle(runner, Fix.Coder, fixTask)
	workflowtest.Handle(runner, Release.Security, approveIfSees("build"))
	workflowtest.Handle(runner, Release.Tests, approveIfSees("planner", "build"))
	workflowtest.Handle(runner, Release.Tidy, counted(&tidied))
	thread, err := runner.RunWith(t.Context(), "Release it", Release.Args(Version{"1.10"}))
	must(t, err)
	if thread.Error != "CI never reported." || thread.Waited != 2*time.Hour || tidied.Load() != 1 || len(thread.Children) != 2 {
		t.Errorf("with no event: %+v", thread)
	}
	workflowtest.Reply(runner, Release.CI, workflow.Result[Verdict]{Meta: Verdict{Approved: true}})
	thread, err = runner.RunWith(t.Context(), "Release it", Release.Args(Version{"1.10"}))
	must(t, err)
	if wantOutput(t, thread.Output); strings.Join(thread.Path, " ") != "planner build checks ci" {
		t.Errorf("the path is %v", thread.Path)
	}
}

func TestAReleaseInOneProcess(t *testing.T) {
	var tidied atomic.Int32
	ctx, def, opts := t.Context(), released(t), local.Options{Bus: testbus.Options(t)}
	engine, err := local.Open(ctx, def, releaseRoles(&tidied), opts)
	must(t, err)
	defer engine.Close()
	if _, err := engine.Run(ctx, "", client.StartOptions{}); !errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), "version") {
		t.Errorf("with no inputs: %v", err)
	}
	waiting := func() string {
		thread, err := engine.Run(ctx, "Release it", client.StartOptions{Args: Release.Args(Version{"1.10"})})
		if thread == nil || thread.Status != schemas.Waiting {
			t.Fatal(err)
		}
		return thread.ID
	}
	thread, err := engine.Send(ctx, waiting(), green)
	must(t, err)
	wantOutput(t, thread.Output)
	thread, err = engine.Cancel(ctx, waiting())
	if must(t, err); thread.Status != schemas.Cancelled || tidied.Load() != 2 {
		t.Errorf("it is %s, and tidy ran %d times", thread.Status, tidied.Load())
	}
}

func TestAReleaseOnServices(t *testing.T) {
	var tidied atomic.Int32
	ctx, def, b := t.Context(), released(t), testbus.New(t)
	w, c := roleworkers.New(b, roleworkers.Options{}), client.New(b)
	releaseRoles(&tidied)(w)
	defer testbus.Run(t, w.Run)()
	defer testbus.Run(t, func(ctx context.Context) error { return moderator.Serve(ctx, b, def) })()

	id, err := c.Start(ctx, client.Named("release"), "Release it", client.StartOptions{Args: Release.Args(Version{"1.10"})})
	must(t, err)
	must(t, c.Send(ctx, id, green))
	thread, err := c.Wait(ctx, id)
	must(t, err)
	wantOutput(t, thread.Output)
	if report, err := moderator.Replay(ctx, b, def); err != nil || report.Threads != 3 || len(report.Diverged)+len(report.Unreadable) > 0 {
		t.Errorf("the replay gave %+v, %v", report, err)
	}

	id, err = c.Start(ctx, client.Named("fix"), "", client.StartOptions{Args: Fix.Args(Task{Title: "a"})})
	must(t, err)
	if result, err := c.Result(ctx, id); err != nil || result.Text != `{"title":"a","tries":3}` {
		t.Errorf("a role in any language must be sent the defaults, but got %+v, %v", result, err)
	}

	id, err = c.Start(ctx, client.Named("release"), "", client.StartOptions{Args: json.RawMessage(`{"version": 1.10}`)})
	must(t, err)
	if thread, err = c.Wait(ctx, id); err != nil || !strings.Contains(thread.Error, `the inputs do not fit workflow "release"`) {
		t.Errorf("with a wrong input: %+v, %v", thread, err)
	}
}
