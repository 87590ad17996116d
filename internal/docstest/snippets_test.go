package docstest

// This file holds each paragraph of Go that the docs show, word for word. Users have
// copied what a release showed, so a snippet stays here when the docs drop it.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/roleworkers/httprole"
	"github.com/rondo/rondo/roleworkers/model"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/roleworkers/worktree"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type Review struct {
	workflow.Of[Review]
	Coder    workflow.Role[Review, Code]    `role:"coder,attempts=3,timeout=30m"`
	Reviewer workflow.Role[Review, Verdict] `role:"reviewer"`
}

type Code struct {
	Files []string `json:"files"`
}

type Verdict struct {
	Approved bool `json:"approved"`
}

var Flow = workflow.Declare[Review]("review")

func approved(v Verdict, _ workflow.Turn) bool { return v.Approved }

func review(ctx context.Context, chain []workflow.Message) (workflow.Result[Verdict], error) {
	step := workflow.StepFrom(ctx) // Thread, Number, Attempt, Round, LastError, Notes, Output
	exit, err := program.Command{Argv: []string{"go", "test", "./..."}, Stderr: step.Output}.Run(ctx)
	if err != nil {
		return workflow.Result[Verdict]{}, err
	}
	return workflow.Result[Verdict]{Content: string(exit.Stdout), Meta: Verdict{Approved: exit.Code == 0}}, nil
}

func code(context.Context, []workflow.Message) (workflow.Result[Code], error) {
	return workflow.Result[Code]{Content: "Added it", Meta: Code{Files: []string{"main.go"}}}, nil
}

func routed(t *testing.T) *workflow.Definition {
	def, err := Flow.Routes(
		Flow.Start.Then(Flow.Coder),
		Flow.Coder.Then(Flow.Reviewer),
		Flow.Reviewer.If(approved, Flow.End).Else(Flow.Coder),
	)
	must(t, err)
	return def
}

func moderated(t *testing.T) *workflow.Definition {
	def, err := Flow.Moderate(func(sig workflow.Signal[Review], round, maxRounds int) workflow.Next[Review] {
		if v, ok := Flow.Reviewer.From(sig); ok && v.Approved {
			return Flow.End
		}
		if Flow.Coder.Sent(sig) {
			return Flow.Reviewer
		}
		return Flow.Coder
	})
	must(t, err)
	return def
}

// inProject moves the test to a Go module that passes its checks, with a bus of its own.
func inProject(t *testing.T) (dir string) {
	testenv.Need(t, "go")
	dir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module project\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "project.go"), []byte("package project\n"), 0o600))
	t.Chdir(dir)
	t.Setenv("RONDO_NATS", "")
	t.Setenv("RONDO_DATA", t.TempDir())
	return dir
}

func TestInMemory(t *testing.T) {
	for _, def := range []*workflow.Definition{routed(t), moderated(t)} {
		runner := workflowtest.New(def)
		workflowtest.Handle(runner, Flow.Coder, code)
		workflowtest.Reply(runner, Flow.Reviewer,
			workflow.Result[Verdict]{Content: "Needs a test"},
			workflow.Result[Verdict]{Meta: Verdict{Approved: true}},
		)
		thread, err := runner.Run(t.Context(), "Add a --verbose flag")
		// thread.Path is [coder reviewer coder reviewer]
		must(t, err)
		if !slices.Equal(thread.Path, []string{"coder", "reviewer", "coder", "reviewer"}) {
			t.Errorf("the path is %v", thread.Path)
		}
	}
}

func TestInOneProcess(t *testing.T) {
	inProject(t)
	ctx, def := t.Context(), routed(t)
	thread, err := local.Run(ctx, def, "Add a --verbose flag", func(w *roleworkers.Worker) {
		roleworkers.Handle(w, Flow.Coder, code)
		roleworkers.Handle(w, Flow.Reviewer, review)
	})
	must(t, err)
	if thread.Round != 2 {
		t.Errorf("it took %d rounds", thread.Round)
	}
}

func TestAsServicesAndReplayed(t *testing.T) {
	inProject(t)
	ctx, def := t.Context(), routed(t)
	b, err := bus.Open(ctx, bus.Options{}) // $RONDO_NATS, or else the embedded bus
	defer b.Close()
	must(t, err)
	defer testbus.Run(t, func(ctx context.Context) (err error) {
		// In any number of processes:
		err = moderator.Serve(ctx, b, def)
		return err
	})()
	defer testbus.Run(t, func(ctx context.Context) (err error) {
		// In any number of others. When ctx ends, Run finishes the steps in hand.
		w := roleworkers.New(b, roleworkers.Options{Concurrency: 4})
		roleworkers.Handle(w, Flow.Coder, code)
		roleworkers.Handle(w, Flow.Reviewer, review)
		err = w.Run(ctx)
		return err
	})()
	// From anywhere, or with: rondo start review "Add a --verbose flag"
	c := client.New(b)
	id, err := c.Start(ctx, client.Named("review"), "Add a --verbose flag", client.StartOptions{})
	result, err := c.Result(ctx, id)
	must(t, err)
	if !strings.Contains(result.Text, "no test files") {
		t.Errorf("the result is %+v", result)
	}

	report, err := moderator.Replay(ctx, b, def) // every thread of def, or name some IDs
	for _, d := range report.Diverged {
		fmt.Println(d)
	}
	if err != nil || report.Threads != 1 || len(report.Diverged) > 0 {
		t.Errorf("the replay gave %+v, %v", report, err)
	}

	var export bytes.Buffer
	must(t, c.Export(ctx, id, &export))
	must(t, os.Mkdir("testdata", 0o700))
	must(t, os.WriteFile("testdata/rejected-twice.jsonl", export.Bytes(), 0o600))
	if err := workflowtest.Replay(t.Context(), def, "testdata/rejected-twice.jsonl"); err != nil {
		t.Fatal(err)
	}
}

type Vet struct{ Clean bool }

func vet(ctx context.Context, dir string) (workflow.Result[Vet], error) {
	exit, err := program.Command{Argv: []string{"go", "vet", "./..."}, Dir: dir, MaxOutput: 1 << 20}.Run(ctx)
	if err != nil {
		return workflow.Result[Vet]{}, err
	}
	return workflow.Result[Vet]{Content: exit.Stderr, Meta: Vet{Clean: exit.Code == 0}}, nil
}

func TestAProgramFromARole(t *testing.T) {
	if result, err := vet(t.Context(), inProject(t)); err != nil || !result.Meta.Clean {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAnAgentCanBeGivenARole(t *testing.T) {
	// The worker never runs, so neither does this program.
	bin := t.TempDir()
	for _, name := range []string{"pi", "pi.exe"} {
		must(t, os.WriteFile(filepath.Join(bin, name), nil, 0o700))
	}
	t.Setenv("PATH", bin)
	w := roleworkers.New(testbus.New(t), roleworkers.Options{})
	err := agent.Handle(w, Flow.Reviewer, "pi", agent.Options{Prompt: "Review the change.", Access: agent.Read})
	must(t, err)
}

// The docs name these in their sentences, so they too must go on compiling.
var _ = func(ctx context.Context, b *bus.Bus, w *roleworkers.Worker, chain []workflow.Message) []any {
	last, _ := Flow.Coder.Last(chain)
	_, err := Flow.Coder.Meta(last)
	step := workflow.StepFrom(ctx)
	argv, _ := program.Split("make test")
	loaded, _ := client.Load("review.yaml")
	_, _ = client.New(b).Start(ctx, loaded, "", client.StartOptions{Key: "key"})
	_, _ = model.New("openai:gpt", model.Options{BaseURL: "", APIKey: "", MaxTokens: 1})
	_ = httprole.Role("https://example.com", map[string]string{})
	return []any{
		Flow.Reviewer.If(approved, Flow.End).ElseIf(approved, Flow.Fail("why")).Else(Flow.Coder),
		step.Thread, step.Number, step.Attempt, step.Round, step.LastError,
		workflow.Permanent(err), workflow.Busy(err, 0), workflow.Quota(err), workflow.Misconfigured(err),
		local.Open, (*local.Engine).Run, (*local.Engine).Resume, (*local.Engine).Answer,
		(*client.Client).Wait, (*client.Client).Fork, (*client.Client).Answer, client.Answer{}, client.Thread{},
		errors.Is(err, client.ErrIncomplete), moderator.New(b, moderator.Options{}), w.Role,
		program.Check(argv), worktree.Isolate(program.Role(argv)),
	}
}
